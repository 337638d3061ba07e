package conversation

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/store"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// No input may stop a conversation for good, or stop more than that conversation. So a panic ends only its actor, and
// each failure of an actor is counted in the store, where failover does not reset it:
//
//   - Up to maxTries, the conversation is taken up again, as after a failover.
//   - Then its run is failed, if it has one going. That is progress, which removes the count.
//   - At the next failure it is quarantined. Its rows stay as they are, and each request is refused, except that a
//     cancel has it tried afresh, and a clear rebuilds it without its history.
//
// A head that cannot be decoded is quarantined at once, since another try would read the same bytes.
const maxTries = 3

// The causes of a failure, as callers are told them. The details may hold users' text, so only the log has those.
const (
	causePanic = "its code panicked"
	// CauseDamage is also the cause for a damaged head that no actor has met yet.
	CauseDamage = "one of its stored rows cannot be read"
	causeOther  = "its step failed"
)

// panicError is a panic that was recovered.
type panicError struct {
	value any
	stack []byte
}

func (p *panicError) Error() string { return fmt.Sprintf("panic: %v\n%s", p.value, p.stack) }

func catchPanic(do func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &panicError{value: value, stack: debug.Stack()}
		}
	}()
	return do()
}

// spawn runs work beside the actor. If it panics, the actor fails, so whatever it had in flight counts as lost.
func (c *actor) spawn(work func()) {
	c.host.workers.Go(func() {
		err := catchPanic(func() error {
			work()
			return nil
		})
		if err == nil {
			return
		}
		select {
		case c.panicked <- err:
		case <-c.ctx.Done():
			c.logFailure("an effect failed after its conversation had left", err)
		}
	})
}

func (c *actor) logFailure(message string, err error) {
	c.host.log.Error(message, "agent", c.id.Agent.ID, "conversation", c.id.Name, "error", err)
}

// causeOf is "" for a failure that says nothing about the conversation's state, and so is not counted.
func causeOf(err error) string {
	_, panicked := errors.AsType[*panicError](err)
	switch {
	case panicked:
		return causePanic
	case errors.Is(err, rows.ErrDamaged):
		return CauseDamage
	case errors.Is(err, store.ErrContended), errors.Is(err, store.ErrExpired), errors.Is(err, fsm.ErrClosed),
		errors.Is(err, fsm.ErrDamaged):
		return ""
	}
	return causeOther
}

// recordFailure counts a failure of the actor, which must take no step afterwards.
func (c *actor) recordFailure(cause string) {
	h := c.host
	if cause == "" || h.node.Level() < capability.Level2 {
		return
	}
	var fault rows.Fault
	position, err := store.Commit(h.ctx, store.WithRetry(h.node, store.UntilQuorum), store.Transaction{
		Guards:         []store.Guard{{Check: h.self.Alive(), Err: errNotOwner}},
		SkipIfNoWrites: true,
		Await:          true,
		Build: func(tx *rows.Tx) error {
			head := tx.HeadOrDamaged(c.id)
			_, ownerLives := h.node.Roster().Live(head.Owner)
			isAnothers := ownerLives && head.Owner != h.self.Incarnation
			fault = tx.Fault(c.id)
			if head.Revision == 0 || isAnothers || fault.Quarantined || !tx.Exists(c.id.Agent) {
				return nil
			}
			fault = rows.Fault{Failures: fault.Failures + 1, Cause: cause, Node: h.self.Name, At: stepTime()}
			fault.Quarantined = fault.Failures > maxTries || head.Damaged
			tx.Save(c.id.Fault(), fault)
			if head.Damaged {
				tx.ReleaseLost(c.id)
			}
			if !fault.Quarantined || head.Reserved == nil {
				touchHead(tx, c.id)
				return nil
			}
			// No step will end the model call now, and other agents' calls may be waiting behind it.
			tx.Release(c.id, head.Reserved)
			head.Reserved = nil
			tx.Save(c.id.Head(), &head)
			return nil
		},
	})
	switch {
	case err != nil && h.ctx.Err() == nil:
		c.logFailure("could not count a conversation's failure", err)
	case position != 0 && fault.Quarantined:
		c.logFailure("quarantined a conversation", errors.New(cause))
	}
}

// touchHead gives the head a new revision, so that no actor commits on an older view of the fault.
func touchHead(tx *rows.Tx, id rows.Conversation) { tx.Put(id.Head(), tx.Get(id.Head()).Value) }

// resumption is the input with which the actor takes up work that was left: it goes on, unless it has had its tries.
func (c *actor) resumption() (input turn.Input, givesUp bool) {
	if c.fault.Failures < maxTries || c.head.Run == nil || c.head.Parked() {
		return turn.Resume{}, false
	}
	return turn.Fail{Error: protocol.Errorf(protocol.Internal,
		"the run was given up after %d tries, because %s; the log of node %s has the details. "+
			"If the next run fails too, clear the conversation", c.fault.Failures, c.fault.Cause, c.fault.Node)}, true
}

// forgives reports whether the step removes the count of failures: it ends a run, or leaves nothing to do.
func (s *step) forgives() bool {
	return s.c.fault.Failures > 0 && s.encodedHead != nil && (len(s.out.Ended) > 0 || !s.head.Busy())
}

// serveQuarantined answers the one request of an actor whose conversation is quarantined. It never runs the machine.
func (c *actor) serveQuarantined(req *request) error {
	if refusal := c.checkChatter(req); refusal != nil {
		return c.conclude(req, Response{}, refusal)
	}
	if req.Op == Forget {
		return c.forget(req)
	}
	if req.Op == Clear {
		return c.conclude(req, Response{}, c.commitQuarantined(req, req.ID, func(tx *rows.Tx) error {
			s := &step{Tx: tx, c: c, request: req, now: stepTime(), act: eventlog.Cleared}
			rebuild(tx, c.id, c.head, s.now)
			s.audit()
			return nil
		}))
	}
	if !c.fault.Quarantined && c.host.node.Level() >= capability.Level2 {
		c.recordFailure(CauseDamage)
		return errNotOwner // the request comes again, and finds the row
	}
	switch {
	case req.Op == Attend: // nothing can be done, so there is nothing to try again
		return c.conclude(req, Response{}, nil)
	case req.Op == Cancel && !c.head.Damaged:
		// The request's own ID is kept for the cancel itself, which a new actor carries out.
		err := c.commitQuarantined(req, fsm.ID{}, func(tx *rows.Tx) error {
			tx.Delete(c.id.Fault())
			touchHead(tx, c.id)
			return nil
		})
		return c.conclude(req, Response{}, cmp.Or(err, errNotOwner))
	}
	return c.conclude(req, Response{}, c.commitQuarantined(req, req.ID, func(*rows.Tx) error { return c.refusal() }))
}

func (c *actor) commitQuarantined(req *request, id fsm.ID, build func(*rows.Tx) error) error {
	_, err := store.Commit(c.ctx, c.log(req), store.Transaction{
		ID: id, Guards: c.guards(req), Await: true, Build: build,
	})
	if errors.Is(err, store.ErrExpired) {
		return TooLate()
	}
	return err
}

func (c *actor) refusal() *protocol.Error {
	remedy := "clear it, which drops its history, or forget the agent"
	if !c.head.Damaged {
		remedy = "cancel it to have it tried again, " + remedy
	}
	return protocol.Errorf(protocol.Internal,
		"the conversation is quarantined, because %s; %s", cmp.Or(c.fault.Cause, CauseDamage), remedy)
}
