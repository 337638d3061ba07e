package conversation

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/store"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/store/rows/rowstest"
)

func TestOnlyFailuresOfTheStateAreCounted(t *testing.T) {
	for _, tc := range []struct {
		err  error
		want string
	}{
		{catchPanic(func() error { panic("private") }), causePanic},
		{fmt.Errorf("load: %w", rows.ErrDamaged), CauseDamage},
		{fsm.ErrTooLarge, causeOther},
		{store.ErrContended, ""},
		{fmt.Errorf("commit: %w", store.ErrExpired), ""},
		{fsm.ErrClosed, ""},
	} {
		if got := causeOf(tc.err); got != tc.want {
			t.Errorf("the cause of %.40q is %q, want %q", tc.err, got, tc.want)
		}
	}
}

// A trigger's run has no receipt, and here an ended run's record is damaged as well as the head.
func TestRebuildUsesNoNumberTwice(t *testing.T) {
	db := rowstest.New(t)
	id := rows.Agent{ID: "t/a", Generation: "GENERATION12"}.Conversation("")
	neighbour := id.Agent.Conversation("C1")
	db.Write(func(tx *rows.Tx) {
		tx.Put(id.Head(), []byte("{"))
		tx.Save(id.Run(0), turn.Record{To: 7, Run: protocol.Run{InputTokens: 5}})
		tx.Put(id.Run(1), []byte("{"))
		tx.Save(id.Entry(3), turn.Entry{})
		tx.Save(id.Queued(3), turn.Message{ID: "m3", Run: "r3"})
		tx.Put(id.DueAt(db.Time), nil)
		tx.Put(neighbour.DueAt(db.Time), nil)
		eventlog.Append(tx, id, db.Time, 40, []turn.Event{
			{Type: protocol.EventRunStarted, Subject: "runs/r2", Run: "r2"},
			{Type: protocol.EventToolCallStarted, Subject: "calls/c", Run: "r2"},
		})
	})
	at := db.Write(func(tx *rows.Tx) { rebuild(tx, id, tx.HeadOrDamaged(id), db.Time) })

	db.Read(func(r *rows.Reader) {
		head, batch := r.Head(id), eventlog.Load(r, id, at)
		var story []string
		for _, record := range batch.Records {
			story = append(story, strings.TrimPrefix(string(record.Type), "wardrik.")+":"+record.Run)
		}
		for _, check := range []struct{ what, got, want any }{
			{"the events", strings.Join(story, " "),
				"tool_call.completed:r2 run.failed:r2 run.started:r3 run.failed:r3 conversation.cleared:"},
			{"the first new sequence", batch.First, uint64(42)},
			{"the head's sequence", head.Sequence, uint64(46)},
			{"the next run", head.Started(), uint64(4)},
			{"the waiting messages", head.Pending(), 0},
			{"the next entry", head.History, uint64(7)},
			{"the entries left", len(r.Entries(id, 0, 100)), 0},
			{"the tokens", head.Totals.InputTokens, int64(5)},
			{"its rows in indexes", len(r.SearchIndexes(id)), 0},
			{"its neighbour's rows in indexes", len(r.SearchIndexes(neighbour)), 1},
		} {
			if check.got != check.want {
				t.Errorf("%s: got %v, want %v", check.what, check.got, check.want)
			}
		}
	})
}
