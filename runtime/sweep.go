package runtime

import (
	"context"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/runtime/eventlog"
	"github.com/wardrikd/wardrik/runtime/rows"
	"github.com/wardrikd/wardrik/runtime/settings"
)

const (
	sweepInterval = time.Second
	// sweepAgents bounds how many forgotten agents one command removes.
	sweepAgents = 64
)

// sweep has the leader remove what is no longer kept, one bounded command at a time, until ctx ends.
func (rt *Runtime) sweep(ctx context.Context) {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		for _, step := range []func(*rows.Tx) bool{rt.sweepEvents, sweepForgotten, rt.sweepStaged} {
			for more := true; more && rt.node.IsLeader(); {
				more = rt.sweepOnce(ctx, step)
			}
		}
	}
}

// sweepOnce commits one step, and reports whether another should follow at once. What fails is tried again later.
func (rt *Runtime) sweepOnce(ctx context.Context, step func(*rows.Tx) (more bool)) bool {
	tx := rows.NewTx(rt.store, rt.store.NewID())
	more := step(tx)
	if tx.Err() != nil && ctx.Err() == nil {
		rt.log.Error("a sweep failed", "error", tx.Err())
	}
	if tx.Err() != nil || !tx.HasWrites() {
		return false
	}
	result, err := rt.node.Commit(ctx, &tx.Command)
	return more && err == nil && result.Outcome == fsm.Applied
}

func (rt *Runtime) sweepEvents(tx *rows.Tx) (more bool) {
	return eventlog.Sweep(tx, wall.Now().Add(-settings.Retention(rt.resolver.Settings(&tx.Reader).Settings)))
}

func sweepForgotten(tx *rows.Tx) (more bool) {
	count := 0
	tx.Scan(fsm.Prefix(rows.Forgotten), func(key string, _ fsm.Row) bool {
		agent := rows.ParseConversation(key[len(rows.Forgotten):]).Agent
		tx.DeletePrefix(agent.Prefix())
		tx.DeletePrefix(agent.Interrupted())
		tx.Delete(key)
		count++
		return count < sweepAgents
	})
	return count == sweepAgents
}
