package protocol

// Node is a member of the cluster. Status is alive, suspect, dead or draining,
// and Role is leader, voter or nonvoter.
type Node struct {
	Name         string `json:"name"`
	Agents       int    `json:"agents"`
	Status       string `json:"status"`
	Role         string `json:"role"`
	HTTP         string `json:"http"`
	RPC          string `json:"rpc"`
	Version      string `json:"version"`
	AppliedIndex uint64 `json:"applied_index"`
	Lag          uint64 `json:"lag"`
}

// Nodes is the cluster, with its conversations counted by status.
type Nodes struct {
	Nodes             []Node `json:"nodes"`
	Running           int    `json:"running"`
	Idle              int    `json:"idle"`
	Parked            int    `json:"parked"`
	Asleep            int    `json:"asleep"`
	Leader            string `json:"leader"`
	FailuresTolerated int    `json:"failures_tolerated"`
}

// Readiness is one node's own view of itself. Reason says why it is not ready.
type Readiness struct {
	Ready        bool   `json:"ready"`
	Reason       string `json:"reason,omitempty"`
	Name         string `json:"name"`
	Role         string `json:"role"`
	Leader       string `json:"leader"`
	AppliedIndex uint64 `json:"applied_index"`
	Peers        int    `json:"peers"`
}
