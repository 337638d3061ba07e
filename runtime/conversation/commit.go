package conversation

import (
	"fmt"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/store"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// applying builds a step of nothing but inputs.
func applying(inputs ...turn.Input) func(*step) error {
	return func(s *step) error {
		s.inputs = inputs
		return nil
	}
}

// commit takes one step: build says what it is, or refuses with a *protocol.Error.
// A refusal, like any answer that writes nothing, still goes through the log as
// bare checks, so it is never decided on an old view. req is nil if no caller waits.
func (c *actor) commit(req *request, build func(*step) error) (*step, error) {
	defer c.live.thaw()
	var s *step
	position, err := store.Commit(c.ctx, probedLog{c.log(req), c}, store.Transaction{
		ID:             req.id(),
		Guards:         c.guards(req),
		SkipIfNoWrites: req == nil,
		OnConflict: func() error {
			c.meterContended = c.meterContended || s.checksMeter
			return c.loadDefinition()
		},
		OnExpired: func(at fsm.Position) error { return c.afterExpiry(req, at) },
		Build: func(tx *rows.Tx) error {
			s = &step{Tx: tx, c: c, request: req, now: stepTime()}
			if refusal := c.checkChatter(req); refusal != nil {
				return refusal
			}
			if refusal := build(s); refusal != nil {
				return refusal
			}
			refusal := s.compute()
			if s.forgives() {
				s.Delete(c.id.Fault())
			}
			return refusal
		},
	})
	switch {
	case err != nil:
		return nil, err
	case position == 0: // there was nothing to write
		c.prepareIfNeeded(s)
		return s, nil
	}
	return s, c.install(s, position)
}

// guards are the checks of every step. The first three prove that this node owns the conversation.
func (c *actor) guards(req *request) []store.Guard {
	notFenced := c.host.self.Alive()
	notForgotten := fsm.Check{Key: rows.AgentKey(c.id.Agent.ID), Revision: c.created}
	headUnchanged := fsm.Check{Key: c.id.Head(), Revision: c.head.Revision}
	var tokenStands store.Guard
	if req != nil && req.Token.Key != "" {
		tokenStands = store.Guard{Check: req.Token, Err: Revoked()}
	}
	return []store.Guard{
		{Check: notFenced, Err: errNotOwner},
		{Check: notForgotten, Err: errNotOwner},
		{Check: headUnchanged, Err: errNotOwner},
		tokenStands,
	}
}

// stepTime is now, rounded up so that a step never seems earlier than the alarm that caused it.
func stepTime() time.Time {
	return wall.Now().UTC().Add(time.Millisecond - 1).Truncate(time.Millisecond)
}

// afterExpiry returns nil if a step that the log found too old can be taken anew. An earlier
// copy of it may have been applied and forgotten since, and then the head has moved.
func (c *actor) afterExpiry(req *request, at fsm.Position) error {
	if err := c.log(req).Await(c.ctx, at); err != nil {
		return err
	}
	head, err := c.host.store.Get(c.id.Head())
	switch {
	case err != nil:
		return err
	case head.Revision != c.head.Revision:
		req.answer(Response{Error: TooLate()})
		return fmt.Errorf("%w, and the conversation has changed", store.ErrExpired)
	case req.id() != (fsm.ID{}): // an earlier owner may have carried it out
		return TooLate()
	}
	return nil
}

// install makes a committed step the conversation's state, and acts on it.
func (c *actor) install(s *step, position fsm.Position) error {
	s.position = position
	c.inputs++
	c.observeStep(s)
	c.announcePosts(s)
	c.prepareIfNeeded(s)
	if s.encodedHead == nil {
		// A conversation that was handed to this node may need no change.
		if c.owned() {
			c.status.Store(c.head.AwakeStatus())
		}
		return nil
	}
	if s.forgives() {
		c.fault = rows.Fault{}
	}
	c.releaseHandles(s)
	c.history.update(c.head.State, s.out)
	c.head, c.encodedHead, c.lastActive = s.head, s.encodedHead, wall.Now()
	c.head.Revision = position
	if plan := s.newPlan(); plan != nil {
		c.plan = plan
	}
	c.host.traffic.Record(s.now, s.out.Ended, s.out.Spend)
	c.settleWaiters(s.out.Ended)
	// Even on the way out: readers must not be shown text that came after the step had kept the rest.
	c.live.follow(c.head.State)
	if !c.owned() {
		return nil
	}
	c.status.Store(c.head.AwakeStatus())
	return c.reconcileEffects()
}
