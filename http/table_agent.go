package httpapi

import (
	"net/http"

	"github.com/wardrikd/wardrik/protocol"
)

type summaryResponse struct {
	Agent protocol.Summary `json:"agent" doc:"Where the conversation stands now."`
}

func summarized(summary protocol.Summary, err error) (summaryResponse, error) {
	return summaryResponse{summary}, err
}

// agentOperations are those that make an agent, describe it and say where it runs.
func agentOperations() []*operation {
	return []*operation{{
		id: "agent.define", route: "PUT A", role: protocol.Definer, status: http.StatusOK,
		summary: "Define an agent",
		description: "Creates the agent or replaces its whole definition, and wakes it. A running turn keeps the definition that it began with. " +
			"An unknown key is not_supported; all other problems come together in one invalid_request.",
		example: example{exampleDefinition, exampleSnapshot},
		handler: handle(func(c *call, definition protocol.Definition) (protocol.Snapshot, error) {
			return c.scope.Define(c.ctx, c.target.Agent, definition)
		}),
	}, {
		id: "agent.read", route: "GET A", conversation: true, role: protocol.Reader, status: http.StatusOK,
		summary:     "Read an agent's status",
		description: "Says what the conversation is doing and waiting for. It wakes nothing and creates nothing.",
		example:     example{response: exampleSnapshot},
		handler:     give(func(c *call) (protocol.Snapshot, error) { return c.scope.Read(c.ctx, c.target) }),
	}, {
		id: "agent.forget", route: "DELETE A", role: protocol.Definer, status: http.StatusNoContent,
		summary:     "Delete an agent",
		description: "Removes everything that the agent has, logs included, and ends its streams.",
		handler:     act(func(c *call) error { return c.scope.Forget(c.ctx, c.target.Agent) }),
	}, {
		id: "agent.definition", route: "GET A/definition", role: protocol.Reader, status: http.StatusOK,
		summary:     "Read an agent's definition",
		description: "Gives the definition as stored, with the tool patterns that match nothing now.",
		example:     example{response: `{"definition": ` + exampleDefinition + `, "missing": ["workers/*"]}`},
		handler:     give(func(c *call) (protocol.DefinitionView, error) { return c.scope.Definition(c.ctx, c.target.Agent) }),
	}, {
		id: "agent.resolved", route: "GET A/resolved", role: protocol.Reader, status: http.StatusOK,
		summary:     "Read what an agent gets",
		description: "Gives what follows from the definition and Settings together: policies, servers and their tools, and notify targets.",
		example: example{response: `{"agent": "acme/triage", "principal": {"id": "acme"}, "policy": [{"ask": ["workers/refund"]}], "policies": {},
			"defaults": {}, "servers": [{"name": "workers", "server": "workers", "tools": ["refund"]}], "notify": [], "channels": {}, "workspaces": {}}`},
		handler: give(func(c *call) (protocol.Resolved, error) { return c.scope.Resolved(c.ctx, c.target.Agent) }),
	}, {
		id: "agent.runtime", route: "GET A/runtime", role: protocol.Reader, status: http.StatusOK,
		summary:     "Read an agent's use of its node",
		description: "Gives its memory and work. It is not_found while the agent sleeps.",
		example:     example{response: `{"agent": "acme/triage", "node": "b", "memory_bytes": 18432, "processes": 1, "message_queue": 0, "reductions": 57}`},
		handler:     give(func(c *call) (protocol.Runtime, error) { return c.scope.Runtime(c.ctx, c.target.Agent) }),
	}, {
		id: "agent.spawn", route: "POST A/spawn", role: protocol.Definer, status: http.StatusOK,
		summary:     "Wake an agent",
		description: "Starts the agent on a node, if it sleeps. A message does that too.",
		example:     example{response: exampleSummary},
		handler:     give(func(c *call) (summaryResponse, error) { return summarized(c.scope.Spawn(c.ctx, c.target.Agent)) }),
	}, {
		id: "agent.stop", route: "POST A/stop", conversation: true, role: protocol.Definer, status: http.StatusOK,
		summary:     "Put an agent to sleep",
		description: "Cancels a running turn; a parked turn and the queue are kept. Without a conversation it stops all of them.",
		example:     example{response: exampleSummary},
		handler:     give(func(c *call) (summaryResponse, error) { return summarized(c.scope.Stop(c.ctx, c.target)) }),
	}, {
		id: "agent.move", route: "POST A/move", conversation: true, role: deployment, status: http.StatusOK,
		summary: "Move an agent to another node",
		description: "Starts it there with its history and queue. A turn in progress is cancelled and its approvals are dropped, unless the move is live. " +
			"Without a conversation it moves all of them. A dead or draining node is a conflict.",
		example: example{`{"node": "b", "live": true}`, exampleSummary},
		handler: handle(func(c *call, move protocol.Move) (summaryResponse, error) {
			return summarized(c.scope.Move(c.ctx, c.target, move))
		}),
	}, {
		id: "agent.trigger_set", route: "PUT A/triggers/{trigger}", role: protocol.Definer, status: http.StatusOK,
		summary:     "Create or replace a trigger",
		description: "Saves one trigger in the definition. Its next run is kept while every and timezone are unchanged.",
		example:     example{exampleTrigger, exampleTrigger},
		handler:     handle(setTrigger),
	}, {
		id: "agent.trigger_remove", route: "DELETE A/triggers/{trigger}", role: protocol.Definer, status: http.StatusOK,
		summary:     "Remove a trigger",
		description: "Takes one trigger out of the definition, and gives it back.",
		example:     example{response: exampleTrigger},
		handler: give(func(c *call) (protocol.Trigger, error) {
			return c.scope.RemoveTrigger(c.ctx, c.target.Agent, c.path("trigger"))
		}),
	}}
}

func setTrigger(c *call, trigger protocol.Trigger) (protocol.Trigger, error) {
	name := c.path("trigger")
	if trigger.Name != "" && trigger.Name != name {
		return trigger, protocol.Errorf(protocol.InvalidRequest, "name: differs from the one in the path; leave it out")
	}
	trigger.Name = name
	return c.scope.SetTrigger(c.ctx, c.target.Agent, trigger)
}
