package eventlog

import (
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// sweptMark is the end of the newest batch that retention removed from a log.
type sweptMark struct {
	Position fsm.Position `json:"position"`
	Events   uint32       `json:"events"`
	At       time.Time    `json:"at"`
}

// sweepRows bounds one step of a sweep.
const sweepRows = 512

// Sweep removes, in one bounded step, the oldest events and acts from before
// cutoff. It reports whether it left some for another step.
func Sweep(tx *rows.Tx, cutoff time.Time) (more bool) {
	newest := map[rows.Conversation]fsm.Position{}
	var last rows.Conversation
	events := age{r: &tx.Reader, prefix: rows.AllEvents, cutoff: cutoff, timeOf: func(value []byte) time.Time {
		_, at := rows.ParseIndexEntry(value)
		return at
	}}
	position, count := sweepLog(tx, rows.AllEvents, rows.AllSwept, func(position fsm.Position, value []byte) bool {
		if !events.isOld(position, value) {
			return false
		}
		c, _ := rows.ParseIndexEntry(value)
		tx.Delete(c.Events() + position.Key())
		newest[c], last = position, c
		return true
	})
	if count > 0 {
		tx.Save(rows.AllSwept, markOf(Load(&tx.Reader, last, position), position, cutoff))
	}
	for c, position := range newest {
		// A mark must not outlive the other rows of an agent or a conversation that was forgotten.
		batch := Load(&tx.Reader, c, position)
		if (len(batch.Records) > 0 || inSegment(tx, c, position)) && tx.Exists(c.Agent) {
			tx.Save(c.Swept(), markOf(batch, position, cutoff))
			DeleteSegments(tx, c, position)
		}
	}

	audit := age{r: &tx.Reader, prefix: rows.Audit, cutoff: cutoff, timeOf: func(value []byte) time.Time {
		return decode(&tx.Reader, value).At
	}}
	position, acts := sweepLog(tx, rows.Audit, rows.AuditSwept, audit.isOld)
	if acts > 0 {
		tx.Save(rows.AuditSwept, sweptMark{Position: position, Events: 1, At: cutoff})
	}
	return max(count, acts) == sweepRows
}

// SweptThrough is the position of the newest event that retention has removed, or 0.
func SweptThrough(r *rows.Reader) fsm.Position {
	var mark sweptMark
	r.Load(rows.AllSwept, &mark)
	return mark.Position
}

// sweepLog deletes the oldest rows of a log for as long as old says so, and
// returns the last one's position and their number. It starts at the mark, to
// spare the store a walk over what it has already deleted.
func sweepLog(tx *rows.Tx, prefix, swept string, old func(fsm.Position, []byte) bool) (last fsm.Position, count int) {
	var mark sweptMark
	tx.Load(swept, &mark)
	keys := fsm.Prefix(prefix).After(prefix + mark.Position.Key())
	tx.Scan(keys, func(key string, row fsm.Row) bool {
		if !old(fsm.PositionOf(key), row.Value) {
			return false
		}
		last = fsm.PositionOf(key)
		count++
		return count < sweepRows
	})
	if count > 0 {
		tx.DeleteRange(keys.From, prefix+(last+1).Key())
	}
	return last, count
}

func markOf(batch Batch, position fsm.Position, at time.Time) sweptMark {
	return sweptMark{Position: position, Events: eventsIn(batch), At: at}
}
