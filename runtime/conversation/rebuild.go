package conversation

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// rebuild clears a conversation whose head cannot be trusted. It makes a new head from the other rows, asleep and with
// no history, and fails each run that had not ended. No number is used twice, so receipts and cursors stay good.
func rebuild(tx *rows.Tx, id rows.Conversation, old rows.Head, now time.Time) {
	// The check on the head covers the conversation's other rows, and scans add no checks of their own.
	found := salvage(&tx.Reader, id)
	failure := protocol.Errorf(protocol.Internal, "the conversation was cleared while it was quarantined")
	head := rows.Head{Sequence: max(found.sequence, old.Sequence)}
	head.Totals = found.totals
	if !old.Damaged {
		head.Totals = old.Totals
	}
	head.History = max(found.history, old.History)
	head.Began = old.Began
	posts, released := old.Abandon()
	tx.Post(id, old.Revision, now, posts)
	tx.Unlink(id, released)

	var events []turn.Event
	for _, started := range slices.Backward(found.open) {
		events = append(events, endOf(started, failure))
	}
	for number := found.ended; number < found.admitted; number++ {
		record := found.unfinished[number]
		record.Status, record.Error, record.StartedAt, record.FinishedAt = protocol.RunFailed, failure, now, now
		record.From, record.To = head.History, head.History
		tx.Save(id.Run(number), record)
		head.Totals.Failed++
		if record.ID != found.openRun() {
			started := turn.Event{Type: protocol.EventRunStarted, Subject: "runs/" + record.ID, Run: record.ID}
			started.Data.Run = &protocol.RunRef{ID: record.ID, MessageIDs: []string{record.MessageID}}
			events = append(events, started, endOf(started, failure))
		}
	}
	cleared := protocol.EventData{MessagesBefore: &found.entries}
	events = append(events, turn.Event{Type: protocol.EventConversationCleared, Data: cleared})
	eventlog.Append(tx, id, now, head.Sequence+1, events)

	head.Sequence += uint64(len(events))
	head.Admitted, head.FirstShown, head.Totals.Runs = found.admitted, found.admitted, int64(found.admitted)
	head.FirstKept, head.Context.From = head.History, head.History
	tx.Save(id.Head(), &head)

	tx.DeleteRange(id.Entry(0), id.Entry(math.MaxUint64))
	for _, prefix := range []string{id.Attachment(""), id.Attached(""), id.Segments(rows.HistorySeries), id.Inputs()} {
		tx.DeletePrefix(prefix)
	}
	tx.DeleteRange(id.Queued(0), id.Queued(math.MaxUint64))
	tx.ReleaseLost(id)
	indexed := tx.SearchIndexes(id)
	for _, key := range append(indexed, id.Summary(), id.Pin(), id.Fault()) {
		tx.Delete(key)
	}
	if old.Parked() || old.Damaged && slices.Contains(indexed, id.Interrupted()) {
		tx.Count(id.Agent, rows.Counts{Parked: -1})
	}
}

// endOf is the event that ends, in failure, what an event started.
func endOf(started turn.Event, failure *protocol.Error) turn.Event {
	end := turn.Event{Subject: started.Subject, Run: started.Run, Data: protocol.EventData{Error: failure}}
	switch started.Type {
	case protocol.EventRunStarted:
		end.Type, end.Data.Run = protocol.EventRunFailed, started.Data.Run
	case protocol.EventMessageStarted:
		end.Type, end.Data.Message = protocol.EventMessageCompleted, started.Data.Message
	case protocol.EventToolCallStarted:
		end.Type, end.Data.Tool, end.Data.Status = protocol.EventToolCallCompleted, started.Data.Tool, "error"
	}
	return end
}

// salvaged is what a conversation's other rows say of its head.
type salvaged struct {
	sequence uint64
	// open has the events that started something which no event has ended, oldest first.
	open []turn.Event
	// ended counts runs, and admitted messages. unfinished names the runs between them.
	ended, admitted uint64
	unfinished      map[uint64]turn.Record
	totals          protocol.Totals
	// history is the number of the next entry, and entries how many there are.
	history uint64
	entries int
}

// salvage passes over any row that is damaged too.
func salvage(r *rows.Reader, id rows.Conversation) *salvaged {
	s := &salvaged{unfinished: map[uint64]turn.Record{}}
	s.readEvents(r, id)
	r.Scan(id.Entries(0, math.MaxUint64), func(key string, _ fsm.Row) bool {
		s.history = numberOf(key) + 1
		s.entries++
		return true
	})
	scanValues(r, fsm.Range{From: id.Run(0), To: id.Run(math.MaxUint64)}, func(key string, record turn.Record) {
		s.ended, s.history = numberOf(key)+1, max(s.history, record.To)
		s.count(record.Run)
	})
	s.admitted = s.ended
	if run := s.openRun(); run != "" { // a trigger's message has no receipt
		s.noteMessage(s.ended, "", run)
	}
	scanValues(r, fsm.Prefix(id.Receipt("")), func(key string, receipt rows.Receipt) {
		s.noteMessage(receipt.Number, strings.TrimPrefix(key, id.Receipt("")), receipt.Run)
	})
	scanValues(r, fsm.Range{From: id.Queued(0), To: id.Queued(math.MaxUint64)}, func(key string, m turn.Message) {
		s.noteMessage(numberOf(key), m.ID, m.Run)
	})
	return s
}

func (s *salvaged) readEvents(r *rows.Reader, id rows.Conversation) {
	r.Scan(fsm.Prefix(id.Events()), func(_ string, row fsm.Row) bool {
		batch, _ := eventlog.DecodeBatch(row.Value) // a damaged one is empty
		for i, record := range batch.Records {
			s.sequence = batch.First + uint64(i)
			switch record.Type {
			case protocol.EventRunStarted, protocol.EventMessageStarted, protocol.EventToolCallStarted:
				started := turn.Event{Type: record.Type, Subject: record.Subject, Run: record.Run}
				if err := json.Unmarshal(record.Data, &started.Data); err == nil {
					s.open = append(s.open, started)
				}
			case protocol.EventMessageCompleted, protocol.EventToolCallCompleted:
				s.open = slices.DeleteFunc(s.open, func(e turn.Event) bool { return e.Subject == record.Subject })
			case protocol.EventRunCompleted, protocol.EventRunFailed, protocol.EventRunCancelled:
				s.open = nil
			}
		}
		return true
	})
}

// openRun is the ID of the run that the log leaves open, or "".
func (s *salvaged) openRun() string {
	if len(s.open) == 0 || s.open[0].Type != protocol.EventRunStarted {
		return ""
	}
	return s.open[0].Run
}

func (s *salvaged) noteMessage(number uint64, message, run string) {
	// No more than this can wait, so a higher number is damage.
	if number >= s.ended && number <= s.ended+protocol.MaxPendingMessages {
		s.admitted = max(s.admitted, number+1)
		s.unfinished[number] = turn.Record{Run: protocol.Run{ID: run}, MessageID: message}
	}
}

func (s *salvaged) count(run protocol.Run) {
	if run.Status == protocol.RunFailed {
		s.totals.Failed++
	}
	s.totals.ToolCalls += run.ToolCalls
	s.totals.InputTokens += run.InputTokens
	s.totals.OutputTokens += run.OutputTokens
	s.totals.CostMicroUSD += run.CostMicroUSD
	s.totals.LastAt = &run.StartedAt
}

// scanValues visits each row in a range, with the zero value for one that is damaged.
func scanValues[T any](r *rows.Reader, keys fsm.Range, visit func(key string, value T)) {
	r.Scan(keys, func(key string, row fsm.Row) bool {
		var value T
		if err := json.Unmarshal(row.Value, &value); err != nil {
			value = *new(T)
		}
		visit(key, value)
		return true
	})
}

// numberOf reads the number that ends the key of an entry, a run or a waiting message.
func numberOf(key string) uint64 { return uint64(fsm.PositionOf(key)) }
