package cluster

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/wardrikd/wardrik/fsm"
)

const (
	// markInterval is about how far a replica may trail its own node's commits before new work waits for it.
	markInterval = 250 * time.Millisecond
	// keepUpPatience bounds that wait. Whatever else is wrong, the work's own commit will meet.
	keepUpPatience = 2 * time.Second
)

// recentCommits are the positions of two of this node's commits, at least markInterval apart.
type recentCommits struct {
	newer, older atomic.Uint64
	at           atomic.Int64 // when newer was set
}

func (m *recentCommits) note(now time.Time, p fsm.Position) {
	if at := m.at.Load(); time.Duration(now.UnixNano()-at).Abs() >= markInterval &&
		m.at.CompareAndSwap(at, now.UnixNano()) {
		m.older.Store(m.newer.Swap(uint64(p)))
	}
}

// KeepUp holds new work back while the replica trails. A commit needs only the logs of a quorum, so
// without this a busy node could add to the log faster than it applies it, until it was fenced.
func (n *Node) KeepUp(ctx context.Context) {
	if mark := fsm.Position(n.recentCommits.older.Load()); n.store.Applied() < mark {
		ctx, cancel := context.WithTimeout(ctx, keepUpPatience)
		defer cancel()
		_ = n.Await(ctx, mark)
	}
}
