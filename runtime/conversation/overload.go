package conversation

import (
	"context"
	"errors"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/plan"
)

// crowdedIdle is how long an idle conversation stays awake on a node that is short of room,
// whatever its definition says.
const crowdedIdle = time.Second

// awaitTurn takes a place for a new message, and room in the log for its bytes. Unless it fails, call leave.
func (h *Host) awaitTurn(ctx context.Context, in Request) (leave func(), err error) {
	org := in.Conversation.Agent.ID.Org()
	if err := h.room.CheckMemory(org); err != nil {
		return nil, err
	}
	leaveLog, err := h.room.EnterLog(ctx, org, in.messageBytes())
	if err != nil {
		return nil, err
	}
	if err := h.room.Messages.Enter(ctx, org); err != nil {
		leaveLog()
		return nil, err
	}
	h.node.KeepUp(ctx)
	return func() {
		h.room.Messages.Leave(org)
		leaveLog()
	}, nil
}

func (r Request) messageBytes() (bytes int) {
	if r.Firing != nil {
		bytes = len(r.Firing.Text)
	}
	if r.Message != nil {
		for _, text := range r.Message.Texts {
			bytes += len(text)
		}
	}
	return bytes
}

// makeRoom counts the conversation that a request is about to start. Only new work can be refused.
func (h *Host) makeRoom(req *request) error {
	org := req.Conversation.Agent.ID.Org()
	if !req.Op.bringsMessage() && req.Op != Spawn {
		h.room.Awake.Force(org, 1)
		return nil
	}
	if err := h.room.CheckMemory(org); err != nil {
		return err
	}
	return h.room.Awake.Take(org, 1)
}

func refusing(err error) Response {
	refusal, _ := errors.AsType[*protocol.Error](err)
	return Response{Error: refusal}
}

func (c *actor) idleAfter() time.Duration {
	if run := c.head.Run; run != nil && run.Awaiting() && !run.Parked {
		return c.idleWhileAwaiting()
	}
	if c.host.room.Crowded() {
		return min(plan.IdleAfter(&c.definition.Definition), crowdedIdle)
	}
	return plan.IdleAfter(&c.definition.Definition)
}
