package conversation

import (
	"cmp"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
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

// saveDelegation writes what the step has to do with other conversations. That need not change its head.
func (s *step) saveDelegation() {
	id, out := s.c.id, &s.out
	for _, post := range out.Posts {
		if post.Message != nil && post.Message.Caller != nil {
			s.Link(id, rows.At(post.To), post.Message.Caller)
		} else if post.Report != nil {
			s.Reported(id, post.Report.Call)
		}
	}
	for _, stalled := range out.Stalled {
		s.ShowInterrupts(id, stalled)
	}
	s.Unlink(id, out.Released)
	s.Post(id, s.c.head.Revision, s.now, out.Posts)
	s.ChargeDelegated(id.Agent, s.now, out.Delegated)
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
