package turn

import (
	"strconv"
	"time"
)

// Effect is work outside the machine, whose outcome comes back as an input.
// Exactly one of ModelCall and Call is set.
type Effect struct {
	// Key is never used for another effect.
	Key       string
	ModelCall *ModelCall
	Model     string // that ModelCall calls
	Call      *Call
}

// Effects lists what should be in flight once the state is committed. The driver
// starts each when its key first appears, and aborts it when its key is gone.
// A driver that did not commit the state itself must step it with Resume first.
func (s State) Effects() []Effect {
	if s.Run == nil {
		return nil
	}
	if modelCall := s.Run.ModelCall; modelCall != nil {
		return []Effect{{Key: modelCall.ID, ModelCall: modelCall, Model: s.Run.Model}}
	}
	var effects []Effect
	for _, call := range s.Run.Calls {
		if call.inFlight() {
			key := call.ID + "#" + strconv.Itoa(call.Sends)
			if call.awaits() {
				key += "." + strconv.Itoa(call.Wait.Checks)
			}
			effects = append(effects, Effect{Key: key, Call: &call})
		}
	}
	return effects
}

// Due is the earliest time at which a step with no input has something to do,
// or zero. A holding machine only ends things, so fewer times count for it.
func (s State) Due(now time.Time, holding bool) (due time.Time) {
	consider := func(at time.Time) {
		if !at.IsZero() && (due.IsZero() || at.Before(due)) {
			due = at
		}
	}
	if s.Run == nil {
		if s.Pending() > 0 && !holding {
			return now
		}
		return due
	}
	if s.Run.keepsDeadline(holding) {
		consider(s.Run.Deadline)
	}
	if holding {
		return due
	}
	consider(s.Expiry())
	if s.Run.Retry != nil {
		consider(s.Run.Retry.due(now))
	} else if s.Run.needsModel() {
		consider(now)
	}
	if s.Run.inFlight() < MaxParallelCalls {
		for _, call := range s.Run.Calls {
			consider(s.Run.sendAt(&call, now))
		}
	}
	return due
}

// Expiry is when the first approval times out or a call that waits needs a step, or zero.
// It is the only time for which a sleeping conversation must be woken.
func (s State) Expiry() (first time.Time) {
	times := s.waitTimes()
	for _, q := range s.questions() {
		times = append(times, q.Expires)
	}
	for _, at := range times {
		if !at.IsZero() && (first.IsZero() || at.Before(first)) {
			first = at
		}
	}
	return first
}

// Resume says that whatever was in flight is lost, along with the node that had it.
type Resume struct{}

func (Resume) apply(m *machine) error {
	if m.Run == nil {
		return nil
	}
	m.abandonModelCall(false)
	for _, id := range m.Run.callIDs() {
		switch call := m.Run.call(id); {
		case call.traits().InStep || call.awaits():
			call.Sent = time.Time{}
		case call.inFlight():
			m.doubt(call, "its node stopped before an answer came", 0)
		}
	}
	return nil
}
