package scheduler

import (
	"context"
	"time"

	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	// expiryRows is how many rows one step looks at. The next follows at once if it deleted expiryHaste of them, so a
	// pass over sleeping agents costs little, and one over busy agents keeps up with them.
	expiryRows  = 1024
	expiryHaste = expiryRows / 16
	// expiryInterval is the rest between passes, unless events are kept for less.
	expiryInterval = time.Hour
	// leapPatience is how long it may take until a clock that leapt forward is believed.
	leapPatience = 24 * time.Hour
)

// expirer walks through the tokens and every agent's rows, and deletes those that have expired. Unlike an index of due
// times, that costs a turn nothing, and finds what any release has left.
type expirer struct {
	*Scheduler
	from   string    // where the pass goes on, or "" between passes
	rested time.Time // when the last pass ended

	wallAnchor, anchor time.Time // one moment, by the time of day and by the monotonic clock
}

func (e *expirer) run(ctx context.Context) {
	retention := settings.Retention(e.settings.Read(rows.NewReader(e.store)).Settings)
	// An older node would list a deleted run as an empty one.
	if e.node.Level() < capability.Level2 || e.from == "" && time.Since(e.rested) < min(expiryInterval, retention) {
		return
	}
	for deleted := expiryHaste; deleted >= expiryHaste && e.node.IsLeader(); {
		var next string
		done := e.commit(ctx, func(tx *rows.Tx) {
			now := e.now()
			expiry := rows.Expiry{
				Now: now, Cutoff: now.Add(-settings.Retention(e.settings.Read(&tx.Reader).Settings)),
				Swept: eventlog.SweptThrough(rows.NewReader(e.store)),
			}
			next, deleted = expiry.Sweep(tx, e.from, expiryRows)
		})
		if !done {
			return
		}
		e.from = next
		if next == "" {
			e.rested = time.Now()
			return
		}
	}
}

// now leaves out a recent leap forward, by which a wrong clock would delete live tokens, receipts and meters for good.
func (e *expirer) now() time.Time {
	now := wall.Now().Round(0)
	if time.Since(e.anchor) > leapPatience {
		e.wallAnchor, e.anchor = now, time.Now()
	}
	if steady := e.wallAnchor.Add(time.Since(e.anchor)); steady.Before(now) {
		return steady
	}
	return now
}

func newExpirer(s *Scheduler) *expirer {
	return &expirer{Scheduler: s, wallAnchor: wall.Now().Round(0), anchor: time.Now()}
}
