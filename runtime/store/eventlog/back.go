package eventlog

import (
	"slices"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// ReadBack is Read in the other direction: the events before a cursor, newest first.
// With the zero Cursor it starts at the end of the log.
func (l Log) ReadBack(r *rows.Reader, before Cursor, limit int, want func(protocol.EventType) bool) Page {
	page, keys := Page{Next: before}, fsm.Prefix(l.prefix)
	keys.Reverse = true
	if before != (Cursor{}) {
		keys.To = l.prefix + (before.Position + 1).Key()
	}
	size, scanned, loaded := 0, 0, 0
	r.Scan(keys, func(key string, row fsm.Row) bool {
		position := fsm.PositionOf(key)
		source, batch := l.open(r, position, row.Value)
		for i, record := range slices.Backward(batch.Records) {
			cursor := Cursor{Position: position, Ordinal: uint32(i + 1)}
			if before != (Cursor{}) && before.Before(cursor) {
				continue
			}
			page.More = len(page.Events) >= limit || size >= pageBytes
			if page.More {
				return false
			}
			page.Next = (Cursor{Position: position, Ordinal: uint32(i)})
			if want(record.Type) {
				page.Events, page.Cursors = append(page.Events, source.Stored(batch, cursor)), append(page.Cursors,
					cursor)
				size += len(record.Data)
			}
		}
		page.Next = Cursor{Position: position}
		scanned, loaded = scanned+1, loaded+batch.dataBytes()
		page.More = scanned >= pageRows || loaded >= scanBytes
		return !page.More
	})
	return page
}
