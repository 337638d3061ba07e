package scheduler

import (
	"context"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// SweepStep writes one bounded command of a sweep into tx, and reports whether another should follow at once.
type SweepStep func(tx *rows.Tx) (more bool)

// Sweep has the leader commit steps at each interval, until one says that no more is left or fails.
func (s *Scheduler) Sweep(interval time.Duration, step SweepStep) {
	s.Every(interval, func(ctx context.Context) {
		for more := true; more && s.node.IsLeader(); {
			more = s.sweepOnce(ctx, step)
		}
	})
}

func (s *Scheduler) sweepOnce(ctx context.Context, step SweepStep) (more bool) {
	tx := rows.NewTx(s.store, s.store.NewID())
	more = step(tx)
	if tx.Err() != nil && ctx.Err() == nil {
		s.log.Error("a sweep failed", "error", tx.Err())
	}
	if tx.Err() != nil || !tx.HasWrites() {
		return false
	}
	result, err := s.node.Commit(ctx, &tx.Command)
	return more && err == nil && result.Outcome == fsm.Applied
}
