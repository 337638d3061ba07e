package worker

import (
	"slices"

	"github.com/wardrikd/wardrik/protocol"
)

// Fleets lists the connected workers, as the local replica has them.
func (h *Hub) Fleets() ([]protocol.Fleet, error) {
	c, err := h.offers()
	if err != nil {
		return nil, err
	}
	fleets := []protocol.Fleet{}
	for _, f := range c.fleets {
		fleet := protocol.Fleet{Resources: f.resources, Tools: []protocol.OfferedTool{}}
		for _, s := range f.socketRefs {
			if !h.fenced(s.host.Member) {
				fleet.Nodes = append(fleet.Nodes, s.host.Name)
				s.host.abouts[s.socket].addTo(&fleet)
			}
		}
		for _, spec := range f.list.specs {
			fleet.Tools = append(fleet.Tools, protocol.OfferedTool{
				Name: spec.Name, Description: spec.Description, Schema: spec.Schema,
				ReadOnly: spec.Hints.ReadOnly, Idempotent: spec.Hints.Idempotent, OpenWorld: spec.Hints.Outside,
			})
		}
		if len(fleet.Nodes) > 0 {
			fleets = append(fleets, fleet)
		}
	}
	return fleets, nil
}

func (a about) addTo(fleet *protocol.Fleet) {
	if a.Name != "" && !slices.Contains(fleet.Names, a.Name) {
		fleet.Names = append(fleet.Names, a.Name)
	}
	for _, skipped := range a.Skipped {
		if !slices.Contains(fleet.Skipped, skipped) {
			fleet.Skipped = append(fleet.Skipped, skipped)
		}
	}
}
