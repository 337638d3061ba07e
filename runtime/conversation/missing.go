package conversation

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
)

const (
	// A turn that waits for a required tool looks again after a twentieth of its wait so far, within these bounds.
	minToolPoll = 50 * time.Millisecond
	maxToolPoll = 5 * time.Second

	// A node remembers up to maxLacking agents that lacked a tool, each for lackingMemory.
	maxLacking    = 20
	lackingMemory = time.Hour
)

// toolWait is since when the run of that number has waited for a required tool. A new owner starts the wait anew.
type toolWait struct {
	run   uint64
	since time.Time
}

// withRequiredTools returns the plan to start a run with, or nil while it should wait for a required tool.
// Once that wait is over, the run starts only to fail.
func (s *step) withRequiredTools(plan *turn.Plan) *turn.Plan {
	c := s.c
	if len(plan.Missing) > 0 || len(plan.Unavailable) > 0 {
		c.host.lacking.add(c.id.Agent.ID)
	}
	if len(plan.Unavailable) == 0 || plan.Broken != nil {
		return plan
	}
	if c.toolWait.since.IsZero() || c.toolWait.run != c.head.Started() {
		c.toolWait = toolWait{run: c.head.Started(), since: s.now}
	}
	waited := s.now.Sub(c.toolWait.since)
	patience := plan.ToolOptions.Patience(plan.Unavailable)
	if waited < patience {
		s.unprepared, s.pause = true, min(max(waited/20, minToolPoll), maxToolPoll, patience-waited)
		return nil
	}
	failing := *plan
	failing.Broken = protocol.Errorf(turn.ToolsUnavailable,
		"no tool matching %s was on offer within %s; start its worker or server",
		strings.Join(plan.Unavailable, " or "), patience)
	return &failing
}

// lacking is the agents whose turns lately lacked a tool on this node.
type lacking struct {
	mu   sync.Mutex
	last map[protocol.AgentID]time.Time
}

func (l *lacking) add(agent protocol.AgentID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.last == nil {
		l.last = map[protocol.AgentID]time.Time{}
	}
	l.last[agent] = time.Now()
	if len(l.last) > maxLacking {
		older := func(a, b protocol.AgentID) int { return l.last[a].Compare(l.last[b]) }
		delete(l.last, slices.MinFunc(slices.Collect(maps.Keys(l.last)), older))
	}
}

func (l *lacking) agents() []protocol.AgentID {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.last, func(_ protocol.AgentID, at time.Time) bool { return time.Since(at) > lackingMemory })
	return slices.Sorted(maps.Keys(l.last))
}
