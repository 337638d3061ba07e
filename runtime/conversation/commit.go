package conversation

import (
	"errors"
	"fmt"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// maxConflicts bounds how often a step is computed anew because a row that it read had changed.
const maxConflicts = 32

// Every step's first checks, in this order. The first three prove ownership.
const (
	checkIncarnation = iota
	checkAgent
	checkHead
	checkToken // only on the step that admits a request with a token
)

// errEarlier means that the request took effect before, on this owner or another.
var errEarlier = errors.New("the operation has already taken effect")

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
	for range maxConflicts {
		s := c.newStep(req)
		refusal := build(s)
		if refusal == nil {
			refusal = s.compute()
		}
		if refusal != nil {
			s.DropWrites()
		}
		if err := s.Err(); err != nil {
			return nil, err
		}
		if req == nil && !s.HasWrites() {
			c.prepareIfNeeded(s)
			return s, refusal
		}

		result, err := c.propose(s)
		switch {
		case err != nil:
			return nil, err
		case result.Outcome == fsm.Applied && refusal == nil:
			return s, c.install(s, result.Position)
		case result.Outcome == fsm.Applied:
			return nil, refusal
		case result.Outcome == fsm.AppliedEarlier:
			return nil, errEarlier
		case result.Outcome == fsm.Expired:
			if err := c.afterExpiry(req, result.Position); err != nil {
				return nil, err
			}
		case result.Outcome != fsm.Refused:
			return nil, fmt.Errorf("commit step: %v", result.Outcome)
		case result.FailedCheck <= checkHead:
			return nil, errNotOwner
		case result.FailedCheck == checkToken && req != nil && req.Token.Key != "":
			return nil, Revoked()
		}
		if err := errors.Join(c.catchUp(req), c.loadDefinition()); err != nil {
			return nil, err
		}
	}
	if req == nil {
		return nil, errors.New("commit step: the rows that it reads keep changing")
	}
	return nil, protocol.Errorf(protocol.Unavailable, "the agent's definition, tools or Settings keep changing; try again")
}

// afterExpiry returns nil if a step that the log found too old can be taken anew. An earlier
// copy of it may have been applied and forgotten since, and then the head has moved.
func (c *actor) afterExpiry(req *request, at fsm.Position) error {
	if err := c.retry(req, func() error { return c.host.node.Await(c.ctx, at) }); err != nil {
		return err
	}
	head, err := c.host.store.Get(c.id.Head())
	switch {
	case err != nil:
		return err
	case head.Revision != c.head.Revision:
		req.answer(Response{Error: TooLate()})
		return errors.New("commit step: it is too old, and the conversation has changed")
	case req != nil && req.ID != (fsm.ID{}): // an earlier owner may have carried it out
		return TooLate()
	}
	return nil
}

// propose sends a step's bytes until their outcome is known.
func (c *actor) propose(s *step) (result fsm.Result, err error) {
	if s.HasWrites() {
		c.probe(c.ctx, "before", "commit")
	}
	err = c.retry(s.request, func() (err error) {
		result, err = c.host.node.Commit(c.ctx, &s.Command)
		return err
	})
	if s.HasWrites() && result.Outcome == fsm.Applied {
		c.probe(c.ctx, "after", "commit")
	}
	return result, err
}

func (c *actor) newStep(req *request) *step {
	id := c.host.store.NewID()
	if req != nil && req.ID != (fsm.ID{}) {
		id = req.ID
	}
	// Rounding up keeps a step from seeming earlier than the alarm that caused it.
	now := wall.Now().UTC().Add(time.Millisecond - 1).Truncate(time.Millisecond)
	s := &step{Tx: rows.NewTx(c.host.store, id), c: c, request: req, now: now}
	s.Checks = append(make([]fsm.Check, 0, 8),
		c.host.self.Alive(),
		fsm.Check{Key: rows.AgentKey(c.id.Agent.ID), Revision: c.created},
		fsm.Check{Key: c.id.Head(), Revision: c.head.Revision})
	if req != nil && req.Token.Key != "" {
		s.Checks = append(s.Checks, req.Token)
	}
	return s
}

// retry repeats something that needs a quorum until it is done or the incarnation ends.
// The conversation cannot go on without knowing the outcome, but its caller need not wait.
func (c *actor) retry(req *request, try func() error) error {
	for {
		err := try()
		if err == nil || errors.Is(err, fsm.ErrTooLarge) {
			return err
		}
		if c.ctx.Err() != nil {
			return errNotOwner
		}
		req.answer(Response{Error: NoQuorum()})
		pause(c.ctx, retryPause)
	}
}

// catchUp brings the replica up to the log.
func (c *actor) catchUp(req *request) error {
	return c.retry(req, func() error { return c.host.node.Barrier(c.ctx) })
}

// awaitOwnWrites brings the replica up to the conversation's last step.
func (c *actor) awaitOwnWrites(req *request) error {
	return c.retry(req, func() error { return c.host.node.Await(c.ctx, c.head.Revision) })
}

// install makes a committed step the conversation's state, and acts on it.
func (c *actor) install(s *step, position fsm.Position) error {
	s.position = position
	c.inputs++
	c.observeStep(s)
	c.prepareIfNeeded(s)
	if s.encodedHead == nil {
		// A conversation that was handed to this node may need no change.
		if c.owned() {
			c.status.Store(c.head.AwakeStatus())
		}
		return nil
	}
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
