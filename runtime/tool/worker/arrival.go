package worker

import (
	"slices"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/source"
)

// arrivalGrace is how long after a socket opens, or an agent is defined, a run waits for tools that it lacks.
// A program that starts a worker, defines an agent and asks it at once would otherwise race its own worker.
const arrivalGrace = 2 * time.Second

// ageRows keeps Hub.aged at the position that the replica had a little over arrivalGrace ago.
// Rows carry no time, and this tells the new ones without a clock that nodes must agree on.
func (h *Hub) ageRows() {
	ticker := time.NewTicker(arrivalGrace / 2)
	defer ticker.Stop()
	start := fsm.Position(h.aged.Load())
	before := [2]fsm.Position{start, start}
	for {
		select {
		case <-h.life.Done():
			return
		case <-ticker.C:
		}
		h.aged.Store(uint64(before[0]))
		before = [2]fsm.Position{before[1], h.node.Store().Applied()}
	}
}

// arriving reports whether the agent names a worker's tool that offered lacks, and that may be about to come.
func (h *Hub) arriving(q source.Query, offered []tool.Spec) bool {
	_, missing := tool.Select(q.Definition.Tools, offered)
	if !slices.ContainsFunc(missing, func(pattern string) bool { return tool.SourceOf(pattern) == tool.Workers }) {
		return false
	}
	defined := rows.NewReader(h.node.Store()).Get(q.Agent.Definition()).Revision
	return uint64(defined) > h.aged.Load() || slices.ContainsFunc(h.openSockets(), func(s *socket) bool {
		return time.Since(s.opened) < arrivalGrace && s.grant.Reaches(q.Agent.ID.Resource()) && !s.offeredIn(offered)
	})
}

// offeredIn reports whether the socket has listed its tools, and all of them are among offered.
func (s *socket) offeredIn(offered []tool.Spec) bool {
	l, _ := s.tools()
	return l != nil && !slices.ContainsFunc(l.specs, func(own tool.Spec) bool {
		return !slices.ContainsFunc(offered, func(spec tool.Spec) bool { return spec.Name == own.Name })
	})
}
