package protocol

// Node is a member of the cluster. Status is alive, suspect, dead or draining,
// and Role is leader, voter or nonvoter.
type Node struct {
	Name         string `json:"name" doc:"The node's name."`
	Agents       int    `json:"agents" doc:"How many conversations are awake there."`
	Status       string `json:"status" enum:"alive,suspect,dead,draining" doc:"Its health."`
	Role         string `json:"role" enum:"leader,voter,nonvoter" doc:"Its part in Raft."`
	HTTP         string `json:"http" doc:"Its HTTP address."`
	RPC          string `json:"rpc" doc:"Its address for other nodes."`
	Version      string `json:"version" doc:"Its release."`
	AppliedIndex uint64 `json:"applied_index" doc:"The last log entry that it has applied."`
	Lag          uint64 `json:"lag" doc:"How many entries it is behind."`

	FreeDisk       uint64   `json:"free_disk" doc:"The bytes free in its data directory's file system, when it was last heard from."`
	LowOnDisk      bool     `json:"low_on_disk" doc:"Whether it has so little free that it refuses new work."`
	Damaged        bool     `json:"damaged,omitempty" doc:"Whether it has found damage on its disk, and is not yet rebuilt."`
	CommandVersion int      `json:"command_version" doc:"The same as level, under its earlier name."`
	Level          int      `json:"level" doc:"The highest capability level that it supports."`
	KeyIDs         []string `json:"key_ids" doc:"The IDs of the keys in its WARDRIK_KEY. The first seals."`
}

// Nodes is the cluster, with its conversations counted by status.
type Nodes struct {
	Nodes             []Node `json:"nodes" doc:"Every member."`
	Running           int    `json:"running" doc:"Conversations in a turn."`
	Idle              int    `json:"idle" doc:"Conversations that are awake with nothing to do."`
	Parked            int    `json:"parked" doc:"Conversations that wait on a person."`
	Asleep            int    `json:"asleep" doc:"Conversations that are only on disk."`
	Leader            string `json:"leader" doc:"The leader's name."`
	FailuresTolerated int    `json:"failures_tolerated" doc:"How many more voters can be lost."`
	SealedByOlderKey  int    `json:"sealed_by_older_key" doc:"How many secrets and sign-ins the leader's first key has yet to seal. An old key may go when this is 0 and every node has the same first key."`

	Level      int      `json:"level" doc:"The cluster's capability level, which decides the features that it offers."`
	HeldBackBy []string `json:"held_back_by,omitempty" doc:"The nodes to upgrade or remove before the level can rise to the highest that a member supports."`

	Quarantined int          `json:"quarantined,omitempty" doc:"How many conversations are set aside."`
	Quarantines []Quarantine `json:"quarantines,omitempty" doc:"Up to 20 of them that the caller may read."`

	MissingTools []MissingTools `json:"missing_tools,omitempty" doc:"Agents whose turns lately lacked tools that are still not on offer."`

	ChannelProblems []string `json:"channel_problems,omitempty" doc:"What is wrong with each channel, after its name."`

	Unattributed []AgentID `json:"unattributed,omitempty" doc:"Up to 100 agents whose triggers use a person's sign-ins, and whose definitions record no author."`

	Problems []string `json:"problems,omitempty" doc:"What needs someone to act, in the words of wardrikd status."`
	Notes    []string `json:"notes,omitempty" doc:"What is worth knowing, and needs no act."`
}

// Readiness is one node's own view of itself. Reason says why it is not ready.
type Readiness struct {
	Ready        bool   `json:"ready" doc:"Whether it is caught up, in touch with a quorum and not draining."`
	Reason       string `json:"reason,omitempty" doc:"Why it is not ready."`
	Damage       string `json:"damage,omitempty" doc:"What is damaged on its disk, until it has been rebuilt."`
	Name         string `json:"name" doc:"The node's name."`
	Role         string `json:"role" doc:"Its part in Raft."`
	Leader       string `json:"leader" doc:"The last leader that it knew."`
	AppliedIndex uint64 `json:"applied_index" doc:"The last log entry that it has applied."`
	Peers        int    `json:"peers" doc:"How many other nodes are in touch."`
}
