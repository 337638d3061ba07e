package worker

import (
	"slices"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/tool"
)

const (
	// returnGrace is how long a worker whose socket has gone is expected back.
	returnGrace = 3 * time.Second
	returnPoll  = 20 * time.Millisecond
	maxAbsences = 256
)

// absence is a fleet that has lost its last socket.
type absence struct {
	resources []string
	list      *list
	since     time.Time
}

func (a absence) over() bool { return time.Since(a.since) >= returnGrace }

// noteAbsences takes over those of the catalog before, and adds the fleets that have gone since.
func (c *catalog) noteAbsences(before *catalog) {
	c.absences = slices.DeleteFunc(slices.Clone(before.absences), absence.over)
	stays := func(s socketRef) bool {
		host := c.hosts[s.host.Incarnation]
		return host != nil && host.digests[s.socket] != ""
	}
	for _, f := range before.fleets {
		if len(c.absences) < maxAbsences && !slices.ContainsFunc(f.socketRefs, stays) {
			c.absences = append(c.absences, absence{f.resources, f.list, time.Now()})
		}
	}
}

// Expects reports whether offered lacks a tool of agent's whose worker has only just gone, as when its
// node restarts. A run that began now would do without that tool to its end.
func (h *Hub) Expects(agent protocol.AgentID, offered []tool.Spec) bool {
	lacks := func(resources []string, l *list) bool {
		return access.MatchAny(resources, agent.Resource()) && slices.ContainsFunc(l.specs, func(want tool.Spec) bool {
			return !slices.ContainsFunc(offered, func(spec tool.Spec) bool { return spec.Name == want.Name })
		})
	}
	alive := func(s socketRef) bool { return !h.fenced(s.host.Member) }
	c := h.catalog.Load()
	// The fleets of a node that has just been fenced are still in the catalog.
	lost := func(f *fleet) bool { return !slices.ContainsFunc(f.socketRefs, alive) && lacks(f.resources, f.list) }
	return slices.ContainsFunc(c.fleets, lost) ||
		slices.ContainsFunc(c.absences, func(a absence) bool { return !a.over() && lacks(a.resources, a.list) })
}
