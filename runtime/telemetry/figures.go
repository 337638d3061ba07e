package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/wardrikd/wardrik/cluster"
)

// Figures are how a node stands. They are read at each scrape, and cost nothing in between.
type Figures struct {
	cluster.Stats
	Version string
	Ready   bool
	// These count the conversations that are awake on this node.
	Running, Idle, Parked int
	// These count the whole cluster's, as this node's replica has them.
	AllConversations, AllParked int64
}

// Watch has each scrape report what read returns. Call it once.
func (t *Telemetry) Watch(read func() Figures) { t.registry.MustRegister(figures(read)) }

type figures func() Figures

// Describe sends nothing, so that registering reads nothing from a node that has not started.
func (figures) Describe(chan<- *prometheus.Desc) {}

func (read figures) Collect(out chan<- prometheus.Metric) {
	f, s := read(), scrape(out)
	s.labelled("build_info", "Always 1. The label is the node's release.", prometheus.GaugeValue, "version", map[string]float64{f.Version: 1})
	s.gauge("ready", "1 while /readyz answers 200.", truth(f.Ready))
	s.gauge("in_touch", "1 while the node is in touch with a quorum.", truth(f.InTouch))
	s.raft(f)
	s.members(f)
	s.store(f)
	s.labelled("conversations", "Conversations that are awake on this node.", prometheus.GaugeValue, "status",
		map[string]float64{"running": float64(f.Running), "idle": float64(f.Idle), "parked": float64(f.Parked)})
	s.gauge("cluster_conversations", "All of the cluster's conversations, awake or asleep.", float64(f.AllConversations))
	s.gauge("cluster_parked_conversations", "The cluster's conversations that wait for a person, awake or asleep.", float64(f.AllParked))
}

type scrape chan<- prometheus.Metric

func (s scrape) raft(f Figures) {
	s.gauge("raft_leader", "1 on the leader.", truth(f.RaftState == "leader"))
	s.gauge("raft_has_leader", "1 while the node knows of a leader.", truth(f.HasLeader))
	s.gauge("raft_term", "Raft's current term.", float64(f.Term))
	s.counter("raft_elections_total", "Leaders that the node has come to know, itself included.", f.Elections)
	s.gauge("raft_last_index", "The last entry in the node's log.", float64(f.LastIndex))
	s.gauge("raft_commit_index", "The last entry that the node knows to be committed.", float64(f.CommitIndex))
	s.gauge("raft_applied_index", "The last entry that the node's store has applied.", float64(f.AppliedIndex))
	s.labelled("commits_total", "Commands that this node proposed. One that failed may yet have been applied.", prometheus.CounterValue, "outcome",
		map[string]float64{"applied": float64(f.CommitsApplied), "refused": float64(f.CommitsRefused), "failed": float64(f.CommitsFailed)})
	s.counter("commit_bytes_total", "The size of the commands that this node proposed.", f.CommitBytes)
	s <- prometheus.MustNewConstHistogram(describe("commit_duration_seconds", "How long this node waited for each commit that was answered."),
		f.CommitLatency.Count, f.CommitLatency.Seconds, f.CommitLatency.Buckets)
}

func (s scrape) members(f Figures) {
	s.gauge("members", "The cluster's members.", float64(f.Members))
	s.gauge("members_live", "Members that are not fenced or stopped.", float64(f.LiveMembers))
	s.gauge("raft_voters", "Members that vote.", float64(f.Voters))
	s.gauge("gossip_members", "Nodes that gossip takes to be alive, this one included.", float64(f.GossipMembers))
	s.gauge("failures_tolerated", "How many more voters the cluster can lose. Below 0 without a quorum.", float64(f.FailuresTolerated))
	s.gauge("capability_level", "The cluster's capability level.", float64(f.Level))
	s.gauge("capability_level_supported", "The highest capability level that this node supports.", float64(f.SupportedLevel))
	s.counter("fences_total", "Members that this node, as leader, fenced and failed over.", f.Fences)
	s.counter("fenced_total", "Times that this node found itself fenced.", f.Fenced)
}

func (s scrape) store(f Figures) {
	s.gauge("disk_free_bytes", "Free space on the data directory's disk.", float64(f.FreeDisk))
	s.gauge("disk_low", "1 while new work is refused for want of disk space.", truth(f.LowOnDisk))
	s.gauge("damaged", "1 from when the node finds damage on its disk until it has been rebuilt.", truth(f.Damaged))
	s.counter("scrubs_total", "Passes over the node's files that found no damage.", f.Scrubs)
	s.counter("state_comparisons_total", "Times that the state was compared with a majority's.", f.HashComparisons)
	s.counter("state_mismatches_total", "Times that the state differed, or no majority agreed.", f.HashMismatches)
	s.gauge("store_bytes", "The size of the node's database, without Raft's log.", float64(f.Store.DiskBytes))
	s.counter("store_snapshots_total", "Snapshots taken or received.", f.Store.Snapshots)
	s.counter("store_restores_total", "Times that the store was replaced by a snapshot.", f.Store.Restores)
}

func (s scrape) gauge(name, help string, value float64) {
	s <- prometheus.MustNewConstMetric(describe(name, help), prometheus.GaugeValue, value)
}

func (s scrape) counter(name, help string, value uint64) {
	s <- prometheus.MustNewConstMetric(describe(name, help), prometheus.CounterValue, float64(value))
}

func (s scrape) labelled(name, help string, kind prometheus.ValueType, label string, values map[string]float64) {
	desc := describe(name, help, label)
	for key, value := range values {
		s <- prometheus.MustNewConstMetric(desc, kind, value, key)
	}
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(prefix+name, help, labels, nil)
}

func truth(is bool) float64 {
	if is {
		return 1
	}
	return 0
}
