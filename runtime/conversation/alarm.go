package conversation

import (
	"time"

	"github.com/wardrikd/wardrik/fsm/wall"
)

// historyLinger is how long an idle conversation keeps its history in memory.
const historyLinger = 30 * time.Second

// due is when the machine next has something to do, or zero.
func (c *actor) due(now time.Time) time.Time {
	return c.head.Due(now, c.state() == moving || c.preparing)
}

func (c *actor) nextAlarm() time.Time {
	now := wall.Now()
	alarm := now.Add(time.Hour)
	consider := func(at time.Time) {
		if !at.IsZero() && at.Before(alarm) {
			alarm = at
		}
	}
	consider(c.due(now))
	consider(c.move.alarm(now))
	if !c.head.Busy() {
		consider(c.lastActive.Add(c.idleAfter()))
		if c.history.loaded {
			consider(c.lastActive.Add(historyLinger))
		}
	}
	return alarm
}

func (c *actor) onAlarm() error {
	now := wall.Now()
	idle := now.Sub(c.lastActive)
	switch due := c.due(now); {
	case !due.IsZero() && !due.After(now):
		return c.feed()
	case c.head.Busy():
	case idle >= c.idleAfter():
		_, err := c.commit(nil, func(s *step) error {
			s.leave = &leave{reason: "idle"}
			return nil
		})
		return err
	case idle >= historyLinger:
		c.history = history{}
	}
	return nil
}
