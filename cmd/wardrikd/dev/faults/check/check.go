// Package check judges a recorded history. Each check is a pure function of it.
//
// It is internal to Wardrik and may change in any release.
package check

import (
	"fmt"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
)

// Violation is a broken promise, and the check that found it.
type Violation struct{ Check, Detail string }

func (v Violation) String() string { return v.Check + ": " + v.Detail }

// report notes a violation.
type report func(format string, args ...any)

var checks = []struct {
	name string
	run  func(*history.History, report)
}{
	{"messages", messages},
	{"decisions", decisions},
	{"order", order},
	{"cancels", cancels},
	{"acts", acts},
	{"logs", logs},
	{"replicas", replicas},
	{"runs", runs},
	{"calls", calls},
	{"delegation", delegation},
	{"results", results},
	{"clocks", clocks},
	{"spend", spend},
	{"readers", readers},
	{"linearizable", linearizable},
	{"answers", answers},
}

// All runs every check.
func All(h *history.History) (found []Violation) {
	for _, c := range checks {
		c.run(h, func(format string, args ...any) {
			found = append(found, Violation{c.name, fmt.Sprintf(format, args...)})
		})
	}
	return found
}

// subject is what several tries may be about.
type subject struct{ agent, key, value string }

// intent is all the tries of one thing that a client wanted done.
type intent struct {
	sent         time.Duration // the first try that was not refused
	acknowledged time.Duration // the first success, or zero
}

// intents leaves out what was only ever refused, and so must have had no effect.
func intents(h *history.History, kind history.Kind) map[subject]intent {
	all := map[subject]intent{}
	for _, op := range h.Ops {
		if op.Kind != kind || op.Outcome == history.Refused {
			continue
		}
		about := subject{op.Agent, op.Key, op.Value}
		i, tried := all[about]
		if !tried || op.Call < i.sent {
			i.sent = op.Call
		}
		if op.Outcome == history.OK && (i.acknowledged == 0 || op.Return < i.acknowledged) {
			i.acknowledged = op.Return
		}
		all[about] = i
	}
	return all
}

// once reports what took effect though nobody asked for it, more than once, or never though it was acknowledged.
func once(what string, wanted map[subject]intent, effects map[subject]int, fail report) {
	for s, count := range effects {
		if _, sent := wanted[s]; !sent {
			fail("%s %v took effect, though it was refused or never sent", what, s)
		} else if count > 1 {
			fail("%s %v took effect %d times", what, s, count)
		}
	}
	for s, i := range wanted {
		if i.acknowledged != 0 && effects[s] == 0 {
			fail("%s %v was acknowledged at %v, and is lost", what, s, i.acknowledged)
		}
	}
}
