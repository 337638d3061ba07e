package conversation

import (
	"context"
	"time"

	"github.com/wardrikd/wardrik/fsm"
)

// retryPause is the wait between tries of something that needs a quorum.
const retryPause = 50 * time.Millisecond

// awaitReplica reports whether the replica reached position before ctx ended.
func (h *Host) awaitReplica(ctx context.Context, position fsm.Position) bool {
	for h.node.Await(ctx, position) != nil {
		if !pause(ctx, retryPause) {
			return false
		}
	}
	return true
}

// awaitContact reports whether, before ctx ended, the node had word from a leader and was not fenced.
func (h *Host) awaitContact(ctx context.Context) bool {
	for !h.node.InTouch() {
		if !pause(ctx, retryPause) {
			return false
		}
	}
	_, live := h.node.Roster().Live(h.self.Incarnation)
	return live && ctx.Err() == nil
}

// pause reports whether d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// signal wakes whoever reads ch, which has a buffer of one.
func signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
