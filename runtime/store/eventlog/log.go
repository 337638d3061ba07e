package eventlog

import (
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// Append adds a step's events to its conversation's log and to the index of all
// events. The first gets the sequence first.
func Append(tx *rows.Tx, c rows.Conversation, at time.Time, first uint64, events []turn.Event) {
	if len(events) == 0 {
		return
	}
	batch := Batch{At: at, First: first, Records: make([]Record, len(events))}
	for i := range events {
		event := &events[i]
		encoded, err := rows.Encode(spellOut(event.Type, &event.Data))
		tx.Fail(err)
		batch.Records[i] = Record{Type: event.Type, Subject: event.Subject, Run: event.Run, Data: encoded}
	}
	tx.Append(c.Events(), batch.Encode())
	tx.Append(rows.AllEvents, rows.IndexEntry(c, at))
}

// spellOut gives an event's data the keys that its type always has, even when they are empty.
func spellOut(kind protocol.EventType, data *protocol.EventData) any {
	switch kind {
	case protocol.EventMessageCompleted:
		return withCost{data, data.Cost}
	case protocol.EventToolCallDenied:
		return withReason{data, data.Reason}
	case protocol.EventToolCallCompleted:
		completed := *data
		completed.Replayed = new(false)
		return &completed
	}
	return data
}

type withReason struct {
	*protocol.EventData
	Reason string `json:"reason"`
}

// withCost spells an unpriced call's cost as null.
type withCost struct {
	*protocol.EventData
	Cost *protocol.Cost `json:"cost"`
}

// Log is a sequence of batches: one conversation's, everyone's, or the audit log's.
type Log struct {
	// prefix and a position is the key of each batch, or of its index entry.
	prefix string
	swept  string
	// open returns the batch that a row stands for; an empty one is passed over.
	open func(r *rows.Reader, position fsm.Position, value []byte) (Source, Batch)
	// Source names the log in events that it makes itself.
	Source Source
	// KeepBytes, unless 0, ends a page after the batch that brings its Bytes to that many.
	KeepBytes int
}

// Of is one conversation's log.
func Of(cluster string, c rows.Conversation) Log {
	source := Source{Cluster: cluster, Target: c.Target()}
	return Log{prefix: c.Events(), swept: c.Swept(), Source: source,
		open: func(r *rows.Reader, _ fsm.Position, value []byte) (Source, Batch) {
			return source, decode(r, value)
		}}
}

// All is the logs of the agents that include accepts, in commit order.
func All(cluster string, include func(protocol.AgentID) bool) Log {
	return Log{prefix: rows.AllEvents, swept: rows.AllSwept, Source: Source{Cluster: cluster},
		open: func(r *rows.Reader, position fsm.Position, value []byte) (Source, Batch) {
			c, _ := rows.ParseIndexEntry(value)
			if !include(c.Agent.ID) || !r.Exists(c.Agent) {
				return Source{}, Batch{}
			}
			return Source{Cluster: cluster, Target: c.Target()}, Load(r, c, position)
		}}
}

// Load returns the batch that a conversation has at position. It is empty if retention removed it.
func Load(r *rows.Reader, c rows.Conversation, position fsm.Position) Batch {
	if row := r.Get(c.Events() + position.Key()); row.Revision != 0 {
		return decode(r, row.Value)
	}
	return Batch{}
}

func decode(r *rows.Reader, value []byte) Batch {
	batch, err := DecodeBatch(value)
	r.Fail(err)
	return batch
}

// Page is a stretch of a log.
type Page struct {
	Events []protocol.Event
	// Cursors has the place after each of Events.
	Cursors []Cursor
	// Next is where to go on. It is past the events that the filter left out.
	Next Cursor
	// More means that the page stopped before the end of the log.
	More bool
	// Bytes is the size of the batches that Read's events keep in memory.
	Bytes int
}

// A page stops at these bounds too, so that reading one takes bounded memory and time.
const (
	pageBytes = 4 << 20
	pageRows  = 4096
	// scanBytes counts the batches that a page leaves out as well.
	scanBytes = 16 << 20
)

// Read returns up to limit of the events after a cursor whose types want accepts.
// r must be a consistent view. The page can be empty and still have More.
func (l Log) Read(r *rows.Reader, after Cursor, limit int, want func(protocol.EventType) bool) Page {
	page := Page{Next: after}
	if dropped, ok := l.dropped(r, after); ok {
		page.Events, page.Cursors, page.Next = []protocol.Event{dropped.event}, []Cursor{dropped.oldest}, dropped.oldest
	}
	size, scanned, loaded := 0, 0, 0
	keys := fsm.Prefix(l.prefix)
	keys.From += page.Next.Position.Key()
	r.Scan(keys, func(key string, row fsm.Row) bool {
		position := fsm.PositionOf(key)
		if !page.Next.Before(End(position)) {
			return true
		}
		source, batch := l.open(r, position, row.Value)
		kept := false
		for i, record := range batch.Records {
			cursor := Cursor{Position: position, Ordinal: uint32(i + 1)}
			if !page.Next.Before(cursor) {
				continue
			}
			page.More = len(page.Events) >= limit || size >= pageBytes
			if page.More {
				return false
			}
			page.Next = cursor
			if want(record.Type) {
				page.Events, page.Cursors = append(page.Events, source.Stored(batch, cursor)), append(page.Cursors,
					cursor)
				size += len(record.Data)
				if !kept {
					page.Bytes, kept = page.Bytes+batch.dataBytes(), true
				}
			}
		}
		if len(batch.Records) == 0 {
			page.Next = End(position)
		}
		scanned, loaded = scanned+1, loaded+batch.dataBytes()
		page.More = scanned >= pageRows || loaded >= scanBytes || l.KeepBytes > 0 && page.Bytes >= l.KeepBytes
		return !page.More
	})
	return page
}

func (b Batch) dataBytes() (bytes int) {
	for _, record := range b.Records {
		bytes += len(record.Data)
	}
	return bytes
}

type gap struct {
	event  protocol.Event
	oldest Cursor
}

// dropped reports whether retention removed events that a reader at after has not had.
// A reader with no cursor asked for the oldest that there are, and misses nothing.
func (l Log) dropped(r *rows.Reader, after Cursor) (gap, bool) {
	var mark sweptMark
	if after == (Cursor{}) || r.Load(l.swept, &mark) == 0 {
		return gap{}, false
	}
	oldest := Cursor{Position: mark.Position, Ordinal: mark.Events}
	if !after.Before(oldest) {
		return gap{}, false
	}
	data, err := rows.Encode(protocol.EventData{After: after.Encode(), Oldest: oldest.Encode()})
	r.Fail(err)
	record := Record{Type: protocol.EventEventsDropped, Data: data}
	return gap{l.Source.Event(record, mark.At, "dropped-"+string(after.Encode()), oldest), oldest}, true
}
