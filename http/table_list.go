package httpapi

import (
	"net/http"
	"slices"

	"github.com/wardrikd/wardrik/protocol"
)

type head struct {
	Cursor protocol.Cursor `json:"cursor" doc:"The place after the newest event."`
}

// listOperations are those on many agents at once. Each sees only what the token reaches.
func listOperations() []*operation {
	return []*operation{{
		id: "agents.list", route: "GET /v1/agents", role: protocol.Reader, status: http.StatusOK,
		summary:     "List agents",
		description: "Gives a row for each conversation: up to 10,000, unless limit is set.",
		params: slices.Concat(selectionParams(), pageParams(), []param{
			{name: "search", doc: "Only those whose agent's ID contains this text, in any case.", example: "triage"},
			{name: "node", doc: "Only those that are awake on this node.", example: "b"},
			{name: "status", doc: "Only those with this status.", enum: []string{"idle", "running", "parked", "asleep"}},
		}),
		example: example{response: `{"agents": [{` + summaryFields + `}], "next": null}`},
		handler: give(func(c *call) (protocol.Agents, error) {
			return c.scope.Agents(c.ctx, protocol.AgentQuery{
				Selection: c.selection(), Page: c.page(), Node: c.query.Get("node"), Status: protocol.Status(c.query.Get("status")),
				Search: c.query.Get("search"),
			})
		}),
	}, {
		id: "agents.cancel", route: "POST /v1/agents/cancel", role: protocol.Messenger, status: http.StatusAccepted,
		summary:     "Cancel many agents' turns",
		description: "Needs agents or resources.",
		params:      selectionParams(),
		example:     example{response: `{"cancelled": ["acme/triage"]}`},
		handler:     give(func(c *call) (protocol.Cancelled, error) { return c.scope.CancelAgents(c.ctx, c.selection()) }),
	}, {
		id: "agents.forget", route: "DELETE /v1/agents", role: protocol.Definer, status: http.StatusOK,
		summary:     "Delete many agents",
		description: "Needs agents or resources.",
		params:      selectionParams(),
		example:     example{response: `{"forgotten": ["acme/triage"], "kept": [], "failed": [{"id": "acme/old", "why": "there is no such agent"}]}`},
		handler:     give(func(c *call) (protocol.Forgotten, error) { return c.scope.ForgetAgents(c.ctx, c.selection()) }),
	}, {
		id: "interrupts.list", route: "GET /v1/interrupts", role: protocol.Reader, status: http.StatusOK,
		summary:     "List what waits for people",
		description: "Gives the open interrupts of every conversation: up to 10,000, unless limit is set.",
		params:      slices.Concat(selectionParams(), pageParams()),
		example:     example{response: `{"interrupts": [{"agent": {"id": "acme/triage"}, "conversation": "C1", "interrupt": ` + exampleInterrupt + `}], "next": null}`},
		handler:     give(func(c *call) (protocol.Interrupts, error) { return c.scope.Interrupts(c.ctx, c.selection(), c.page()) }),
	}, {
		id: "events.list", route: "GET /v1/events", role: protocol.Reader, status: http.StatusOK,
		summary:     "Read or follow many agents' events",
		description: "Gives stored events in the order of their commits, as a page or, with Accept: text/event-stream, as a stream. Any cursor works here.",
		params:      slices.Concat(selectionParams(), followParams()),
		example:     example{response: exampleEvents},
		handler: giveEvents(
			func(c *call) (protocol.Events, error) { return c.scope.AllEvents(c.ctx, c.selection(), c.eventQuery()) },
			func(c *call) (events, error) { return c.scope.FollowAll(c.ctx, c.selection(), c.followQuery()) },
		),
	}, {
		id: "events.head", route: "GET /v1/events/head", role: protocol.Reader, status: http.StatusOK,
		summary:     "Read where the logs end",
		description: "Gives a cursor from which only newer events follow. It is the same for every filter, so those of /v1/events are taken and change nothing.",
		params:      append(selectionParams(), typesParam()),
		example:     example{response: `{` + atCursor + `}`},
		handler: give(func(c *call) (head, error) {
			cursor, err := c.scope.Head(c.ctx)
			return head{cursor}, err
		}),
	}, {
		id: "workers.connect", route: "GET /v1/workers", role: protocol.Worker, status: http.StatusSwitchingProtocols,
		summary: "Offer tools over a WebSocket",
		description: "Each text frame is one JSON-RPC message, and Wardrik is the MCP client. " +
			"The worker serves the agents that its token reaches, on every node. Without an upgrade the answer is 426.",
		handler: handler{sheds: true, serve: serveWorker},
	}}
}
