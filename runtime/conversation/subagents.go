package conversation

import (
	"cmp"
	"slices"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/source"
)

// directory is a step as the machine's Directory.
type directory struct{ *step }

func (d directory) Self() turn.Address { return d.c.id.Address() }

func (d directory) Span() string { return d.c.span.SampledID() }

func (d directory) Find(call turn.Call) (turn.Address, string, error) {
	c := d.c
	to, content, err := c.host.sources.Delegate(d.Tx, source.Call{
		Call:         tool.Call{ID: call.ID, Name: call.Name, Arguments: call.Arguments},
		Conversation: c.id, Definition: &cmp.Or(d.replanned, c.plan).Pin.Definition,
	})
	return to.Address(), content, err
}

// Drawn adds no check on the meter, which parallel conversations change all the time.
func (d directory) Drawn(budget policy.Budget) turn.Spend {
	r := rows.NewReader(d.c.host.store)
	spend, _ := r.Used(d.c.id.Agent, d.now, budget)
	d.Fail(r.Err())
	return spend
}

// saveDelegation writes what the step has to do with other conversations. That need not change its head.
func (s *step) saveDelegation() {
	id, out := s.c.id, &s.out
	for _, post := range out.Posts {
		if post.Message != nil && post.Message.Caller != nil {
			s.Link(id, rows.At(post.To), post.Message.Caller)
		} else if post.Report != nil && post.Report.Call != "" {
			s.Reported(id, post.Report.Call)
		}
	}
	for _, stalled := range out.Stalled {
		s.ShowInterrupts(id, stalled)
	}
	s.Unlink(id, out.Released)
	s.Post(id, s.c.head.Revision, s.now, out.Posts)
	for _, late := range out.Late {
		var record turn.Record
		if s.Load(id.Run(late.Number), &record) != 0 && record.ID == late.Run {
			record.Include(late.Used)
			s.Save(id.Run(late.Number), record)
		}
	}
	s.chargeAncestors()
}

// chargeAncestors counts a child's spend against the budgets above it in the step that spends, so that no cancel or
// forget can lose it. A run spends nothing in its first step. In a cycle each agent is charged once.
func (s *step) chargeAncestors() {
	id, before := s.c.id, s.c.head.Run
	if before == nil || before.Caller == nil {
		return
	}
	if run := s.head.Run; run != nil && run.ID == before.ID && run.Used() != before.Used() {
		s.SaveFarewell(id, run.Caller, run.Used())
	}
	if s.out.Spend == (turn.Spend{}) {
		return
	}
	charged := []rows.Agent{id.Agent}
	for _, ancestor := range before.Caller.Above {
		if agent := rows.At(ancestor.Address).Agent; !slices.Contains(charged, agent) && s.Exists(agent) {
			s.ChargeDelegated(agent, s.now, s.out.Spend)
			charged = append(charged, agent)
		}
	}
}

// answersParent reports whether the step leaves a child with nothing more to do. Few are called again,
// so it goes to sleep in the same step.
func (s *step) answersParent() bool {
	if len(s.out.Ended) == 0 || s.head.Run != nil || s.head.Pending() > 0 {
		return false
	}
	last := s.out.Ended[len(s.out.Ended)-1].Record
	return s.c.owned() && last.Parent != nil && last.Status == protocol.RunCompleted
}
