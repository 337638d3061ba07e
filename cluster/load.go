package cluster

// ReportLoad has the node's pulses carry a measure of its work, for [Node.CanTakeMore].
func (n *Node) ReportLoad(load func() int64) { n.load.Store(&load) }

func (n *Node) ownLoad() uint64 {
	if load := n.load.Load(); load != nil {
		return uint64((*load)())
	}
	return 0
}

// CanTakeMore reports whether this node's load is about as low as any other's, among those that take new work.
func (n *Node) CanTakeMore(roster *Roster) bool {
	return canTakeMore(n.self.ID, n.ownLoad(), roster.members, func(id string) uint64 {
		return n.peers.state(id).pulse.load
	})
}

// canTakeMore allows a seventh more than the lightest load, since pulses are a little out of date. A member of an
// earlier release reports none, and counts as having none.
func canTakeMore(self string, own uint64, members []Member, loadOf func(id string) uint64) bool {
	takesWork := false
	for _, m := range members {
		switch {
		case m.Incarnation == 0 || m.Draining:
		case m.ID == self:
			takesWork = true
		case own-own/8 > loadOf(m.ID):
			return false
		}
	}
	return takesWork
}
