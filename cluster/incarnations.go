package cluster

import "github.com/wardrikd/wardrik/fsm"

// Incarnations lists those that are live.
func (r *Roster) Incarnations() (live []fsm.Position) {
	for _, member := range r.Members() {
		if member.Incarnation != 0 {
			live = append(live, member.Incarnation)
		}
	}
	return live
}
