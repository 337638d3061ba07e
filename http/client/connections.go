package client

import (
	"context"
	"net/http"

	"github.com/wardrikd/wardrik/protocol"
)

// Connections says, for each provider, whether the token's principal is signed in there.
func (c *Client) Connections(ctx context.Context) ([]protocol.Connection, error) {
	list, err := fetch[struct{ Connections []protocol.Connection }](ctx, c, route(http.MethodGet, "/v1/connections"))
	return list.Connections, err
}

// Connect gives the link at which to sign in to a provider, unless the principal is signed in.
func (c *Client) Connect(ctx context.Context, provider string) (protocol.Connection, error) {
	return fetch[protocol.Connection](ctx, c, route(http.MethodPost, "/v1/connections").named("provider", provider, ""))
}

// Disconnect forgets the principal's grant from a provider.
func (c *Client) Disconnect(ctx context.Context, provider string) (protocol.Connection, error) {
	return fetch[protocol.Connection](ctx, c, route(http.MethodDelete, "/v1/connections").named("provider", provider, ""))
}
