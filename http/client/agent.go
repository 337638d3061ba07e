package client

import (
	"context"
	"net/http"

	"github.com/wardrikd/wardrik/protocol"
)

// Define creates an agent or replaces its whole definition.
func (c *Client) Define(ctx context.Context, agent protocol.AgentID, definition protocol.Definition) (protocol.Snapshot, error) {
	return fetch[protocol.Snapshot](ctx, c, onAgent(http.MethodPut, agent, "").sending(definition))
}

// Read says what a conversation is doing and waiting for.
func (c *Client) Read(ctx context.Context, target protocol.Target) (protocol.Snapshot, error) {
	return fetch[protocol.Snapshot](ctx, c, onTarget(http.MethodGet, target, ""))
}

// Forget removes an agent and everything that it has.
func (c *Client) Forget(ctx context.Context, agent protocol.AgentID) error {
	return c.do(ctx, onAgent(http.MethodDelete, agent, "").onlyOnce(), nil)
}

// Definition returns an agent's definition as stored.
func (c *Client) Definition(ctx context.Context, agent protocol.AgentID) (protocol.DefinitionView, error) {
	return fetch[protocol.DefinitionView](ctx, c, onAgent(http.MethodGet, agent, "/definition"))
}

// Resolved returns what an agent gets from its definition and Settings together.
func (c *Client) Resolved(ctx context.Context, agent protocol.AgentID) (protocol.Resolved, error) {
	return fetch[protocol.Resolved](ctx, c, onAgent(http.MethodGet, agent, "/resolved"))
}

// Runtime returns what an agent uses on its node. It is NotFound while the agent sleeps.
func (c *Client) Runtime(ctx context.Context, agent protocol.AgentID) (protocol.Runtime, error) {
	return fetch[protocol.Runtime](ctx, c, onAgent(http.MethodGet, agent, "/runtime"))
}

// Cancel ends the running or parked turn and, with dropQueue, the messages behind it.
func (c *Client) Cancel(ctx context.Context, target protocol.Target, dropQueue bool) error {
	r := onTarget(http.MethodPost, target, "/cancel").onlyOnce()
	if dropQueue {
		r.with("queue", "drop")
	}
	return c.do(ctx, r, nil)
}

// Clear empties a conversation's history. It is a Conflict while a turn runs or is parked.
func (c *Client) Clear(ctx context.Context, target protocol.Target) (protocol.Snapshot, error) {
	return fetch[protocol.Snapshot](ctx, c, onTarget(http.MethodDelete, target, "/conversation").onlyOnce())
}

// Events returns a page of a conversation's stored events.
func (c *Client) Events(ctx context.Context, target protocol.Target, query protocol.EventQuery) (protocol.Events, error) {
	return fetch[protocol.Events](ctx, c, onTarget(http.MethodGet, target, "/events").filtering(query))
}

// Timeline returns a page of a conversation as people read it.
func (c *Client) Timeline(ctx context.Context, target protocol.Target, page protocol.PageBack) (protocol.Timeline, error) {
	return fetch[protocol.Timeline](ctx, c, onTarget(http.MethodGet, target, "/timeline").paged("before", page.Before, page.Limit))
}

// Runs returns a page of a conversation's runs, with totals over all of them.
func (c *Client) Runs(ctx context.Context, target protocol.Target, page protocol.PageBack) (protocol.Runs, error) {
	return fetch[protocol.Runs](ctx, c, onTarget(http.MethodGet, target, "/runs").paged("before", page.Before, page.Limit))
}

// Decide applies all of the decisions, or none.
func (c *Client) Decide(ctx context.Context, target protocol.Target, decisions []protocol.Decision) ([]protocol.Decision, error) {
	return c.decide(ctx, onTarget(http.MethodPost, target, "/decisions").sending(map[string]any{"decisions": decisions}))
}

// Approve lets the call of an interrupt run. The model gets the note with its result.
func (c *Client) Approve(ctx context.Context, target protocol.Target, id, note string) ([]protocol.Decision, error) {
	return c.decide(ctx, onInterrupt(http.MethodPost, target, id, "/approve").sending(map[string]string{"note": note}))
}

// Deny rejects an interrupt. The model gets the reason in place of a result.
func (c *Client) Deny(ctx context.Context, target protocol.Target, id, reason string) ([]protocol.Decision, error) {
	return c.decide(ctx, onInterrupt(http.MethodPost, target, id, "/deny").sending(map[string]string{"reason": reason}))
}

func (c *Client) decide(ctx context.Context, r *request) ([]protocol.Decision, error) {
	out, err := fetch[struct{ Decisions []protocol.Decision }](ctx, c, r)
	return out.Decisions, err
}

func onInterrupt(method string, target protocol.Target, id, suffix string) *request {
	return onTarget(method, target, "/interrupts").named("interrupt", id, suffix)
}

// Authorization returns the link at which to sign in for a waiting call.
func (c *Client) Authorization(ctx context.Context, target protocol.Target, interrupt string) (protocol.Authorization, error) {
	return fetch[protocol.Authorization](ctx, c, onInterrupt(http.MethodGet, target, interrupt, "/authorization"))
}

// Calls lists a conversation's tool calls in flight. It is NotFound while the agent sleeps.
func (c *Client) Calls(ctx context.Context, target protocol.Target) ([]protocol.RunningCall, error) {
	out, err := fetch[struct{ Calls []protocol.RunningCall }](ctx, c, onTarget(http.MethodGet, target, "/calls"))
	return out.Calls, err
}

// Kill ends one tool call with an error result. The run goes on.
func (c *Client) Kill(ctx context.Context, target protocol.Target, call string) error {
	return c.do(ctx, onTarget(http.MethodDelete, target, "/calls").named("call", call, "").onlyOnce(), nil)
}

// Spawn wakes an agent.
func (c *Client) Spawn(ctx context.Context, agent protocol.AgentID) (protocol.Summary, error) {
	return c.place(ctx, onAgent(http.MethodPost, agent, "/spawn"))
}

// Stop cancels a running turn and puts the conversation to sleep: all of the agent's, if target names none.
func (c *Client) Stop(ctx context.Context, target protocol.Target) (protocol.Summary, error) {
	return c.place(ctx, onTarget(http.MethodPost, target, "/stop").onlyOnce())
}

// Move starts the conversation on another node: all of the agent's, if target names none.
func (c *Client) Move(ctx context.Context, target protocol.Target, move protocol.Move) (protocol.Summary, error) {
	return c.place(ctx, onTarget(http.MethodPost, target, "/move").sending(move).waiting(handoverTime))
}

func (c *Client) place(ctx context.Context, r *request) (protocol.Summary, error) {
	out, err := fetch[struct{ Agent protocol.Summary }](ctx, c, r)
	return out.Agent, err
}

// SetTrigger saves a trigger in the agent's definition, in place of any with its name.
func (c *Client) SetTrigger(ctx context.Context, agent protocol.AgentID, trigger protocol.Trigger) (protocol.Trigger, error) {
	return fetch[protocol.Trigger](ctx, c, onAgent(http.MethodPut, agent, "/triggers").named("name", trigger.Name, "").sending(trigger))
}

// RemoveTrigger takes a trigger out of the agent's definition, and returns it.
func (c *Client) RemoveTrigger(ctx context.Context, agent protocol.AgentID, name string) (protocol.Trigger, error) {
	return fetch[protocol.Trigger](ctx, c, onAgent(http.MethodDelete, agent, "/triggers").named("name", name, "").onlyOnce())
}
