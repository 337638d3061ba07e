package eventlog

import (
	"math"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// SweptFrom is the position of the newest batch that retention has removed from a conversation's log, or 0.
func SweptFrom(r *rows.Reader, c rows.Conversation) fsm.Position {
	var mark sweptMark
	r.Load(c.Swept(), &mark)
	return mark.Position
}

// DeleteSegments removes a conversation's segments of events that hold nothing after a position.
func DeleteSegments(tx *rows.Tx, c rows.Conversation, through fsm.Position) {
	keys := fsm.Prefix(c.Segments(rows.EventSeries)).Before(c.Segment(rows.EventSeries, uint64(through)+1))
	tx.Blobs(keys, func(key string, blob rows.Blob) bool {
		tx.DeleteBlob(key, blob)
		return true
	})
}

// inSegment reports whether a segment reaches a position. If so, tx checks that it is still there.
func inSegment(tx *rows.Tx, c rows.Conversation, position fsm.Position) (found bool) {
	keys := fsm.Prefix(c.Segments(rows.EventSeries))
	keys.From = c.Segment(rows.EventSeries, uint64(position))
	tx.Blobs(keys, func(key string, _ rows.Blob) bool {
		found = tx.Get(key).Revision != 0
		return false
	})
	return found
}

// eventsIn counts the events of a batch that is being swept. One that is in a segment is not read, since retention
// must not wait for the bucket. It counts as endless, so a reader who stopped in it is told that events were dropped.
func eventsIn(batch Batch) uint32 {
	if len(batch.Records) == 0 {
		return math.MaxUint32
	}
	return uint32(len(batch.Records))
}
