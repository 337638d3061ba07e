package rows

import (
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
)

// ShownRuns visits the runs on a conversation's timeline, oldest first, until visit returns false. One that is in
// progress ends where the history does.
func (r *Reader) ShownRuns(c Conversation, head Head, visit func(turn.Record) bool) {
	more := true
	r.Scan(fsm.Range{From: c.Run(head.FirstShown), To: c.Run(head.Started())}, func(key string, row fsm.Row) bool {
		var record turn.Record
		r.Decode(key, row, &record)
		more = visit(record)
		return more
	})
	if more && head.Run != nil {
		visit(head.current())
	}
}

// FindRun returns the run with that ID, and its number. It looks at the newest first.
func (r *Reader) FindRun(c Conversation, head Head, id string) (record turn.Record, number uint64, found bool) {
	if head.Run != nil && head.Run.ID == id {
		return head.current(), head.Started() - 1, true
	}
	r.Scan(fsm.Range{From: c.Run(0), To: c.Run(head.Started()), Reverse: true}, func(key string, row fsm.Row) bool {
		record = turn.Record{}
		r.Decode(key, row, &record)
		number, found = uint64(fsm.PositionOf(key)), record.ID == id
		return !found
	})
	return record, number, found
}

func (h Head) current() turn.Record {
	record := h.Run.Record
	record.To = h.History
	return record
}
