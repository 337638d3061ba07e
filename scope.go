package wardrik

import (
	"context"
	"slices"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/api"
	"github.com/wardrikd/wardrik/runtime/auth/access"
)

// A Grant is who a caller is and what it may do, as a token would say.
type Grant struct {
	// Principal is recorded as the sender of messages and the maker of decisions, such as acme/@maria.
	Principal string
	Roles     []protocol.Role
	// Resources are patterns over resource names, such as acme/*.
	Resources []string
}

// A Scope is the operations of the HTTP API, in process, for one caller. Each
// has the same checks and reaches agents on any node. A refusal is a
// [*protocol.Error]. A Scope is cheap to make, and safe for concurrent use.
type Scope struct{ ops *api.Scope }

// As returns the operations of a principal that has these roles on these resources.
func (n *Node) As(principal string, roles []protocol.Role, resources []string) *Scope {
	return &Scope{n.runtime.As(access.Grant{Principal: principal, Roles: slices.Clone(roles), Resources: slices.Clone(resources)})}
}

// Define creates an agent or replaces its whole definition, and wakes it.
func (s *Scope) Define(ctx context.Context, agent protocol.AgentID, definition protocol.Definition) (protocol.Snapshot, error) {
	return s.ops.Define(ctx, agent, definition)
}

// Read says what a conversation is doing and waiting for. It wakes nothing.
func (s *Scope) Read(ctx context.Context, target protocol.Target) (protocol.Snapshot, error) {
	return s.ops.Read(ctx, target)
}

// Forget removes everything that an agent has, logs included, and ends its streams.
func (s *Scope) Forget(ctx context.Context, agent protocol.AgentID) error {
	return s.ops.Forget(ctx, agent)
}

// Definition returns an agent's definition as stored, with the tool patterns that match nothing now.
func (s *Scope) Definition(ctx context.Context, agent protocol.AgentID) (protocol.DefinitionView, error) {
	return s.ops.Definition(ctx, agent)
}

// Resolved returns what an agent gets from its definition and from Settings together.
func (s *Scope) Resolved(ctx context.Context, agent protocol.AgentID) (protocol.Resolved, error) {
	return s.ops.Resolved(ctx, agent)
}

// Runtime returns what an agent uses on its node. It is NotFound while the agent sleeps.
func (s *Scope) Runtime(ctx context.Context, agent protocol.AgentID) (protocol.Runtime, error) {
	return s.ops.Runtime(ctx, agent)
}

// Spawn wakes an agent.
func (s *Scope) Spawn(ctx context.Context, agent protocol.AgentID) (protocol.Summary, error) {
	return s.ops.Spawn(ctx, agent)
}

// Stop cancels a running turn and puts the conversation to sleep, or all of them if target names none. A parked
// turn and the queue are kept.
func (s *Scope) Stop(ctx context.Context, target protocol.Target) (protocol.Summary, error) {
	return s.ops.Stop(ctx, target)
}

// Move starts a conversation on another node, or all of them if target names none. A turn in progress is
// cancelled unless the move is live.
func (s *Scope) Move(ctx context.Context, target protocol.Target, move protocol.Move) (protocol.Summary, error) {
	return s.ops.Move(ctx, target, move)
}

// SetTrigger saves one trigger in an agent's definition, under the trigger's name.
func (s *Scope) SetTrigger(ctx context.Context, agent protocol.AgentID, trigger protocol.Trigger) (protocol.Trigger, error) {
	return s.ops.SetTrigger(ctx, agent, trigger)
}

// RemoveTrigger takes one trigger out of an agent's definition, and returns it.
func (s *Scope) RemoveTrigger(ctx context.Context, agent protocol.AgentID, name string) (protocol.Trigger, error) {
	return s.ops.RemoveTrigger(ctx, agent, name)
}

// Agents lists conversations.
func (s *Scope) Agents(ctx context.Context, query protocol.AgentQuery) (protocol.Agents, error) {
	return s.ops.Agents(ctx, query)
}

// CancelAgents cancels the turns of many agents. The selection must not be empty.
func (s *Scope) CancelAgents(ctx context.Context, selection protocol.Selection) (protocol.Cancelled, error) {
	return s.ops.CancelAgents(ctx, selection)
}

// ForgetAgents forgets many agents. The selection must not be empty.
func (s *Scope) ForgetAgents(ctx context.Context, selection protocol.Selection) (protocol.Forgotten, error) {
	return s.ops.ForgetAgents(ctx, selection)
}
