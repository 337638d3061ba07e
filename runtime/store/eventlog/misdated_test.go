package eventlog

import (
	"testing"
	"time"

	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

func TestEventsDatedNextYearDoNotBlockTheSweep(t *testing.T) {
	l := newLogs(t)
	misdate := func() {
		l.sequence[shop]++
		l.Write(func(tx *rows.Tx) {
			Append(tx, shop, time.Now().AddDate(1, 0, 0), l.sequence[shop], []turn.Event{{Type: "wardrik.run.started"}})
		})
	}
	for range 3 {
		misdate()
	}
	l.sweep()
	l.reads(all, Cursor{}, "shop1 shop2 shop3") // nothing says yet how old they are
	for range 4 {
		l.step(notes, 1)
	}
	l.Time = l.Time.Add(time.Hour)
	misdate()
	l.step(notes, 1)
	l.sweep()
	l.reads(all, Cursor{}, "shop4 notes5")
}
