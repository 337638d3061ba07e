package erasure

import (
	"context"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// awaitInputs waits until the channels have delivered or dropped all that came before the erasure. Only the service
// can say whose an input is, and none waits for more than an hour.
func (j *job) awaitInputs(ctx context.Context) error {
	r, waiting := rows.NewReader(j.store), false
	r.Scan(fsm.Prefix(rows.Channels), func(key string, row fsm.Row) bool {
		var input struct {
			Received time.Time `json:"received"`
		}
		if rows.IsInput(key) && sound(rows.Keyed{Key: key, Row: row}, &input) {
			waiting = !input.Received.After(j.state.Asked)
		}
		return !waiting
	})
	if waiting || r.Err() != nil {
		return r.Err()
	}
	return j.commit(ctx, func(*rows.Tx) { j.next() })
}

// unbindRooms removes the rows that bind rooms to the owner's agents.
func unbindRooms(tx *rows.Tx, owner Owner) {
	tx.Scan(fsm.Prefix(rows.Channels), func(key string, row fsm.Row) bool {
		var room rows.Room
		isRoom := strings.HasPrefix(key, rows.ParseChannel(key).Room(""))
		if isRoom && sound(rows.Keyed{Key: key, Row: row}, &room) && owner.Has(room.Agent.ID.Owner()) {
			tx.Require(key, row.Revision)
			tx.Delete(key)
		}
		return true
	})
}

// Ratings is the Hook for what the owner's people thought of the answers in threads that stay.
func Ratings(tx *rows.Tx, agent rows.Agent, owner Owner) (more bool) {
	deleted := 0
	tx.Ratings(agent, func(key, person string) bool {
		if owner.Has(person) {
			tx.Delete(key)
			deleted++
		}
		return deleted < pageRows
	})
	return deleted == pageRows
}
