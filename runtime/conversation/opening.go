package conversation

import (
	"slices"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// Seed is the history that a caller brings to a new conversation, which is removed after Life.
type Seed struct {
	History []model.Message `json:"history,omitempty"`
	Life    time.Duration   `json:"life"`
}

// NotTheirs is what a chatter is told of a conversation that it does not reach.
func NotTheirs() *protocol.Error {
	return protocol.Errorf(protocol.NotFound, "the caller has no such conversation; begin one under a new name")
}

// ChatterReaches reports whether a chatter may use a conversation of an agent that its resources match.
func ChatterReaches(principal string, target protocol.Target, head rows.Head) bool {
	if target.Agent.Owner() == principal {
		return true
	}
	return target.Conversation != "" && !head.Damaged && head.OpenTo(principal)
}

// checkChatter runs inside the step, so of two chatters who begin one conversation at once, the second is refused.
func (c *actor) checkChatter(req *request) error {
	if req == nil || !req.Chatter {
		return nil
	}
	asksHere := func(t protocol.Trigger) bool { return t.AskIn == c.id.Name }
	wouldBegin := c.head.Admitted == 0 && c.id.Name != ""
	takesTriggers := wouldBegin && slices.ContainsFunc(c.definition.Triggers, asksHere)
	if takesTriggers || !ChatterReaches(req.Principal, c.id.Target(), c.head) {
		return NotTheirs()
	}
	return nil
}

// open has the step record how a caller begins a named conversation, and what they bring to it.
func (s *step) open() {
	req, id := s.request, s.c.id
	if id.Name == "" || s.c.head.Admitted > 0 || req.Message.Source != "" {
		return
	}
	open := turn.Open{Chatter: req.Chatter}
	if req.Seed != nil {
		open.History, open.Expires = req.Seed.History, s.now.Add(req.Seed.Life)
		s.Put(id.ExpiresAt(open.Expires), nil)
	}
	s.inputs = append([]turn.Input{open}, s.inputs...)
}
