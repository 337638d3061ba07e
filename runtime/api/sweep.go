package api

import (
	"context"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	sweepInterval = time.Second
	// These bound how many forgotten agents, and conversations of theirs, one command removes.
	sweepAgents        = 64
	sweepConversations = 512
)

// Sweep has the leader remove what is no longer kept, one bounded command at a time, until ctx ends.
func (svc *Service) Sweep(ctx context.Context) {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		for _, step := range []func(*rows.Tx) bool{svc.sweepEvents, sweepForgotten, svc.sweepStaged} {
			for more := true; more && svc.node.IsLeader(); {
				more = svc.sweepOnce(ctx, step)
			}
		}
	}
}

// sweepOnce commits one step, and reports whether another should follow at once. What fails is tried again later.
func (svc *Service) sweepOnce(ctx context.Context, step func(*rows.Tx) (more bool)) bool {
	tx := rows.NewTx(svc.store, svc.store.NewID())
	more := step(tx)
	if tx.Err() != nil && ctx.Err() == nil {
		svc.log.Error("a sweep failed", "error", tx.Err())
	}
	if tx.Err() != nil || !tx.HasWrites() {
		return false
	}
	result, err := svc.node.Commit(ctx, &tx.Command)
	return more && err == nil && result.Outcome == fsm.Applied
}

func (svc *Service) sweepEvents(tx *rows.Tx) (more bool) {
	return eventlog.Sweep(tx, wall.Now().Add(-settings.Retention(svc.resolver.Settings(&tx.Reader).Settings)))
}

func sweepForgotten(tx *rows.Tx) (more bool) {
	agents, conversations := 0, 0
	tx.Scan(fsm.Prefix(rows.Forgotten), func(key string, _ fsm.Row) bool {
		agent := rows.ParseConversation(key[len(rows.Forgotten):]).Agent
		// Only a head says where its conversation stands in the indexes, so those rows go with it.
		tx.Heads(agent, fsm.Prefix(agent.Heads()), func(c rows.Conversation, head rows.Head) bool {
			for _, indexed := range head.IndexKeys(c) {
				if indexed != "" {
					tx.Delete(indexed)
				}
			}
			tx.Delete(c.Head())
			conversations++
			more = conversations == sweepConversations
			return !more
		})
		if !more {
			tx.DeletePrefix(agent.Prefix())
			tx.Delete(key)
			agents++
			more = agents == sweepAgents
		}
		return !more
	})
	return more
}
