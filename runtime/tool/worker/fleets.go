package worker

import "github.com/wardrikd/wardrik/protocol"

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
