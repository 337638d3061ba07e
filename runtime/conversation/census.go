package conversation

import (
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/telemetry/traffic"
)

// Census counts the conversations that are awake on a node.
type Census struct {
	Running int `json:"running"`
	Idle    int `json:"idle"`
	Parked  int `json:"parked"`
	// Lacking are the agents whose turns there lately lacked a tool.
	Lacking []protocol.AgentID `json:"lacking,omitempty"`
}

// Census counts the host's conversations.
func (h *Host) Census() (count Census) {
	count.Lacking = h.lacking.agents()
	for _, c := range h.all() {
		switch c.status.Load() {
		case protocol.Running:
			count.Running++
		case protocol.Idle:
			count.Idle++
		case protocol.Parked:
			count.Parked++
		}
	}
	return count
}

// maxResidents is the most agents that a node names in one answer.
const maxResidents = 5000

// Residents is the agents that have a conversation awake on a node. With too many, Listed is false.
type Residents struct {
	Listed bool               `json:"listed"`
	Agents []protocol.AgentID `json:"agents"`
}

// Residents lists the host's agents.
func (h *Host) Residents() Residents {
	h.mu.Lock()
	defer h.mu.Unlock()
	found := Residents{Listed: len(h.awake) <= maxResidents}
	if found.Listed {
		for id := range h.awake {
			found.Agents = append(found.Agents, id.Agent.ID)
		}
	}
	return found
}

// Traffic is the node's recent turns and spend.
func (h *Host) Traffic() []traffic.Slot { return h.traffic.Slots() }
