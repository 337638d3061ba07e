package cluster

import (
	"sync"
	"time"

	"github.com/wardrikd/wardrik/cluster/channel"
	"github.com/wardrikd/wardrik/fsm"
)

const (
	suspectAfter = 400 * time.Millisecond
	fenceAfter   = time.Second
	// fenceDeposedAfter is for a leader whose silence has had the voters elect another. Most of them have missed it
	// by then, which is better evidence than the leader alone has of any other member.
	fenceDeposedAfter = 600 * time.Millisecond
	// strandedAfter is how long a member may keep saying that it cannot follow the log.
	strandedAfter = 3 * time.Second
)

// peerState is what this node has seen of another. Its durations leave out time for which this process was stalled.
type peerState struct {
	contact     channel.Contact
	pulse       pulse
	incarnation fsm.Position
	silence     time.Duration
	stranded    time.Duration
	deposed     bool // it lost the lead during this silence
}

// peerWatch is kept by every node, so that a new leader already knows how long the old one has been silent.
type peerWatch struct {
	mu     sync.Mutex
	states map[string]peerState
}

func (w *peerWatch) state(id string) peerState {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.states[id]
}

func (w *peerWatch) silence(id string) time.Duration { return w.state(id).silence }

// resetAllBut gives members a fresh start under a new leader, which may itself have been the one cut off.
func (w *peerWatch) resetAllBut(oldLeader string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for id, s := range w.states {
		s.stranded, s.deposed = 0, id == oldLeader && s.silence >= suspectAfter
		if id != oldLeader {
			s.silence = min(s.silence, suspectAfter)
		}
		w.states[id] = s
	}
}

// observe advances the state by a stretch of time through which this process was running.
func (s peerState) observe(contact channel.Contact, incarnation fsm.Position, elapsed time.Duration) peerState {
	reborn := incarnation != 0 && incarnation != s.incarnation
	next := peerState{contact: contact, pulse: decodePulse(contact.Pulse), incarnation: incarnation}
	if contact.Reads == s.contact.Reads && !reborn {
		next.silence, next.deposed = s.silence+elapsed, s.deposed
	} else if !reborn {
		next.silence = min(contact.Quiet, elapsed)
	}
	if !next.pulse.inTouch && !reborn {
		next.stranded = s.stranded + elapsed
	}
	return next
}

// fenceReason says why the incarnation of a process should be fenced, or returns "".
func (s peerState) fenceReason(boot string) string {
	switch {
	case s.contact.Gone && s.contact.Boot == boot:
		return "its process is gone"
	case s.silence >= fenceAfter, s.deposed && s.silence >= fenceDeposedAfter:
		return "it is silent"
	case s.stranded >= strandedAfter:
		return "it cannot keep up with the log"
	}
	return ""
}

func (m *monitor) watchPeers(elapsed time.Duration) {
	ids, roster := m.knownPeers(), m.Roster()
	m.channel.Keep(ids)
	states := make(map[string]peerState, len(ids))
	for _, id := range ids {
		var incarnation fsm.Position
		if r := roster.byID[id]; r != nil {
			incarnation = r.incarnation
		}
		states[id] = m.peers.state(id).observe(m.channel.Contact(id), incarnation, elapsed)
	}
	m.peers.mu.Lock()
	m.peers.states = states
	m.peers.mu.Unlock()
}

func (m *monitor) fenceLostMembers() {
	for id, r := range m.Roster().byID {
		s := m.peers.state(id)
		reason := s.fenceReason(r.Boot)
		if reason != "" && r.incarnation != 0 && r.incarnation == s.incarnation &&
			m.fencing.CompareAndSwap(false, true) {
			m.tasks.Go(func() {
				defer m.fencing.Store(false)
				m.fence(r.member(), reason)
			})
		}
	}
}

// fence goes straight to this node's Raft. It waits behind no other work, and is never forwarded: a leader that has
// been deposed may have been the one cut off.
func (n *Node) fence(m Member, reason string) {
	command, err := n.encode(fenceCommand(m))
	if err != nil {
		n.log.Error("encode fence", "error", err)
		return
	}
	r, err := n.appendEntry([][]byte{command})
	if err != nil || len(r.Results) == 0 {
		return
	}
	if r.Results[0].Outcome == fsm.Applied {
		n.counters.fences.Add(1)
		n.log.Warn("fenced a member, so that its work goes to others", "member", m.Name, "reason", reason)
	}
	_, _ = n.appendEntry(nil) // carries the commit to followers, whose work waits on it
}
