package scheduler

import (
	"context"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// offerClock tells a conversation that one of its triggers is due, or removes an index row that stands for nothing.
func (s *Scheduler) offerClock(ctx context.Context, key, subject string) {
	c, name := rows.ParseSubject(subject)
	tx := rows.NewTx(s.store, s.store.NewID())
	var clock rows.Clock
	revision := tx.Load(c.Clock(name), &clock)
	switch {
	case revision == 0 || c.ClockDue(name, clock) != key || !tx.Exists(c.Agent):
		tx.Delete(key)
		s.tidy(ctx, tx)
	case s.node.LowOnDisk(): // the time stays due, and is missed if that lasts
	default:
		firing := &conversation.Firing{Trigger: name, Clock: revision}
		_, err := s.router.Route(ctx, c.Target(), conversation.Request{Op: conversation.Fire, Firing: firing})
		if protocol.TypeOf(err) == protocol.InvalidRequest {
			s.log.Error("a trigger cannot fire", "agent", c.Agent.ID, "trigger", name, "error", err)
		}
	}
}

// expireDelivery removes a delivery's row, unless its ID has come again since its time ended.
func (s *Scheduler) expireDelivery(ctx context.Context, key, delivery string) {
	tx := rows.NewTx(s.store, s.store.NewID())
	var until time.Time
	if tx.Load(delivery, &until); rows.Deliveries.At(until, delivery) == key {
		tx.Delete(delivery)
	}
	tx.Delete(key)
	s.tidy(ctx, tx)
}
