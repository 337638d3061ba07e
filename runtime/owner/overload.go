package owner

import (
	"context"
	"errors"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

// crowdedIdle is how long an idle conversation stays awake on a node that is short of room, whatever its definition says.
const crowdedIdle = time.Second

// awaitTurn takes a place for a new message.
func (t *tenure) awaitTurn(ctx context.Context, org string) error {
	if err := t.room.CheckMemory(org); err != nil {
		return err
	}
	err := t.room.Messages.Enter(ctx, org)
	if err == nil {
		t.node.KeepUp(ctx)
	}
	return err
}

// makeRoom counts the conversation that an errand is about to start. Only new work can be refused.
func (t *tenure) makeRoom(e *errand) error {
	org := e.Conversation.Agent.ID.Org()
	if !e.Op.bringsMessage() && e.Op != Spawn {
		t.room.Awake.Force(org, 1)
		return nil
	}
	if err := t.room.CheckMemory(org); err != nil {
		return err
	}
	return t.room.Awake.Take(org, 1)
}

func refusing(err error) Response {
	refusal, _ := errors.AsType[*protocol.Error](err)
	return Response{Error: refusal}
}

func (c *conversation) idleAfter() time.Duration {
	if c.t.room.Crowded() {
		return min(c.definition.IdleAfter(), crowdedIdle)
	}
	return c.definition.IdleAfter()
}

// Reconsider has each idle conversation look again at how long it may stay awake.
func (h *Host) Reconsider() {
	if t := h.current.Load(); t != nil {
		t.pokeAll()
	}
}
