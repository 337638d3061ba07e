package cluster

import (
	"cmp"
	"context"
	"fmt"
)

// A Role is a member's part in Raft.
type Role string

// The roles.
const (
	RoleLeader   Role = "leader"
	RoleVoter    Role = "voter"
	RoleNonvoter Role = "nonvoter"
)

// A Status is how a member is doing.
type Status string

// The statuses.
const (
	StatusAlive    Status = "alive"
	StatusSuspect  Status = "suspect" // late with its pulse, or running but not yet caught up
	StatusDead     Status = "dead"
	StatusDraining Status = "draining"
)

// Health is one node's own view.
type Health struct {
	Name         string
	Role         Role
	Leader       string // the name of the last one known
	AppliedIndex uint64
	PeersInTouch int
	Damage       string // what is damaged and not yet repaired, in words
	Problem      string // "" when the node is ready; otherwise the reason, in words
}

// Health reports without using the network.
func (n *Node) Health() Health {
	roster := n.Roster()
	h := Health{
		Name: n.self.Name, Role: n.role(n.self.ID), Leader: n.nameOf(n.lastLeader()),
		AppliedIndex: n.store.Applied().Index(), Damage: n.Damage(),
	}
	for _, m := range roster.members {
		if m.ID != n.self.ID && n.reachable(m.ID) {
			h.PeersInTouch++
		}
	}
	h.Problem = n.problem(roster, h.PeersInTouch)
	return h
}

func (n *Node) problem(roster *Roster, peers int) string {
	switch {
	case n.ctx.Err() != nil:
		return "the node has stopped"
	case n.isRebuilding() && (!n.InTouch() || roster.own == nil):
		return n.rebuildProblem()
	case n.InTouch() && roster.own == nil:
		return "joining the cluster"
	case n.InTouch() && roster.own.member().Draining:
		return "draining"
	case n.InTouch() && n.othersTakeWork():
		return "low on disk space"
	case n.InTouch():
		return ""
	case n.lastLeader() != "" && n.leaderSilence() < outOfTouchAfter:
		return "catching up with the leader"
	}
	seeds, waiting := n.formation.progress()
	refusal, _ := seeds.refusal()
	switch {
	case refusal != nil:
		return refusal.Error()
	case n.ClusterID() == "":
		return cmp.Or(waiting, "starting")
	case roster.byID[n.self.ID] == nil:
		return "waiting for the cluster's leader to admit this node"
	}
	return fmt.Sprintf("no quorum: no leader is in touch, and %d of %d other members are", peers, len(roster.members)-1)
}

func (n *Node) role(id string) Role {
	switch {
	case id == n.term.Load().leader:
		return RoleLeader
	case n.raft.Seats()[id]:
		return RoleVoter
	}
	return RoleNonvoter
}

// A Survey is the whole cluster as its leader sees it.
type Survey struct {
	Leader            string // its name
	FailuresTolerated int    // how many more voters may fail
	Members           []MemberReport
}

// A MemberReport is one member in a survey. The figures are from its last pulse.
type MemberReport struct {
	Member
	Status         Status
	Role           Role
	AppliedIndex   uint64
	Lag            uint64 // in entries behind the leader
	FreeDisk       uint64 // in bytes
	LowOnDisk      bool
	Damaged        bool     `json:",omitempty"`
	CommandVersion int      // the highest capability level that it supports, under the name that every release sends
	KeyIDs         []string // the first seals
}

// Survey asks the leader about every member.
func (n *Node) Survey(ctx context.Context) (Survey, error) {
	var s Survey
	err := n.askLeader(ctx, methodSurvey, struct{}{}, &s)
	return s, err
}

func (n *Node) serveSurvey(ctx context.Context, _ struct{}) (Survey, error) {
	term := n.term.Load()
	if term.leader != n.self.ID {
		return Survey{}, errNotLeader
	}
	// The barrier proves the lead. A member that lacks only barriers, which write nothing, has no lag.
	own := n.pulse()
	written, err := n.sequencer.submit(ctx, term, nil)
	if err == nil {
		err = n.syncRoster()
	}
	if err != nil {
		return Survey{}, err
	}
	roster := n.Roster()
	s := Survey{Leader: n.self.Name, FailuresTolerated: max(n.failuresTolerated(""), 0)}
	for _, m := range roster.members {
		p := n.peers.state(m.ID).pulse
		if m.ID == n.self.ID {
			p = own
		}
		report := MemberReport{
			Member: m, Status: n.status(m), Role: n.role(m.ID), AppliedIndex: p.applied.Index(), FreeDisk: p.freeDisk,
			LowOnDisk: p.lowOnDisk, CommandVersion: int(roster.byID[m.ID].Level), KeyIDs: roster.byID[m.ID].KeyIDs,
		}
		report.Damaged = p.damaged
		if p.applied < written.LastWrite {
			report.Lag = own.applied.Index() - min(own.applied.Index(), report.AppliedIndex)
		}
		s.Members = append(s.Members, report)
	}
	return s, nil
}

func (n *Node) status(m Member) Status {
	switch {
	case m.Incarnation == 0 && !n.reachable(m.ID):
		return StatusDead
	case m.Incarnation == 0 || !n.connected(m.ID) || n.peers.silence(m.ID) >= suspectAfter:
		return StatusSuspect
	case m.Draining:
		return StatusDraining
	}
	return StatusAlive
}
