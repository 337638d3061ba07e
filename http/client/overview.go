package client

import (
	"context"
	"net/http"

	"github.com/wardrikd/wardrik/protocol"
)

// Caller says whom the token acts as, and what it may do.
func (c *Client) Caller(ctx context.Context) (protocol.Caller, error) {
	return fetch[protocol.Caller](ctx, c, route(http.MethodGet, "/v1/caller"))
}

// Usage returns what an agent has spent, and how that stands against each of its budgets.
func (c *Client) Usage(ctx context.Context, agent protocol.AgentID) (protocol.Spending, error) {
	return fetch[protocol.Spending](ctx, c, onAgent(http.MethodGet, agent, "/usage"))
}

// Workers lists the workers that are connected to any node, and their tools.
func (c *Client) Workers(ctx context.Context) ([]protocol.Fleet, error) {
	out, err := fetch[struct{ Workers []protocol.Fleet }](ctx, c, route(http.MethodGet, "/v1/deployment/workers"))
	return out.Workers, err
}

// Traffic returns the cluster's turns, latency and spend over the last half hour.
func (c *Client) Traffic(ctx context.Context) (protocol.Traffic, error) {
	return fetch[protocol.Traffic](ctx, c, route(http.MethodGet, "/v1/deployment/traffic"))
}
