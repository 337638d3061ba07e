package eventlog

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/store/rows/rowstest"
)

var (
	shop  = rows.Agent{ID: "shop", Generation: "0123456789ab"}.Conversation("")
	notes = rows.Agent{ID: "notes", Generation: "0123456789ab"}.Conversation("C1")
	all   = All("test", func(protocol.AgentID) bool { return true })
)

type logs struct {
	*rowstest.Store
	t        *testing.T
	sequence map[rows.Conversation]uint64
}

func newLogs(t *testing.T) *logs {
	l := &logs{rowstest.New(t), t, map[rows.Conversation]uint64{}}
	l.Write(func(tx *rows.Tx) {
		for _, c := range []rows.Conversation{shop, notes} {
			tx.Put(rows.AgentKey(c.Agent.ID), []byte(c.Agent.Generation))
		}
	})
	return l
}

// step stores that many events as one batch, and returns the place after it.
func (l *logs) step(c rows.Conversation, count int) Cursor {
	events := make([]turn.Event, count)
	for i := range events {
		events[i].Type = protocol.EventRunStarted
	}
	position := l.Write(func(tx *rows.Tx) { Append(tx, c, l.Time, l.sequence[c]+1, events) })
	l.sequence[c] += uint64(count)
	return Cursor{Position: position, Ordinal: uint32(count)}
}

// reads pages through a log at each of several sizes, and names each event by its agent and sequence.
func (l *logs) reads(log Log, after Cursor, want string) {
	l.t.Helper()
	for _, limit := range []int{1, 2, protocol.MaxPageSize} {
		var got []string
		for page := (Page{Next: after, More: true}); page.More; {
			l.Read(func(r *rows.Reader) {
				page = log.Read(r, page.Next, limit, func(protocol.EventType) bool { return true })
			})
			for _, event := range page.Events {
				if event.Type == protocol.EventEventsDropped {
					got = append(got, "dropped")
				} else {
					got = append(got, fmt.Sprint(event.Agent, strings.TrimLeft(event.Sequence, "0")))
				}
			}
		}
		if strings.Join(got, " ") != want {
			l.t.Errorf("in pages of %d: got %v, want [%s]", limit, got, want)
		}
	}
}

func (l *logs) sweep() (more bool) {
	l.Write(func(tx *rows.Tx) { more = Sweep(tx, l.Time) })
	return more
}

func TestACursorIsGoodInEveryLog(t *testing.T) {
	l := newLogs(t)
	first := l.step(shop, 3)
	inNotes := l.step(notes, 1)
	l.step(shop, 1)
	first.Ordinal = 1

	l.reads(all, Cursor{}, "shop1 shop2 shop3 notes1 shop4")
	l.reads(all, first, "shop2 shop3 notes1 shop4")
	l.reads(Of("test", notes), first, "notes1")
	l.reads(Of("test", shop), inNotes, "shop4")
	l.reads(All("test", func(id protocol.AgentID) bool { return id == "notes" }), Cursor{}, "notes1")

	l.Write(func(tx *rows.Tx) { tx.Put(rows.AgentKey("shop"), []byte("another life")) })
	l.reads(all, Cursor{}, "notes1")
}

func TestOnlyAReaderWhoMissedSomethingHearsOfRetention(t *testing.T) {
	l := newLogs(t)
	upToDateOnNotes := l.step(notes, 1)
	upToDate := l.step(shop, 2)
	l.Time = l.Time.Add(time.Hour)
	l.step(shop, 1)
	l.step(notes, 1)
	l.sweep()

	behind := Cursor{Position: upToDate.Position, Ordinal: 1}
	l.reads(Of("test", shop), behind, "dropped shop3")
	l.reads(Of("test", shop), upToDate, "shop3")
	l.reads(Of("test", shop), Cursor{}, "shop3")
	l.reads(Of("test", notes), upToDateOnNotes, "notes2")
	l.reads(all, upToDateOnNotes, "dropped shop3 notes2")
	l.reads(all, upToDate, "shop3 notes2")
}

func TestASweepGoesInBoundedSteps(t *testing.T) {
	l := newLogs(t)
	for range sweepRows + 1 {
		l.step(shop, 1)
	}
	l.Time = l.Time.Add(time.Hour)
	if !l.sweep() {
		t.Fatal("the first step says that it left nothing")
	}
	l.reads(Of("test", shop), Cursor{}, fmt.Sprint("shop", sweepRows+1))
	if l.sweep() {
		t.Fatal("the second step says that it left some")
	}
	l.reads(all, Cursor{}, "")
}
