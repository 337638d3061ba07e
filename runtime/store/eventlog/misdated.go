package eventlog

import (
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// clockTolerance is how far ahead of the sweeper's clock an event's time may be, and still be believed.
const clockTolerance = time.Hour

// age judges the rows of one log. A row that a wrong clock dated in the future is as old as a row that follows it.
type age struct {
	r      *rows.Reader
	prefix string
	cutoff time.Time
	timeOf func(value []byte) time.Time

	oldThrough fsm.Position // a row there is known to be old
}

func (a *age) isOld(position fsm.Position, value []byte) bool {
	at := a.timeOf(value)
	if !a.inFuture(at) {
		return at.Before(a.cutoff)
	}
	// The strides double, so a long run of such rows takes few reads.
	for stride := fsm.Position(1); position > a.oldThrough; stride *= 2 {
		later, at := a.firstFrom(position + stride)
		switch {
		case later <= position:
			return false
		case at.Before(a.cutoff):
			a.oldThrough = later
		case !a.inFuture(at):
			return false
		}
	}
	return true
}

func (a *age) inFuture(at time.Time) bool { return at.After(wall.Now().Add(clockTolerance)) }

// firstFrom returns the position and time of the first row from a position on, or 0.
func (a *age) firstFrom(from fsm.Position) (position fsm.Position, at time.Time) {
	a.r.Scan(fsm.Range{From: a.prefix + from.Key(), To: fsm.Prefix(a.prefix).To}, func(key string, row fsm.Row) bool {
		position, at = fsm.PositionOf(key), a.timeOf(row.Value)
		return false
	})
	return position, at
}
