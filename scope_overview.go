package wardrik

import (
	"context"

	"github.com/wardrikd/wardrik/protocol"
)

// Caller says whom the Scope acts as, and what it may do.
func (s *Scope) Caller(ctx context.Context) (protocol.Caller, error) {
	return s.ops.Caller(ctx)
}

// Usage returns what an agent has spent, and how that stands against each of its budgets.
func (s *Scope) Usage(ctx context.Context, agent protocol.AgentID) (protocol.Spending, error) {
	return s.ops.Usage(ctx, agent)
}

// Workers lists the workers that are connected to any node, and their tools.
func (s *Scope) Workers(ctx context.Context) ([]protocol.Fleet, error) {
	return s.ops.Workers(ctx)
}

// Traffic returns the cluster's turns, latency and spend over the last half hour.
func (s *Scope) Traffic(ctx context.Context) (protocol.Traffic, error) {
	return s.ops.Traffic(ctx)
}
