package routes

import (
	"net/http"

	"github.com/wardrikd/wardrik/protocol"
)

func init() { register(memoryOperations) }

func memoryOperations() []*Operation {
	return []*Operation{{
		ID: "memory.search", Route: "GET /v1/memory", Role: protocol.Reader, Status: http.StatusOK,
		GoDoc:   "SearchMemory returns the passages of an agent's files that match best. A limit of 0 means 5.",
		Summary: "Search an agent's memory",
		Description: "Searches the common files and the caller's personal ones. " +
			"A definer searches every sender's. The agent must have memory.",
		Params: []Param{
			{Name: "agent", Doc: "The agent's ID.", Example: "acme/triage"},
			{Name: "query", Doc: "Words that the passages may have, or a question.", Example: "late parcels"},
			{Name: "limit", Doc: "The most hits to give: 5 by default, and at most 50.", Example: 5},
		},
		Example: Example{Response: `{"hits": [{"path": "notes/shipping.md", "line": 12,
			"excerpt": "A parcel that is five days late is sent again.", "score": 4.2}]}`},
		Handler: Give(func(c *Call) (protocol.Hits, error) {
			return c.Scope.SearchMemory(c.Ctx, protocol.AgentID(c.Query.Get("agent")), c.Query.Get("query"), c.limit())
		}),
	}}
}
