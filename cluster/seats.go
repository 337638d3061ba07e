package cluster

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/cluster/beat"
	"github.com/wardrikd/wardrik/fsm"
)

const (
	maxVoters    = 5
	seatInterval = 100 * time.Millisecond
)

// A seat is one node's standing, as the leader sees it.
type seat struct {
	id         string
	votes      bool
	leads      bool
	ready      bool // alive and caught up
	down       bool // silent for long enough to be replaced
	obsolete   bool // down, and no longer or never a named member
	heirVoting bool // the member that took its name has a vote
}

type seatChange int

const (
	keep seatChange = iota
	promote
	demote
	drop
)

// nextSeatChange picks one step towards up to five live voters. A dead voter loses its vote only once another has
// gained one: when its heir votes, or when there are four or six voters, of which it makes the quorum harder to reach.
func nextSeatChange(seats []seat) (seatChange, string) {
	voters, anyDown := 0, false
	for _, s := range seats {
		if s.votes {
			voters++
			anyDown = anyDown || s.down
		}
	}
	for _, rule := range []struct {
		change seatChange
		suits  func(seat) bool
	}{
		{drop, func(s seat) bool { return s.obsolete && (!s.votes || s.heirVoting) }},
		{demote, func(s seat) bool { return s.votes && s.down && (voters == 4 || voters > maxVoters) }},
		{demote, func(s seat) bool { return s.votes && !s.leads && voters > maxVoters }},
		{promote, func(s seat) bool { return !s.votes && s.ready && (voters < maxVoters || anyDown) }},
	} {
		if i := slices.IndexFunc(seats, rule.suits); i >= 0 {
			return rule.change, seats[i].id
		}
	}
	return keep, ""
}

func (n *Node) seats() []seat {
	roster, votes := n.Roster(), n.raft.Seats()
	var seats []seat
	for _, id := range append(n.knownPeers(), n.self.ID) {
		r, state := roster.byID[id], n.peers.state(id)
		_, seated := votes[id]
		s := seat{id: id, votes: votes[id], leads: id == n.self.ID, down: state.silence >= n.cfg.Tuning.ReplaceAfter}
		switch {
		case r != nil && r.replaced() && !s.leads:
			heir, _ := roster.Named(r.Name)
			s.down, s.obsolete, s.heirVoting = true, true, votes[heir.ID]
		case !seated:
			continue
		case r == nil:
			s.obsolete = s.down
		default:
			s.ready = r.incarnation != 0 && state.pulse.inTouch && state.silence < suspectAfter &&
				state.contact.Connected
		}
		seats = append(seats, s)
	}
	slices.SortFunc(seats, func(a, b seat) int { return strings.Compare(a.id, b.id) })
	return seats
}

// keepSeats promotes and replaces voters, and raises the capability level, while this node leads.
func (n *Node) keepSeats() {
	for sleep(n.serving, beat.Next(seatInterval), nil) {
		if !n.IsLeader() {
			continue
		}
		if change, _ := nextSeatChange(n.seats()); change != keep {
			if err := n.changeSeat(); err != nil {
				n.log.Debug("change voters", "error", err)
			}
		}
		if r := n.Roster(); r.own != nil && r.level < n.self.Level && n.commonLevel(r, n.self) > r.level {
			if err := n.raiseLevel(); err != nil {
				n.log.Debug("raise the capability level", "error", err)
			}
		}
	}
}

func (n *Node) changeSeat() error {
	n.reseating.Lock()
	defer n.reseating.Unlock()
	if err := n.verifyLeader(n.ctx); err != nil {
		return err
	}
	switch change, id := nextSeatChange(n.seats()); change {
	case promote:
		n.log.Info("giving a member a vote", "member", n.nameOf(id))
		return n.raft.Promote(id)
	case demote:
		n.log.Info("taking a member's vote, as there are enough others", "member", n.nameOf(id))
		return n.raft.Demote(id)
	case drop:
		n.log.Info("dropping a member that was replaced", "member", n.nameOf(id))
		return n.removeMember(id)
	}
	return nil
}

// removeMember takes a member out of Raft and then out of the roster, for good. If the leader dies in between, the
// member is seated again when it next joins, and can be removed again.
func (n *Node) removeMember(id string) error {
	if err := n.raft.Unseat(id); err != nil {
		return err
	}
	r := n.Roster().byID[id]
	if r == nil {
		return nil
	}
	cmd := rosterCommand(r.unchanged())
	r.releaseName(cmd)
	endIncarnation(cmd, id)
	cmd.Delete(profileRows + id)
	cmd.Delete(drainRows + id)
	cmd.Put(removedRows+id, nil)
	return n.changeRoster(n.ctx, cmd)
}

// failuresTolerated is how many more voters may fail if without is removed. Below zero there is no quorum.
func (n *Node) failuresTolerated(without string) int {
	voters, alive := 0, 0
	for id, votes := range n.raft.Seats() {
		if votes && id != without {
			voters++
			if n.reachable(id) {
				alive++
			}
		}
	}
	return alive - (voters/2 + 1)
}

func (n *Node) reachable(id string) bool { return n.connected(id) && n.peers.silence(id) < fenceAfter }

// handOver passes leadership to the voter that is furthest along.
func (n *Node) handOver() error {
	var heir string
	var furthest fsm.Position
	for id, votes := range n.raft.Seats() {
		if p := n.peers.state(id).pulse; votes && id != n.self.ID && n.reachable(id) && p.applied >= furthest {
			heir, furthest = id, p.applied
		}
	}
	if heir == "" {
		return errors.New("no other voter is in touch")
	}
	return n.raft.HandOver(heir)
}

func (n *Node) nameOf(id string) string {
	if r := n.Roster().byID[id]; r != nil {
		return r.Name
	}
	return id
}
