package cluster

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/wardrikd/wardrik/cluster/beat"
	"github.com/wardrikd/wardrik/cluster/consensus"
	"github.com/wardrikd/wardrik/fsm"
)

const (
	// The monitor looks at each beat while all is well, and at each tick from when a member is late.
	tick            = 25 * time.Millisecond
	lateAfter       = 250 * time.Millisecond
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
	heardAt    atomic.Int64  // the uptime at the last word from a leader
	lapses     atomic.Int64  // grows while the node is out of touch or behind
	caughtUp   atomic.Int64  // one more than lapses was when the last barrier to succeed began
	lastLeader atomic.Value  // its ID
	lapsed     chan struct{} // wakes catchUp
}

func (c *leaderContact) lapse() {
	c.lapses.Add(1)
	select {
	case c.lapsed <- struct{}{}:
	default:
	}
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
		term := n.term.Load()
		if lapses := n.contact.lapses.Load(); n.contact.caughtUp.Load() > lapses {
			select {
			case <-n.contact.lapsed:
			case <-n.ctx.Done():
				return
			}
		} else if term.leader != "" && n.Barrier(n.ctx) == nil {
			n.contact.caughtUp.Store(lapses + 1)
		}
		if !sleep(n.ctx, tick, term.ctx.Done()) {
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
	m := &monitor{Node: n, lastTick: time.Now()}
	for {
		wait := tick
		if m.allIsWell() {
			wait = beat.Next(beat.Interval)
		}
		select {
		case <-time.After(wait):
		case <-n.channel.Changes():
		case <-leaders:
		case <-n.ctx.Done():
			return
		}
		now := time.Now()
		m.watchPeers(min(now.Sub(m.lastTick), wait+tick))
		m.lastTick = now
		if leader := m.followLeader(); leader == n.self.ID {
			m.fenceLostMembers()
		} else {
			m.checkLag(leader)
			m.hastenElection()
		}
	}
}

// allIsWell reports whether no election and no fence can fall due before the next beat.
func (m *monitor) allIsWell() bool {
	leader := m.term.Load().leader
	for id, r := range m.Roster().byID {
		s := m.peers.state(id)
		if id != m.self.ID && (r.incarnation != 0 || id == leader) && (!s.contact.Connected || s.silence >= lateAfter) {
			return false
		}
	}
	return leader != "" && m.InTouch()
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
		m.contact.lapse()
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
		m.contact.lapse()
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
