package conversation

import (
	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// countUsage writes the counters that span agents or outlive them, and the conversation's own spend in its head.
// A run spends nothing in its first step, so all that a step spends is for the run and the model that it found.
func (s *step) countUsage() {
	c := s.c
	if c.host.store.Level() < capability.Level2 {
		return
	}
	var pending rows.Usage
	if run, spend := c.head.Run, s.out.Spend; run != nil && spend != (turn.Spend{}) {
		s.head.Today = s.head.Today.Plus(s.now, spend)
		s.ChargeShared(c.plan.Policy.Budgets(), s.now, spend, min(spend.Tokens, 1))
		pending = s.usageOf(run.Run)
		pending.Spend = spend
	}
	for _, ended := range s.out.Ended {
		s.CountTemplateRun(ended.Record)
		// The usual last step has a run's spend and its end, and writes them as one.
		if u := s.usageOf(ended.Record.Run); u.Agent != pending.Agent || u.Model != pending.Model ||
			u.Template != pending.Template {
			s.CountUsage(pending)
			pending = u
		}
		pending.Runs++
	}
	s.CountUsage(pending)
}

func (s *step) usageOf(run protocol.Run) rows.Usage {
	u := rows.Usage{Day: s.now, Agent: s.c.id.Agent.ID, Model: run.Model}
	if run.Template != nil {
		u.Template = run.Template.ID
	}
	return u
}
