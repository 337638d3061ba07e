package scheduler

import (
	"context"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// offerClock tells a conversation that one of its triggers is due, or removes an index row that stands for nothing.
func (s *Scheduler) offerClock(ctx context.Context, key, subject string) {
	c, name := rows.ParseSubject(subject)
	var due fsm.Position // the revision of the clock, if the row stands for it
	s.commit(ctx, func(tx *rows.Tx) {
		var clock rows.Clock
		due = tx.Load(c.Clock(name), &clock)
		if due == 0 || c.ClockDue(name, clock) != key || !tx.Exists(c.Agent) {
			due = 0
			tx.Delete(key)
		}
	})
	// While the disk is low or a quota is used up, the time stays due, and it is missed if that lasts.
	if due == 0 || s.node.LowOnDisk() || s.CheckQuota != nil && s.CheckQuota(ctx, c.Agent.ID) != nil {
		return
	}
	firing := &conversation.Firing{Trigger: name, Clock: due}
	_, err := s.router.Route(ctx, c.Target(), conversation.Request{Op: conversation.Fire, Firing: firing})
	if protocol.TypeOf(err) == protocol.InvalidRequest {
		s.log.Error("a trigger cannot fire", "agent", c.Agent.ID, "trigger", name, "error", err)
	}
}

// expireDelivery removes a delivery's row, unless its ID has come again since its time ended.
func (s *Scheduler) expireDelivery(ctx context.Context, key, delivery string) {
	s.commit(ctx, func(tx *rows.Tx) {
		var until time.Time
		tx.Load(delivery, &until)
		if rows.Deliveries.At(until, delivery) == key {
			tx.Delete(delivery)
		}
		tx.Delete(key)
	})
}
