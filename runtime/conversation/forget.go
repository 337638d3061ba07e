package conversation

import (
	"cmp"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// forget removes the conversation, and ends its actor. Its work is cancelled first, in a step of its own: that
// meters the model call, calls off the tools, and answers those who wait, who would else send their messages again.
func (c *actor) forget(req *request) error {
	var err error
	hasWork := c.head.Run != nil || c.head.Pending() > 0
	if hasWork && c.state() != quarantined {
		// The request's own ID is kept for the removal.
		cancel := &request{Request: req.Request, response: req.response}
		cancel.ID = fsm.ID{}
		_, err = c.commit(cancel, func(s *step) error {
			s.holds, s.inputs = true, []turn.Input{turn.Cancel{Resolution: "forgotten", DropQueue: true}}
			return c.checkForgettable(req)
		})
	}
	if err == nil {
		err = c.commitQuarantined(req, req.ID, func(tx *rows.Tx) error {
			tx.ForgetConversation(c.id, c.head, stepTime())
			if req.Principal != "" {
				s := &step{Tx: tx, c: c, request: req, now: stepTime(), act: eventlog.ForgotConversation}
				s.audit()
			}
			return c.checkForgettable(req)
		})
	}
	if err != nil {
		return c.conclude(req, Response{}, err)
	}
	return cmp.Or(c.conclude(req, Response{}, nil), errNotOwner)
}

func (c *actor) checkForgettable(req *request) error {
	switch {
	case c.head.Revision == 0:
		return protocol.Errorf(protocol.NotFound, "agent %q has no conversation %q", string(c.id.Agent.ID), c.id.Name)
	case req.Admitted != nil && *req.Admitted != c.head.Admitted:
		return protocol.Errorf(protocol.Conflict, "the conversation has had a message since it was chosen for removal")
	}
	return nil
}
