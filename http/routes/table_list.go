package routes

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"

	"github.com/wardrikd/wardrik/protocol"
)

type head struct {
	Cursor protocol.Cursor `json:"cursor" doc:"The place after the newest event."`
}

func init() { register(listOperations) }

// listOperations are those on many agents at once. Each sees only what the token reaches.
func listOperations() []*Operation {
	return []*Operation{{
		ID: "agents.list", Route: "GET /v1/agents",
		Role: protocol.Reader, Status: http.StatusOK,
		GoDoc:       "Agents returns a page of the conversations that the caller reaches.",
		Summary:     "List agents",
		Description: "Gives a row for each conversation: up to 10,000, unless limit is set.",
		Params: slices.Concat(selectionParams(), pageParams(), []Param{
			{Name: "search", Doc: "Only those whose agent's ID contains this text, in any case.", Example: "triage"},
			{Name: "match", Doc: "Like search, but also in the agent's display name and the conversation's name."},
			{Name: "per_agent", Doc: "The most rows that one agent has on a page.", Example: "3"},
			{Name: "node", Doc: "Only those that are awake on this node.", Example: "b"},
			{Name: "status", Doc: "Only those with this status.",
				Enum: []string{"idle", "running", "parked", "asleep"}},
		}),
		Example: Example{Response: `{"agents": [{` + summaryFields + `}], "next": null}`},
		Handler: Give(func(c *Call) (protocol.Agents, error) {
			perAgent, err := strconv.Atoi(cmp.Or(c.Query.Get("per_agent"), "0"))
			if err != nil {
				return protocol.Agents{}, protocol.Errorf(protocol.InvalidRequest, "per_agent: must be a whole number")
			}
			return c.Scope.Agents(c.Ctx, protocol.AgentQuery{
				Selection: c.selection(), Page: c.page(), Node: c.Query.Get("node"),
				Status: protocol.Status(c.Query.Get("status")),
				Search: c.Query.Get("search"), Match: c.Query.Get("match"), PerAgent: perAgent,
			})
		}),
	}, {
		ID: "agents.cancel", Route: "POST /v1/agents/cancel",
		Role: protocol.Messenger, Status: http.StatusAccepted, Urgency: Vital, Once: true, Slow: true,
		GoDoc:       "CancelAgents cancels the turns of many agents. The selection must not be empty.",
		Summary:     "Cancel many agents' turns",
		Description: "Needs agents or resources.",
		Params:      selectionParams(),
		Example:     Example{Response: `{"cancelled": ["acme/triage"]}`},
		Handler: Give(func(c *Call) (protocol.Cancelled, error) {
			return c.Scope.CancelAgents(c.Ctx, c.selection())
		}),
	}, {
		ID: "agents.forget", Route: "DELETE /v1/agents",
		Role: protocol.Definer, Status: http.StatusOK, Urgency: Vital, Once: true, Slow: true,
		GoDoc:       "ForgetAgents forgets many agents. The selection must not be empty.",
		Summary:     "Delete many agents",
		Description: "Needs agents or resources.",
		Params:      selectionParams(),
		Example: Example{Response: `{"forgotten": ["acme/triage"], "kept": [], "failed": [{"id": "acme/old",
			"why": "there is no such agent"}]}`},
		Handler: Give(func(c *Call) (protocol.Forgotten, error) {
			return c.Scope.ForgetAgents(c.Ctx, c.selection())
		}),
	}, {
		ID: "interrupts.list", Route: "GET /v1/interrupts",
		Role: protocol.Reader, Status: http.StatusOK,
		GoDoc:       "Interrupts lists what waits for people.",
		Summary:     "List what waits for people",
		Description: "Gives the open interrupts of every conversation: up to 10,000, unless limit is set.",
		Params:      slices.Concat(selectionParams(), pageParams()),
		Example: Example{Response: `{"interrupts": [{"agent": {"id": "acme/triage"}, "conversation": "C1",
			"interrupt": ` + exampleInterrupt + `}], "next": null}`},
		Handler: Give(func(c *Call) (protocol.Interrupts, error) {
			return c.Scope.Interrupts(c.Ctx, c.selection(), c.page())
		}),
	}, {
		ID: "events.list", Route: "GET /v1/events",
		Role: protocol.Reader, Status: http.StatusOK,
		GoDoc:   "AllEvents returns a page of many agents' stored events, in the order of their commits.",
		Summary: "Read or follow many agents' events",
		Description: "Gives stored events in the order of their commits, as a page or, with Accept: " +
			"text/event-stream, as a stream. Any cursor works here.",
		Params:  slices.Concat(selectionParams(), followParams()),
		Example: Example{Response: exampleEvents},
		Handler: giveEvents(
			func(c *Call) (protocol.Events, error) { return c.Scope.AllEvents(c.Ctx, c.selection(), c.eventQuery()) },
			func(c *Call) (events, error) { return c.Scope.FollowAll(c.Ctx, c.selection(), c.followQuery()) },
		),
	}, {
		ID: "events.head", Route: "GET /v1/events/head",
		Role: protocol.Reader, Status: http.StatusOK,
		GoDoc:   "Head returns the cursor after the newest event.",
		Summary: "Read where the logs end",
		Description: "Gives a cursor from which only newer events follow. It is the same for every filter, so " +
			"those of /v1/events are taken and change nothing.",
		Params:  append(selectionParams(), typesParam()),
		Example: Example{Response: `{` + atCursor + `}`},
		Handler: Give(func(c *Call) (head, error) {
			cursor, err := c.Scope.Head(c.Ctx)
			return head{cursor}, err
		}),
	}, {
		ID: "workers.connect", Route: "GET /v1/workers",
		Role: protocol.Worker, Status: http.StatusSwitchingProtocols, Urgency: Vital,
		Summary: "Offer tools over a WebSocket",
		Description: "Each text frame is one JSON-RPC message, and Wardrik is the MCP client. The worker serves the " +
			"agents that its token reaches, on every node. Without an upgrade the answer is 426.",
		Handler: Handler{Avoids429: true, Serve: serveWorker},
	}}
}
