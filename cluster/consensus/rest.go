package consensus

import (
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/wardrikd/wardrik/cluster/beat"
)

const (
	// restAfter is how often a peer is told the same before the leader rests. It keeps rests out of a busy log.
	restAfter   = 4
	longestRest = time.Second
)

// A watched is a number whose next change can be waited for.
type watched struct {
	mu    sync.Mutex
	value int64
	moved chan struct{} // nil unless somebody waits
}

func (w *watched) update(change func(int64) int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.value = change(w.value)
	if w.moved != nil {
		close(w.moved)
		w.moved = nil
	}
}

func (w *watched) set(value int64) { w.update(func(int64) int64 { return value }) }
func (w *watched) add(n int64)     { w.update(func(value int64) int64 { return value + n }) }

// leaves returns a channel that closes when the number next changes, or nil if it is not value.
func (w *watched) leaves(value int64) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.value != value {
		return nil
	}
	if w.moved == nil {
		w.moved = make(chan struct{})
	}
	return w.moved
}

// saysAllIsCommitted reports whether a request has no entries, and leaves none that await their commit.
func saysAllIsCommitted(req *raft.AppendEntriesRequest) bool {
	return len(req.Entries) == 0 && req.PrevLogEntry != 0 && req.LeaderCommitIndex == req.PrevLogEntry
}

// rest holds back a request to a peer that has long known all that the leader does.
//
// Raft repeats the commit index every CommitTimeout for ever, which would be most of what an idle cluster does. Such
// a request goes when the leader begins to store an entry, so its round trip overlaps that write.
//
// A heartbeat waits only for the next beat, to arrive with the pulse. The gap between two stays within Raft's own.
func (t *transport) rest(id raft.ServerID, req *raft.AppendEntriesRequest) {
	switch a := t.answers(id); {
	case a.repeats < restAfter:
	case saysAllIsCommitted(req):
		t.hold(beat.Next(longestRest), t.group.log.end.leaves(int64(req.PrevLogEntry)))
	case isHeartbeat(req):
		if wait := beat.Next(beat.Interval); time.Since(a.heartbeatAt)+wait <= beat.Interval {
			t.hold(wait, t.confirming.leaves(0))
		}
	}
}

// hold does not wait at all if until is nil.
func (t *transport) hold(longest time.Duration, until <-chan struct{}) {
	if until == nil {
		return
	}
	select {
	case <-until:
	case <-time.After(longest):
	case <-t.group.stopping:
	}
}
