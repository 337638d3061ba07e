package conversation

import (
	"context"
	"errors"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/store"
)

// retryPause is the wait between tries of something that needs a quorum.
const retryPause = 50 * time.Millisecond

// awaitReplica reports whether the replica reached position before ctx ended.
func (h *Host) awaitReplica(ctx context.Context, position fsm.Position) bool {
	return until(ctx, func() error { return h.node.Await(ctx, position) })
}

// until repeats try, and reports whether it succeeded before ctx ended.
func until(ctx context.Context, try func() error) bool {
	for {
		if err := try(); err == nil {
			return true
		}
		pause(ctx, retryPause)
		if ctx.Err() != nil {
			return false
		}
	}
}

// awaitContact reports whether, before ctx ended, the node had word from a leader and was not fenced.
func (h *Host) awaitContact(ctx context.Context) bool {
	for !h.node.InTouch() && ctx.Err() == nil {
		pause(ctx, retryPause)
	}
	_, live := h.node.Roster().Live(h.self.Incarnation)
	return live && ctx.Err() == nil
}

// pause returns early if ctx ends.
func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// signal wakes whoever reads ch, which has a buffer of one.
func signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// log is the replicated log as an actor uses it: each call is repeated until it has a quorum or the actor ends.
// The actor cannot go on without knowing the outcome, but its caller need not wait, and is told at the first failure.
func (c *actor) log(req *request) store.Log {
	return store.WithRetry(c.host.node, func(ctx context.Context, try func() error) error {
		for {
			err := try()
			if err == nil || errors.Is(err, fsm.ErrTooLarge) {
				return err
			}
			if ctx.Err() != nil {
				return errNotOwner
			}
			req.answer(Response{Error: NoQuorum()})
			pause(ctx, retryPause)
		}
	})
}

// catchUp brings the replica up to the log.
func (c *actor) catchUp(req *request) error { return c.log(req).Barrier(c.ctx) }

// awaitOwnWrites brings the replica up to the conversation's last step.
func (c *actor) awaitOwnWrites(req *request) error { return c.log(req).Await(c.ctx, c.head.Revision) }
