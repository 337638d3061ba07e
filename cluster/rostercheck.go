package cluster

import (
	"github.com/wardrikd/wardrik/fsm"
)

// Unchanged holds as long as no newer roster exists. It lets the log judge a decision that rests on this one.
func (r *Roster) Unchanged() fsm.Check { return fsm.Check{Key: changedRow, Revision: r.revision} }
