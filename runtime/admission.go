package runtime

import (
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/runtime/admit"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// activeFor is how long after its last step an org counts as being at work.
const activeFor = 5 * time.Second

// newAdmission learns of other orgs' work from the replica, because all nodes share the log.
func newAdmission(node *cluster.Node, limits admit.Limits) *admit.Control {
	control := admit.New(limits)
	control.Contended = func(org string) bool {
		return eventlog.OthersActive(rows.NewReader(node.Store()), org, wall.Now().Add(-activeFor))
	}
	control.Nodes = func() (live int) {
		for _, member := range node.Roster().Members() {
			if member.Incarnation != 0 {
				live++
			}
		}
		return live
	}
	return control
}
