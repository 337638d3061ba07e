package cluster

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/cluster/beat"
	"github.com/wardrikd/wardrik/cluster/gossip"
)

const (
	searchInterval = 250 * time.Millisecond
	rejoinInterval = 5 * time.Second
	// newcomerTime is how long a node that has a quorum of its own still yields to strangers at its seeds.
	newcomerTime = 5 * time.Second
)

// seedAnswers is the outcome of the last round of contacting the Join list, by address.
type seedAnswers map[string]gossip.Answer

func (s seedAnswers) with(answer gossip.Answer) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(addr string) bool { return s[addr] != answer })
}

// majority reports whether more than half of the seeds are in this node's gossip. Two groups with one Join list
// cannot both have that without sharing a node.
func (s seedAnswers) majority() bool {
	return 2*(len(s.with(gossip.Joined))+len(s.with(gossip.Self))) > len(s)
}

// refusal says why seeds refuse this node, if any does, and whether most of them do.
func (s seedAnswers) refusal() (reason error, most bool) {
	others := len(s) - len(s.with(gossip.Self))
	for _, refusal := range []struct {
		answer gossip.Answer
		text   string
	}{
		{
			gossip.WrongKey,
			"the node at %s has a different key: set WARDRIK_KEY to the value that the rest of the cluster has",
		},
		{
			gossip.OtherCluster,
			"this data directory belongs to another cluster than the node at %s: correct --join, or join with an empty --data directory",
		},
		{
			gossip.UnknownFormat,
			"the node at %s uses a format version that this release does not know: run a newer wardrikd",
		},
	} {
		if addrs := s.with(refusal.answer); len(addrs) > 0 && !most {
			reason, most = fmt.Errorf(refusal.text, addrs[0]), 2*len(addrs) > others
		}
	}
	return reason, most
}

// contactSeeds keeps joining the gossip, because memberlist forgets the far side of a partition.
func (n *Node) contactSeeds() {
	metMember, refusals := n.formerCluster() != "", 0 // a survivor does not yield to those that it left behind
	warned := false
	for {
		answers := seedAnswers(n.gossip.Join(n.ctx, n.cfg.Join))
		n.formation.setSeeds(answers)
		n.gossip.Join(n.ctx, n.membersOutOfGossip())

		// A cluster that has been working all along is not stopped by what may be a drill, or a mistake.
		if heir := n.gossip.Heir(); heir != "" && (!n.InTouch() || n.uptime() <= newcomerTime) {
			n.fail(fmt.Errorf(
				"this node's cluster was given up for lost and recovered on %s: to join that one, start with an empty --data directory", heir))
		} else if heir != "" && !warned {
			n.log.Error("another cluster was recovered from this one, and both run its agents: stop one of them",
				"survivor", heir)
			warned = true
		}

		// Of two sides that refuse each other, the one to stop is the node that has yet to meet its own kind.
		// The second round gives it time to.
		others := slices.DeleteFunc(n.Roster().Members(), func(m Member) bool { return m.ID == n.self.ID })
		metMember = metMember || slices.ContainsFunc(others, func(m Member) bool { return n.connected(m.ID) })
		if reason, most := answers.refusal(); !most || metMember || n.InTouch() && n.uptime() > newcomerTime {
			refusals = 0
		} else if refusals++; refusals > 1 || len(others) == 0 {
			n.fail(reason)
		}

		began := time.Now()
		sleep(n.ctx, searchInterval, nil)
		for time.Since(began) < rejoinInterval && refusals == 0 && n.InTouch() {
			sleep(n.ctx, beat.Next(searchInterval), nil)
		}
		if n.ctx.Err() != nil {
			return
		}
	}
}

func (n *Node) membersOutOfGossip() (addrs []string) {
	peers := n.gossip.Peers()
	for id, r := range n.Roster().byID {
		if id != n.self.ID && !slices.ContainsFunc(peers, func(c gossip.Card) bool { return c.ID == id }) {
			addrs = append(addrs, r.Gossip)
		}
	}
	return addrs
}
