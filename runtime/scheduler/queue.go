package scheduler

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/cluster/beat"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	// lookBack is how far before its last pass a pass over a queue begins. It covers
	// rows that were committed late, and spares a walk over all that were deleted.
	lookBack = 3 * time.Second
	// wholePassInterval is how often a pass begins at the queue's start, for what failed or came later still.
	wholePassInterval = 10 * time.Second
	// passRows bounds how many keys a pass holds at a time.
	passRows = 2048
)

// lane acts on the rows of one queue as they come due, each beside the others.
type lane struct {
	store  *fsm.Store
	queue  rows.Queue
	handle Handler
	log    *slog.Logger

	slots  chan struct{}
	inHand sync.Map // by key
	acting sync.WaitGroup
}

func (l *lane) run(ctx context.Context) {
	defer l.acting.Wait()
	var from string
	var lastWhole time.Time
	for ctx.Err() == nil {
		now := wall.Now()
		if now.Sub(lastWhole) > wholePassInterval {
			from, lastWhole = l.queue.All().From, now
		}
		l.pass(ctx, fsm.Range{From: from, To: l.queue.At(now, "")})
		from = l.queue.At(now.Add(-lookBack), "")
		sleep(ctx, beat.Next(pollInterval))
	}
}

// pass begins to act on each row in a range that is not in hand already. It waits for free slots, never for a row.
func (l *lane) pass(ctx context.Context, keys fsm.Range) {
	for {
		batch, _ := rows.FirstKeys(l.store, keys, passRows) // a later pass tries again
		for _, key := range batch {
			_, taken := l.inHand.LoadOrStore(key, nil)
			if taken {
				continue
			}
			select {
			case l.slots <- struct{}{}:
			case <-ctx.Done():
				return
			}
			l.acting.Go(func() {
				l.handleRow(ctx, key)
				l.inHand.Delete(key)
				<-l.slots
			})
		}
		if len(batch) < passRows {
			return
		}
		keys = keys.After(batch[len(batch)-1])
	}
}

func (l *lane) handleRow(ctx context.Context, key string) {
	defer contain(l.log)
	_, subject := rows.ParseDue(key)
	l.handle(ctx, key, subject)
}

// runQueues works through every queue for as long as this node leads.
func (s *Scheduler) runQueues(ctx context.Context) {
	// A new leader's replica may still hold what the last one dealt with.
	if err := s.node.Barrier(ctx); err != nil {
		return
	}
	var lanes sync.WaitGroup
	defer lanes.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	started := map[rows.Queue]bool{}
	var lastThorough time.Time
	for ctx.Err() == nil && s.node.IsLeader() {
		thorough := time.Since(lastThorough) > wholePassInterval
		if thorough {
			lastThorough = time.Now()
		}
		for _, f := range s.families {
			for _, queue := range f.list(thorough) {
				if !started[queue] {
					started[queue] = true
					slots := make(chan struct{}, f.atOnce)
					l := &lane{store: s.store, queue: queue, handle: f.handle, log: s.log, slots: slots}
					lanes.Go(func() { l.run(ctx) })
				}
			}
		}
		sleep(ctx, beat.Next(pollInterval))
	}
}
