package scheduler

import (
	"context"
	"time"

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
	done := s.commit(ctx, func(tx *rows.Tx) {
		more = step(tx)
		more = more && tx.HasWrites()
	})
	return done && more
}
