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
}

// Readiness is one node's own view of itself. Reason says why it is not ready.
type Readiness struct {
	Ready        bool   `json:"ready" doc:"Whether it is caught up, in touch with a quorum and not draining."`
	Reason       string `json:"reason,omitempty" doc:"Why it is not ready."`
	Name         string `json:"name" doc:"The node's name."`
	Role         string `json:"role" doc:"Its part in Raft."`
	Leader       string `json:"leader" doc:"The last leader that it knew."`
	AppliedIndex uint64 `json:"applied_index" doc:"The last log entry that it has applied."`
	Peers        int    `json:"peers" doc:"How many other nodes are in touch."`
}
