package routes

import (
	"net/http"

	"github.com/wardrikd/wardrik/protocol"
)

type workerList struct {
	Workers []protocol.Fleet `json:"workers" doc:"One for each set of workers with the same tools and agents."`
}

func init() { register(overviewOperations) }

// overviewOperations are those that show people how things stand.
func overviewOperations() []*Operation {
	return []*Operation{{
		ID: "caller.read", Route: "GET /v1/caller",
		Role: AnyRole, Status: http.StatusOK,
		GoDoc:   "Caller says who the caller is, and what it may do.",
		Summary: "Read who the caller is",
		Description: "Gives the caller's principal, roles and resources, so that a page can offer only what they may " +
			"do.",
		Example: Example{Response: `{"principal": {"id": "acme/@maria"}, "roles": ["worker"],
			"resources": ["acme/agent/*"], "token": ` + exampleToken + `}`},
		Handler: Give(func(c *Call) (protocol.Caller, error) { return c.Scope.Caller(c.Ctx) }),
	}, {
		ID: "agent.usage", Route: "GET A/usage",
		Role: protocol.Reader, Status: http.StatusOK,
		GoDoc:       "Usage returns what an agent has spent, and how that stands against each of its budgets.",
		Summary:     "Read an agent's spend against its budgets",
		Description: "Counts all of its conversations, tools included.",
		Example: Example{Response: `{"today": {"tokens": 1840, "usd": 0.0031}, "total": {"tokens": 90210,
			"usd": 0.152}, "budgets": [
			{"usd": 5, "per": "day", "since": "2026-03-02T00:00:00Z", "spent": {"tokens": 1840, "usd": 0.0031},
			"grants": 0, "exhausted": false}]}`},
		Handler: Give(func(c *Call) (protocol.Spending, error) { return c.Scope.Usage(c.Ctx, c.Target.Agent) }),
	}, {
		ID: "deployment.workers", Route: "GET /v1/deployment/workers",
		Role: Deployment, Status: http.StatusOK, Urgency: Vital,
		GoDoc:       "Workers lists the workers that are connected to any node, and their tools.",
		Summary:     "List the connected workers",
		Description: "Gives their tools too. A reader on the resource deployment may call it.",
		Example: Example{Response: `{"workers": [{"nodes": ["a", "b"], "resources": ["acme/*"], "tools": [
			{"name": "workers/refund", "schema": {"type": "object"}, "read_only": false, "idempotent": false,
			"open_world": false}]}]}`},
		Handler: Give(func(c *Call) (workerList, error) {
			workers, err := c.Scope.Workers(c.Ctx)
			return workerList{workers}, err
		}),
	}, {
		ID: "deployment.traffic", Route: "GET /v1/deployment/traffic",
		Role: Deployment, Status: http.StatusOK, Urgency: Vital,
		GoDoc:   "Traffic returns the cluster's turns, latency and spend over the last half hour.",
		Summary: "Read the last half hour's turns, latency and spend",
		Description: "It comes from the nodes' memory, so a node that stops takes its share along. " +
			"A reader on the resource deployment may call it too.",
		Example: Example{Response: `{"interval": 15, "points": [
			{"at": ` + exampleTime + `, "turns": 12, "failed": 0, "median_ms": 1764, "p95_ms": 4389,
			"spent": {"tokens": 22080, "usd": 0.0372}}]}`},
		Handler: Give(func(c *Call) (protocol.Traffic, error) { return c.Scope.Traffic(c.Ctx) }),
	}}
}
