package owner

import (
	"context"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/runtime/scheduler/notice"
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

// reviveDue works through every queue of due times for as long as this node leads.
func (h *Host) reviveDue(ctx context.Context) {
	// A new leader's replica may still hold what the last one dealt with.
	if h.node.Barrier(ctx) != nil {
		return
	}
	var lanes sync.WaitGroup
	defer lanes.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	started := map[rows.Queue]bool{}
	start := func(queues ...rows.Queue) {
		for _, queue := range queues {
			if !started[queue] {
				started[queue] = true
				lanes.Go(func() { h.newLane(queue).run(ctx) })
			}
		}
	}
	start(rows.Timeouts, rows.Clocks, rows.Deliveries, rows.SignInFlows, rows.SignedIn)
	for searched := (time.Time{}); ; {
		for target := range h.resolver.Settings(rows.NewReader(h.store)).Notify {
			start(rows.Outbox(target))
		}
		if time.Since(searched) > wholePassInterval {
			searched = time.Now()
			start(h.outboxes()...)
		}
		if !pause(ctx, choreInterval) || !h.node.IsLeader() {
			return
		}
	}
}

// outboxes lists those that hold notices, even if Settings no longer has their targets.
func (h *Host) outboxes() (found []rows.Queue) {
	r, keys := rows.NewReader(h.store), fsm.Prefix(rows.Due+string(rows.Outbox("")))
	for more := true; more; {
		more = false
		r.Scan(keys, func(key string, _ fsm.Row) bool {
			queue, _ := rows.ParseDue(key)
			found, keys.From, more = append(found, queue), queue.All().To, true
			return false
		})
	}
	return found
}

// lane acts on the rows of one queue as they come due, each beside the others.
type lane struct {
	store *fsm.Store
	queue rows.Queue
	// act deletes or moves the row. One that it leaves is offered to it again.
	act func(ctx context.Context, key, subject string)

	slots  chan struct{}
	inHand sync.Map // by key
	acting sync.WaitGroup
}

func (h *Host) newLane(queue rows.Queue) *lane {
	act, atOnce := h.postNotice, notice.AtOnce
	switch queue {
	case rows.Timeouts:
		act, atOnce = h.offerTimeout, attendAtOnce
	case rows.Clocks:
		act, atOnce = h.offerClock, attendAtOnce
	case rows.Deliveries:
		act, atOnce = h.expireDelivery, attendAtOnce
	case rows.SignInFlows:
		act = h.resolver.SignIns.Attend
	case rows.SignedIn:
		act = h.offerSignIn
	}
	return &lane{store: h.store, queue: queue, act: act, slots: make(chan struct{}, atOnce)}
}

func (l *lane) run(ctx context.Context) {
	defer l.acting.Wait()
	var from string
	var lastWhole time.Time
	for {
		now := wall.Now()
		if now.Sub(lastWhole) > wholePassInterval {
			from, lastWhole = l.queue.All().From, now
		}
		l.pass(ctx, fsm.Range{From: from, To: l.queue.At(now, "")})
		from = l.queue.At(now.Add(-lookBack), "")
		if !pause(ctx, choreInterval) {
			return
		}
	}
}

// pass begins to act on each row in a range that is not in hand already. It waits for free slots, never for a row.
func (l *lane) pass(ctx context.Context, keys fsm.Range) {
	for {
		batch, _ := firstKeys(l.store, keys) // a later pass tries again
		for _, key := range batch {
			if _, taken := l.inHand.LoadOrStore(key, nil); taken {
				continue
			}
			select {
			case l.slots <- struct{}{}:
			case <-ctx.Done():
				return
			}
			l.acting.Go(func() {
				_, subject := rows.ParseDue(key)
				l.act(ctx, key, subject)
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

// firstKeys returns up to passRows of a range's keys.
func firstKeys(store *fsm.Store, keys fsm.Range) (batch []string, err error) {
	err = store.Scan(keys, func(key string, _ fsm.Row) bool {
		batch = append(batch, key)
		return len(batch) < passRows
	})
	return batch, err
}

func (h *Host) offerTimeout(ctx context.Context, key, subject string) {
	_ = h.attendTo(ctx, key, rows.ParseConversation(subject)) // a later pass tries again
}

// tidy commits what the leader decided by itself about a due row. If that fails, the row comes up again.
func (h *Host) tidy(ctx context.Context, tx *rows.Tx) {
	if tx.Err() == nil {
		_, _ = h.node.Commit(ctx, &tx.Command)
	} else if ctx.Err() == nil {
		h.log.Error("could not read what was due", "error", tx.Err())
	}
}
