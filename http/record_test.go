package httpapi

import "github.com/wardrikd/wardrik/protocol"

func init() {
	addRules(map[string]rule{
		"agent.export":   {protocol.Reader, "A/export", 200, 0},
		"agent.import":   {protocol.Definer, "A/export", 409, 0},
		"agent.requests": {protocol.Reader, "A/runs/none/requests", 404, 0},
		"templates.runs": {protocol.Reader, "/v1/templates/acme/none/runs", 404, 0},
		// Each of these needs reader too. The request is one that is refused before that matters.
		"agent.fork":   {protocol.Definer, `A/fork {"to": {}}`, 400, 0},
		"agent.replay": {protocol.Definer, `A/runs/none/replay {"version": -1}`, 400, 0},
	})
}
