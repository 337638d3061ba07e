package cluster

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/wardrikd/wardrik/cluster/consensus"
	"github.com/wardrikd/wardrik/fsm"
)

const (
	tick            = 25 * time.Millisecond
	outOfTouchAfter = 2 * time.Second
	noQuorumAfter   = 3 * time.Second
	// candidateStagger separates the voters that notice a dead leader, so that they do not split the vote.
	candidateStagger = 50 * time.Millisecond
)

// A leaderTerm is a stretch of time in which this node's idea of the leader stays the same.
type leaderTerm struct {
	leader   string // "" if none is known
	noQuorum bool
	ctx      context.Context
	end      context.CancelCauseFunc
}

func newLeaderTerm(parent context.Context, leader string, noQuorum bool) *leaderTerm {
	term := &leaderTerm{leader: leader, noQuorum: noQuorum}
	term.ctx, term.end = context.WithCancelCause(parent)
	return term
}

// leaderContact is how current this node's knowledge is.
type leaderContact struct {
	heardAt    atomic.Int64 // the uptime at the last word from a leader
	lapses     atomic.Int64 // grows while the node is out of touch or behind
	caughtUp   atomic.Int64 // one more than lapses was when the last barrier to succeed began
	lastLeader atomic.Value // its ID
}

// InTouch reports whether the node has had word from a leader within 2 s, and has caught up since it last had none.
func (n *Node) InTouch() bool {
	return n.leaderSilence() < outOfTouchAfter && n.contact.caughtUp.Load() > n.contact.lapses.Load() &&
		n.ctx.Err() == nil
}

func (n *Node) leaderSilence() time.Duration {
	return n.uptime() - time.Duration(n.contact.heardAt.Load())
}

func (n *Node) lastLeader() string {
	id, _ := n.contact.lastLeader.Load().(string)
	return id
}

// catchUp passes a barrier whenever the node has a leader again after a lapse.
func (n *Node) catchUp() {
	for {
		pause, term := tick, n.term.Load()
		if lapses := n.contact.lapses.Load(); n.contact.caughtUp.Load() > lapses {
			pause = 4 * tick
		} else if term.leader != "" && n.Barrier(n.ctx) == nil {
			n.contact.caughtUp.Store(lapses + 1)
		}
		if !sleep(n.ctx, pause, term.ctx.Done()) {
			return
		}
	}
}

// A monitor follows the leader and the peers. It waits on nothing, so a late tick means that the process was stalled.
type monitor struct {
	*Node
	lastTick time.Time
	target   fsm.Position // what the leader had applied at targetAt
	targetAt time.Time
	fencing  atomic.Bool
}

func (n *Node) monitor() {
	leaders := make(chan raft.Observation, 1)
	n.raft.RegisterObserver(raft.NewObserver(leaders, false, func(o *raft.Observation) bool {
		_, ok := o.Data.(raft.LeaderObservation)
		return ok
	}))
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	m := &monitor{Node: n, lastTick: time.Now()}
	for {
		select {
		case <-ticker.C:
		case <-leaders:
		case <-n.ctx.Done():
			return
		}
		now := time.Now()
		m.watchPeers(min(now.Sub(m.lastTick), 2*tick))
		m.lastTick = now
		if leader := m.followLeader(); leader == n.self.ID {
			m.fenceLostMembers()
		} else {
			m.checkLag(leader)
			m.hastenElection()
		}
	}
}

// knownPeers returns every other node that is in the roster, in Raft or in the gossip.
func (n *Node) knownPeers() []string {
	ids := slices.AppendSeq(slices.Collect(maps.Keys(n.Roster().byID)), maps.Keys(n.raft.Seats()))
	for _, card := range n.gossip.Peers() {
		ids = append(ids, card.ID)
	}
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id string) bool { return id == n.self.ID })
}

func (m *monitor) followLeader() string {
	// Checked before Raft is asked: after a pause, Raft's idea of the leader is as old as the pause.
	if m.leaderSilence() >= outOfTouchAfter {
		m.contact.lapses.Add(1)
	}
	_, id := m.raft.LeaderWithID()
	leader := string(id)
	if m.raftLog.Stalled() { // Raft is stuck too, and would never learn of another leader
		leader = ""
	}
	if leader == m.self.ID { // Raft's lease ends this within its timeout of losing the quorum
		m.contact.heardAt.Store(int64(m.uptime()))
	} else if leader != "" {
		m.contact.heardAt.Store(max(m.contact.heardAt.Load(), int64(m.raft.LastContact().Sub(m.opened))))
	}

	old, noQuorum := m.term.Load(), m.leaderSilence() >= noQuorumAfter
	if old.leader == leader && old.noQuorum == noQuorum {
		return leader
	}
	if leader == m.self.ID && old.leader != leader {
		m.peers.resetAllBut(m.lastLeader())
		m.log.Info("this node is now the leader")
	}
	if leader != "" && leader != old.leader {
		m.counters.elections.Add(1)
	}
	if leader != "" {
		m.contact.lastLeader.Store(leader)
	}
	if noQuorum != old.noQuorum && m.store.Applied() != 0 {
		if noQuorum {
			m.log.Warn("no leader is in touch: this node refuses requests until it can reach a quorum")
		} else {
			m.log.Info("a leader is in touch again")
		}
	}
	m.term.Store(newLeaderTerm(m.ctx, leader, noQuorum))
	old.end(errLeaderChanged)
	return leader
}

// checkLag counts it a lapse when the replica lacks what the leader had 2 s ago, though heartbeats still arrive.
func (m *monitor) checkLag(leader string) {
	if m.store.Applied() >= m.target {
		m.target, m.targetAt = m.peers.state(leader).pulse.applied, m.lastTick
	} else if m.lastTick.Sub(m.targetAt) >= outOfTouchAfter {
		m.contact.lapses.Add(1)
	}
}

// hastenElection has Raft act on time when the node channel agrees that the leader is gone. While the leader is
// merely slow, Raft's own more patient timer is left to decide.
func (m *monitor) hastenElection() {
	leader, silence := m.lastLeader(), time.Since(m.raft.LastContact())
	if silence < consensus.Timeout || m.raft.State() != raft.Follower {
		return
	}
	if leader != "" && m.peers.silence(leader) < suspectAfter {
		return
	}
	seats, rank := m.raft.Seats(), 0
	for id, votes := range seats {
		if votes && id != leader && id < m.self.ID {
			rank++
		}
	}
	if seats[m.self.ID] && m.failuresTolerated("") >= 0 &&
		silence >= consensus.Timeout+time.Duration(rank)*candidateStagger {
		m.raft.CheckLeader()
	}
}
