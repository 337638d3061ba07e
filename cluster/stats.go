package cluster

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/capability"
)

// Stats is one node's figures for metrics. Counts are since the node was opened.
type Stats struct {
	RaftState                            string // leader, follower, candidate or shutdown
	Term                                 uint64
	LastIndex, CommitIndex, AppliedIndex uint64
	HasLeader, InTouch                   bool
	// Elections counts the leaders that this node has come to know, itself included.
	Elections uint64
	// Fences counts the members that this node fenced as leader, and Fenced the times that it was fenced itself.
	Fences, Fenced uint64

	// These count this node's calls of Commit by outcome. One that failed may yet have been applied.
	CommitsApplied, CommitsRefused, CommitsFailed uint64
	// CommitBytes is the size of the commands that this node has sent to the log.
	CommitBytes uint64
	// CommitLatency covers the commits that were answered.
	CommitLatency Histogram

	// Level is the cluster's capability level, and SupportedLevel the highest that this node could run at.
	Level, SupportedLevel capability.Level

	Members, LiveMembers, Voters int
	// FailuresTolerated is below zero while this node cannot reach a quorum.
	FailuresTolerated int
	GossipMembers     int // this node included
	FreeDisk          uint64
	LowOnDisk         bool
	Store             fsm.Stats

	// Damaged holds from when damage is found until the node has been rebuilt.
	Damaged bool
	// Scrubs counts the passes over the files that found nothing. HashComparisons counts the times that a majority of
	// voters had one hash of the state, and HashMismatches those that this replica's was another, or none had one.
	Scrubs, HashComparisons, HashMismatches uint64
}

// A Histogram has the shape that Prometheus takes.
type Histogram struct {
	Count   uint64
	Seconds float64            // the sum
	Buckets map[float64]uint64 // how many took no more than each number of seconds
}

// Latencies fall into buckets that double from half a millisecond to about eight seconds.
const (
	firstBucket    = 500 * time.Microsecond
	latencyBuckets = 15
)

type counters struct {
	elections, fences, fenced atomic.Uint64
	applied, refused, failed  atomic.Uint64
	bytes                     atomic.Uint64
	latencies                 [latencyBuckets + 1]atomic.Uint64
	waited                    atomic.Int64
}

func (c *counters) committed(outcome fsm.Outcome, took time.Duration) {
	if outcome == fsm.Applied || outcome == fsm.AppliedEarlier {
		c.applied.Add(1)
	} else {
		c.refused.Add(1)
	}
	bucket := 0
	for bucket < latencyBuckets && took > firstBucket<<bucket {
		bucket++
	}
	c.latencies[bucket].Add(1)
	c.waited.Add(int64(took))
}

func (c *counters) latency() Histogram {
	h := Histogram{Seconds: time.Duration(c.waited.Load()).Seconds(), Buckets: map[float64]uint64{}}
	for bucket := range latencyBuckets {
		h.Count += c.latencies[bucket].Load()
		h.Buckets[(firstBucket << bucket).Seconds()] = h.Count
	}
	h.Count += c.latencies[latencyBuckets].Load()
	return h
}

// Stats reports without using the network.
func (n *Node) Stats() Stats {
	c, store, members := &n.counters, n.store.Stats(), n.Roster().members
	s := Stats{
		Level: n.Level(), SupportedLevel: n.self.Level,
		RaftState: strings.ToLower(n.raft.State().String()), Term: n.raft.CurrentTerm(),
		LastIndex: n.raft.LastIndex(), CommitIndex: n.raft.CommitIndex(), AppliedIndex: store.Applied.Index(),
		HasLeader: n.term.Load().leader != "", InTouch: n.InTouch(),
		Elections: c.elections.Load(), Fences: c.fences.Load(), Fenced: c.fenced.Load(),
		CommitsApplied: c.applied.Load(), CommitsRefused: c.refused.Load(), CommitsFailed: c.failed.Load(),
		CommitLatency: c.latency(),
		CommitBytes:   c.bytes.Load(),
		Members:       len(members), FailuresTolerated: n.failuresTolerated(""),
		GossipMembers: len(n.gossip.Peers()) + 1,
		FreeDisk:      n.freeDisk.Load(), LowOnDisk: n.LowOnDisk(), Store: store,
		Damaged: n.Damage() != "", Scrubs: n.damage.scrubs.Load(),
		HashComparisons: n.damage.comparisons.Load(), HashMismatches: n.damage.mismatches.Load(),
	}
	s.LiveMembers = len(slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return m.Incarnation == 0 }))
	for _, votes := range n.raft.Seats() {
		if votes {
			s.Voters++
		}
	}
	return s
}
