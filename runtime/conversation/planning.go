package conversation

import (
	"cmp"
	"slices"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/plan"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool/source"
)

// planMemo spares a conversation from planning again while nothing has changed.
type planMemo struct {
	from []fsm.Position // the revisions of the sources' offers, the definition, its template and Settings
	plan *plan.Plan
}

// planRun returns what a run for that message would pin now, and has the step check that
// it is current. It returns nil if some tools are not known yet: see prepareIfNeeded.
func (s *step) planRun(message turn.Message) *plan.Plan {
	c, d := s.c, &s.c.definition
	s.RequireDefinition(c.id.Agent, d)
	current := c.host.settings.Read(&s.Reader)
	offers := c.host.sources.Offer(s.Tx, source.Query{
		Agent: c.id.Agent, Definition: &d.Definition, Principal: message.Account(), Sole: c.head.SoleWith(message),
	})
	from := slices.Concat(offers.Revisions, []fsm.Position{d.Revision, d.TemplateRevision, current.Revision})
	switch {
	case offers.Pending:
		return nil
	case !offers.Volatile && slices.Equal(from, c.memo.from):
		return c.memo.plan
	}
	made := s.planned(c.host.plans.New(current.Settings, c.id.Agent.ID, *d, offers.Choose().Specs))
	if made != nil && offers.Context != "" {
		return s.planned(c.host.plans.WithContext(made, offers.Context, offers.Outside))
	}
	if made != nil {
		c.memo = planMemo{from: from, plan: made}
	}
	return made
}

// replanModels returns the run's plan with the models that the definition names now,
// and has the step check that they are current.
func (s *step) replanModels() *plan.Plan {
	c := s.c
	s.RequireDefinition(c.id.Agent, &c.definition)
	current := c.host.settings.Read(&s.Reader)
	changed := s.planned(c.host.plans.WithModels(c.plan, current.Settings, c.id.Agent.ID, c.definition.Definition))
	return cmp.Or(changed, c.plan)
}

// planned fails the step with err. It returns nil if the step has failed, since the plan may rest on a failed read.
func (s *step) planned(made *plan.Plan, err error) *plan.Plan {
	s.Fail(err)
	if s.Err() != nil {
		return nil
	}
	return made
}

// follow returns the plan of a stored pin, or fails r.
func (h *Host) follow(r *rows.Reader, pin rows.Pin) *plan.Plan {
	followed, err := h.plans.Follow(pin)
	r.Fail(err)
	return followed
}

// prepareIfNeeded waits for the sources beside the conversation when a step could not start
// a run without their tools, so that the conversation stays free to take messages and cancels.
func (c *actor) prepareIfNeeded(s *step) {
	if !s.unprepared || c.preparing {
		return
	}
	c.preparing = true
	query := source.Query{Agent: c.id.Agent, Definition: new(c.definition.Definition), Principal: s.sender}
	wait := s.pause
	c.spawn(func() {
		pause(c.ctx, wait)
		c.host.sources.Prepare(c.ctx, query)
		select {
		case c.prepared <- struct{}{}:
		case <-c.ctx.Done():
		}
	})
}
