package routes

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

func init() { register(agentOperations) }

// agentOperations are those that make an agent, describe it and say where it runs.
func agentOperations() []*Operation {
	return []*Operation{{
		ID: "agent.define", Route: "PUT A",
		Role: protocol.Definer, Status: http.StatusOK,
		GoDoc:   "Define creates an agent or replaces its whole definition, and wakes it.",
		Summary: "Define an agent",
		Description: "Creates the agent or replaces its whole definition, and wakes it. A running turn keeps the " +
			"definition that it began with. An unknown key is not_supported; all other problems come together in one " +
			"invalid_request.",
		Params:  []Param{definitionMatchParam()},
		Example: Example{exampleDefinition, exampleSnapshot},
		Handler: Handle(func(c *Call, definition protocol.Definition) (protocol.Snapshot, error) {
			etag, err := c.ifMatch()
			if err != nil {
				return protocol.Snapshot{}, err
			}
			return c.Scope.DefineIf(c.Ctx, c.Target.Agent, definition, etag)
		}),
	}, {
		ID: "agent.read", Route: "GET A", Conversation: true,
		Role: protocol.Reader, Status: http.StatusOK,
		GoDoc:       "Read says what a conversation is doing and waiting for. It wakes nothing.",
		Summary:     "Read an agent's status",
		Description: "Says what the conversation is doing and waiting for. It wakes nothing and creates nothing.",
		Example:     Example{Response: exampleSnapshot},
		Handler:     Give(func(c *Call) (protocol.Snapshot, error) { return c.Scope.Read(c.Ctx, c.Target) }),
	}, {
		ID: "agent.forget", Route: "DELETE A",
		Role: protocol.Definer, Status: http.StatusNoContent, Urgency: Vital, Once: true,
		GoDoc:       "Forget removes everything that an agent has, logs included, and ends its streams.",
		Summary:     "Delete an agent",
		Description: "Removes everything that the agent has, logs included, and ends its streams.",
		Handler:     Act(func(c *Call) error { return c.Scope.Forget(c.Ctx, c.Target.Agent) }),
	}, {
		ID: "agent.definition", Route: "GET A/definition",
		Role: protocol.Reader, Status: http.StatusOK, Versioned: true,
		GoDoc: "Definition returns an agent's definition as stored, with the tool patterns that match " +
			"nothing now.",
		Summary:     "Read an agent's definition",
		Description: "Gives the definition as stored, with the tool patterns that match nothing now.",
		Example:     Example{Response: `{"definition": ` + exampleDefinition + `, "missing": ["workers/*"]}`},
		Handler: Give(func(c *Call) (protocol.DefinitionView, error) {
			view, err := c.Scope.Definition(c.Ctx, c.Target.Agent)
			if err == nil {
				c.setETag(view.ETag)
			}
			return view, err
		}),
	}, {
		ID: "agent.resolved", Route: "GET A/resolved",
		Role: protocol.Reader, Status: http.StatusOK,
		GoDoc:   "Resolved returns what an agent gets from its definition and from Settings together.",
		Summary: "Read what an agent gets",
		Description: "Gives what follows from the definition and Settings together: policies, servers and their " +
			"tools, and notify targets.",
		Example: Example{Response: `{"agent": "acme/triage", "principal": {"id": "acme"},
			"policy": [{"ask": ["workers/refund"]}], "policies": {},
			"defaults": {}, "servers": [{"name": "workers", "server": "workers", "tools": ["refund"]}],
			"notify": [], "channels": {}, "workspaces": {}}`},
		Handler: Give(func(c *Call) (protocol.Resolved, error) { return c.Scope.Resolved(c.Ctx, c.Target.Agent) }),
	}, {
		ID: "agent.runtime", Route: "GET A/runtime",
		Role: protocol.Reader, Status: http.StatusOK,
		GoDoc:       "Runtime returns what an agent uses on its node. It is NotFound while the agent sleeps.",
		Summary:     "Read an agent's use of its node",
		Description: "Gives its memory and work. It is not_found while the agent sleeps.",
		Example: Example{Response: `{"agent": "acme/triage", "node": "b", "memory_bytes": 18432, "processes": 1,
			"message_queue": 0, "reductions": 57}`},
		Handler: Give(func(c *Call) (protocol.Runtime, error) { return c.Scope.Runtime(c.Ctx, c.Target.Agent) }),
	}, {
		ID: "agent.spawn", Route: "POST A/spawn",
		Role: protocol.Definer, Status: http.StatusOK,
		GoDoc:       "Spawn wakes an agent.",
		Summary:     "Wake an agent",
		Description: "Starts the agent on a node, if it sleeps. A message does that too.",
		Example:     Example{Response: exampleSummary},
		Handler: Give(func(c *Call) (summaryResponse, error) {
			return summarized(c.Scope.Spawn(c.Ctx, c.Target.Agent))
		}),
	}, {
		ID: "agent.stop", Route: "POST A/stop", Conversation: true,
		Role: protocol.Definer, Status: http.StatusOK, Urgency: Vital, Once: true,
		GoDoc: "Stop cancels a running turn and puts the conversation to sleep, or all of them if target names " +
			"none. A parked turn and the queue are kept.",
		Summary: "Put an agent to sleep",
		Description: "Cancels a running turn; a parked turn and the queue are kept. Without a conversation it stops " +
			"all of them.",
		Example: Example{Response: exampleSummary},
		Handler: Give(func(c *Call) (summaryResponse, error) { return summarized(c.Scope.Stop(c.Ctx, c.Target)) }),
	}, {
		ID: "agent.move", Route: "POST A/move", Conversation: true,
		Role: Deployment, Status: http.StatusOK, Urgency: Vital, Slow: true,
		GoDoc: "Move starts a conversation on another node, or all of them if target names none. A turn in " +
			"progress is cancelled unless the move is live.",
		Summary: "Move an agent to another node",
		Description: "Starts it there with its history and queue. A turn in progress is cancelled and its approvals " +
			"are dropped, unless the move is live. Without a conversation it moves all of them. A dead or draining " +
			"node is a conflict.",
		Example: Example{`{"node": "b", "live": true}`, exampleSummary},
		Handler: Handle(func(c *Call, move protocol.Move) (summaryResponse, error) {
			return summarized(c.Scope.Move(c.Ctx, c.Target, move))
		}),
	}, {
		ID: "agent.trigger_set", Route: "PUT A/triggers/{trigger}",
		Role: protocol.Definer, Status: http.StatusOK,
		GoDoc:   "SetTrigger saves one trigger in an agent's definition, under the trigger's name.",
		Summary: "Create or replace a trigger",
		Description: "Saves one trigger in the definition. Its next run is kept while every and timezone are " +
			"unchanged.",
		Example: Example{exampleTrigger, exampleTrigger},
		Handler: Handle(setTrigger),
	}, {
		ID: "agent.trigger_remove", Route: "DELETE A/triggers/{trigger}",
		Role: protocol.Definer, Status: http.StatusOK, Urgency: Vital, Once: true,
		GoDoc:       "RemoveTrigger takes one trigger out of an agent's definition, and returns it.",
		Summary:     "Remove a trigger",
		Description: "Takes one trigger out of the definition, and gives it back.",
		Example:     Example{Response: exampleTrigger},
		Handler: Give(func(c *Call) (protocol.Trigger, error) {
			return c.Scope.RemoveTrigger(c.Ctx, c.Target.Agent, c.Path("trigger"))
		}),
	}}
}

func setTrigger(c *Call, trigger protocol.Trigger) (protocol.Trigger, error) {
	name := c.Path("trigger")
	if trigger.Name != "" && trigger.Name != name {
		return trigger, protocol.Errorf(protocol.InvalidRequest, "name: differs from the one in the path; leave it out")
	}
	trigger.Name = name
	return c.Scope.SetTrigger(c.Ctx, c.Target.Agent, trigger)
}
