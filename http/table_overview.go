package httpapi

import (
	"net/http"

	"github.com/wardrikd/wardrik/protocol"
)

type workerList struct {
	Workers []protocol.Fleet `json:"workers" doc:"A row for each set of workers that offer the same tools to the same agents."`
}

// overviewOperations are those that show people how things stand.
func overviewOperations() []*operation {
	return []*operation{{
		id: "caller.read", route: "GET /v1/caller", role: anyRole, status: http.StatusOK,
		summary:     "Read who the caller is",
		description: "Gives the caller's principal, roles and resources, so that a page can offer only what they may do.",
		example:     example{response: `{"principal": {"id": "acme/@maria"}, "roles": ["worker"], "resources": ["acme/agent/*"], "token": ` + exampleToken + `}`},
		handler:     give(func(c *call) (protocol.Caller, error) { return c.scope.Caller(c.ctx) }),
	}, {
		id: "agent.usage", route: "GET A/usage", role: protocol.Reader, status: http.StatusOK,
		summary:     "Read an agent's spend against its budgets",
		description: "Counts all of its conversations, tools included.",
		example: example{response: `{"today": {"tokens": 1840, "usd": 0.0031}, "total": {"tokens": 90210, "usd": 0.152}, "budgets": [
			{"usd": 5, "per": "day", "since": "2026-03-02T00:00:00Z", "spent": {"tokens": 1840, "usd": 0.0031}, "grants": 0, "exhausted": false}]}`},
		handler: give(func(c *call) (protocol.Spending, error) { return c.scope.Usage(c.ctx, c.target.Agent) }),
	}, {
		id: "deployment.workers", route: "GET /v1/deployment/workers", role: deployment, status: http.StatusOK,
		summary:     "List the connected workers",
		description: "Gives their tools too. A reader on the resource deployment may call it.",
		example: example{response: `{"workers": [{"nodes": ["a", "b"], "resources": ["acme/*"], "tools": [
			{"name": "workers/refund", "schema": {"type": "object"}, "read_only": false, "idempotent": false, "open_world": false}]}]}`},
		handler: give(func(c *call) (workerList, error) {
			workers, err := c.scope.Workers(c.ctx)
			return workerList{workers}, err
		}),
	}, {
		id: "deployment.traffic", route: "GET /v1/deployment/traffic", role: deployment, status: http.StatusOK,
		summary: "Read the last half hour's turns, latency and spend",
		description: "It comes from the nodes' memory, so a node that stops takes its share along. " +
			"A reader on the resource deployment may call it too.",
		example: example{response: `{"interval": 15, "points": [
			{"at": ` + exampleTime + `, "turns": 12, "failed": 0, "median_ms": 1764, "p95_ms": 4389, "spent": {"tokens": 22080, "usd": 0.0372}}]}`},
		handler: give(func(c *call) (protocol.Traffic, error) { return c.scope.Traffic(c.ctx) }),
	}}
}
