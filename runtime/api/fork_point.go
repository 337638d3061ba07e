package api

import (
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// point is how far a conversation had come at a cursor.
type point struct {
	// entries and runs are the numbers of the next of each.
	entries, runs uint64
	// summary stood for the entries before context.
	summary string
	context uint64
}

// afterCopiedRun is the cursor of a run that has no events. Such runs are written together, so their rows' positions
// cannot tell them apart. They take the places before the log's first position, in order.
func afterCopiedRun(number uint64) eventlog.Cursor {
	return eventlog.Cursor{Ordinal: uint32(number) + 1}
}

// pointAt needs only the events after the cursor, so any cursor will do from which a reader could still follow.
func (v view) pointAt(c rows.Conversation, head rows.Head, at protocol.Cursor) (p point, err error) {
	cursor, err := eventlog.ParseCursor(at)
	if err != nil || cursor.Position > v.position {
		return p, invalidField("at", "this is not a cursor of this cluster; use one that it gave out, unchanged")
	}
	if at == "" {
		cursor = eventlog.End(v.position)
	}
	if cursor.Position == 0 && cursor.Ordinal > 0 && cursor != eventlog.End(0) {
		p, err = v.pointAfterCopiedRun(c, head, uint64(cursor.Ordinal)-1)
	} else {
		p, err = v.pointInLog(c, head, cursor)
	}
	if err != nil {
		return p, err
	}
	summary, kept := v.SummaryBefore(c, head, p.context)
	if kept && p.context <= p.entries {
		p.summary = summary
	} else { // the copy has the whole history, and compacts it again if it must
		p.context = head.FirstKept
	}
	return p, nil
}

func (v view) pointAfterCopiedRun(c rows.Conversation, head rows.Head, number uint64) (point, error) {
	if number < head.FirstShown {
		return point{}, clearedSince()
	}
	var record turn.Record
	if v.Load(c.Run(number), &record); !record.Copied {
		return point{}, invalidField("at", "this is the cursor of a run that was copied into another conversation")
	}
	return point{entries: record.To, runs: number + 1, context: head.Context.From}, nil
}

func (v view) pointInLog(c rows.Conversation, head rows.Head, cursor eventlog.Cursor) (p point, err error) {
	later, err := v.restOfRun(c, head, cursor)
	if err != nil {
		return p, err
	}
	p = point{entries: head.History, runs: head.Started(), context: head.Context.From}
	if later.run != "" {
		record, number, found := v.FindRun(c, head, later.run)
		if !found || number < head.FirstShown {
			return p, clearedSince()
		}
		p.entries, p.runs = record.From, number
		if !later.whole {
			entries := v.Entries(c, record.From, record.To)
			if cut := slices.IndexFunc(entries, later.made); cut >= 0 {
				entries = entries[:cut]
			}
			p.entries, p.runs = record.From+uint64(len(entries)), number+1
		}
		// The next model call knows which summary there was.
		v.Scan(c.ModelCallsFrom(number), func(key string, row fsm.Row) bool {
			if fsm.PositionOf(key) <= cursor.Position {
				return true
			}
			var call rows.ModelCall
			v.Decode(key, row, &call)
			p.context = call.From
			return false
		})
	}
	var last turn.Record
	if p.runs > head.FirstShown && v.Load(c.Run(p.runs-1), &last) > cursor.Position && last.Copied {
		return p, invalidField("at",
			"this conversation is a copy, made after this cursor; use the cursor of one of its own runs")
	}
	return p, nil
}

// rest is the part of a run that comes after a cursor.
type rest struct {
	// run is empty if no run has anything after the cursor. whole means that it started after it.
	run   string
	whole bool
	// ended has the subjects of the answers and calls that ended in it.
	ended map[string]bool
}

func (r rest) made(entry turn.Entry) bool {
	if entry.Role == model.ToolRole {
		return r.ended["tool_calls/"+entry.Parts[0].CallID]
	}
	return entry.Role == model.Assistant && r.ended["messages/"+entry.ID]
}

func (v view) restOfRun(c rows.Conversation, head rows.Head, after eventlog.Cursor) (rest, error) {
	later, log := rest{ended: map[string]bool{}}, eventlog.Of("", c)
	for page := (eventlog.Page{Next: after, More: true}); page.More && v.Err() == nil; {
		page = log.Read(v.Reader, page.Next, protocol.DefaultPageSize, func(protocol.EventType) bool { return true })
		for _, event := range page.Events {
			switch event.Type {
			case protocol.EventEventsDropped:
				return later, invalidField("at",
					"retention has removed the events at this cursor; fork at a later one, or with none")
			case protocol.EventConversationCleared:
				return later, clearedSince()
			case protocol.EventMessageCompleted, protocol.EventToolCallCompleted, protocol.EventToolCallDenied:
				later.ended[event.Subject] = true
			case protocol.EventRunStarted, protocol.EventRunCompleted, protocol.EventRunFailed,
				protocol.EventRunCancelled:
				later.run = strings.TrimPrefix(event.Subject, "runs/")
				later.whole = event.Type == protocol.EventRunStarted
				return later, nil
			}
		}
	}
	if head.Run != nil {
		later.run = head.Run.ID
	}
	return later, nil
}

func clearedSince() error {
	return invalidField("at", "the conversation has been cleared since this cursor, so that history is gone")
}
