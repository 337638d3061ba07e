package owner

import (
	"context"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/telemetry/traffic"
)

// maxResidents is the most agents that a node names in one answer.
const maxResidents = 5000

var (
	recent    = method[struct{}, []traffic.Slot]{"traffic/1", (*tenure).recent}
	residents = method[struct{}, Residents]{"residents/1", (*tenure).residents}
)

// Traffic asks a member for its recent work.
func (h *Host) Traffic(ctx context.Context, of cluster.Member) ([]traffic.Slot, error) {
	return recent.call(ctx, h, of, struct{}{})
}

func (t *tenure) recent(context.Context, struct{}) ([]traffic.Slot, error) {
	return t.traffic.Slots(), nil
}

// Residents is the agents that have a conversation awake on a node. With too many, Listed is false.
type Residents struct {
	Listed bool               `json:"listed"`
	Agents []protocol.AgentID `json:"agents"`
}

// Residents asks a member for its own.
func (h *Host) Residents(ctx context.Context, of cluster.Member) (Residents, error) {
	return residents.call(ctx, h, of, struct{}{})
}

func (t *tenure) residents(context.Context, struct{}) (found Residents, _ error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if found.Listed = len(t.awake) <= maxResidents; found.Listed {
		for id := range t.awake {
			found.Agents = append(found.Agents, id.Agent.ID)
		}
	}
	return found, nil
}
