package eventlog

import (
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// recentSteps bounds how far OthersActive looks back.
const recentSteps = 1024

// OthersActive reports whether a conversation of another org, on any node, has taken a step since then.
func OthersActive(r *rows.Reader, org string, since time.Time) (active bool) {
	keys, seen := fsm.Prefix(rows.AllEvents), 0
	keys.Reverse = true
	r.Scan(keys, func(_ string, row fsm.Row) bool {
		c, at := rows.ParseIndexEntry(row.Value)
		recent := at.After(since)
		active = recent && c.Agent.ID.Org() != org
		seen++
		return recent && !active && seen < recentSteps
	})
	return active
}
