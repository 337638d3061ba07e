package client

import (
	"context"
	"net/http"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
)

// Agents returns a page of the conversations that the token reaches.
func (c *Client) Agents(ctx context.Context, query protocol.AgentQuery) (protocol.Agents, error) {
	r := route(http.MethodGet, "/v1/agents").selecting(query.Selection).paged("after", query.After, query.Limit)
	return fetch[protocol.Agents](ctx, c, r.with("node", query.Node).with("status", string(query.Status)).with("search", query.Search))
}

// CancelAgents cancels the turns of the selected agents. The selection must not be empty.
func (c *Client) CancelAgents(ctx context.Context, selection protocol.Selection) (protocol.Cancelled, error) {
	return fetch[protocol.Cancelled](ctx, c, route(http.MethodPost, "/v1/agents/cancel").selecting(selection).waiting(handoverTime).onlyOnce())
}

// ForgetAgents removes the selected agents. The selection must not be empty.
func (c *Client) ForgetAgents(ctx context.Context, selection protocol.Selection) (protocol.Forgotten, error) {
	return fetch[protocol.Forgotten](ctx, c, route(http.MethodDelete, "/v1/agents").selecting(selection).waiting(handoverTime).onlyOnce())
}

// Interrupts returns a page of what waits for people.
func (c *Client) Interrupts(ctx context.Context, selection protocol.Selection, page protocol.Page) (protocol.Interrupts, error) {
	return fetch[protocol.Interrupts](ctx, c, route(http.MethodGet, "/v1/interrupts").selecting(selection).paged("after", page.After, page.Limit))
}

// AllEvents returns a page of many agents' stored events, in the order of their commits.
func (c *Client) AllEvents(ctx context.Context, selection protocol.Selection, query protocol.EventQuery) (protocol.Events, error) {
	return fetch[protocol.Events](ctx, c, route(http.MethodGet, "/v1/events").selecting(selection).filtering(query))
}

// Head returns the place after the newest event.
func (c *Client) Head(ctx context.Context) (protocol.Cursor, error) {
	out, err := fetch[struct{ Cursor protocol.Cursor }](ctx, c, route(http.MethodGet, "/v1/events/head"))
	return out.Cursor, err
}

// CreateToken makes a token no wider and no longer-lived than the caller's.
func (c *Client) CreateToken(ctx context.Context, request protocol.TokenRequest) (protocol.IssuedToken, error) {
	return fetch[protocol.IssuedToken](ctx, c, route(http.MethodPost, "/v1/tokens").sending(request).onlyOnce())
}

// Tokens lists the tokens, without their secrets.
func (c *Client) Tokens(ctx context.Context) ([]protocol.Token, error) {
	out, err := fetch[struct{ Tokens []protocol.Token }](ctx, c, route(http.MethodGet, "/v1/tokens"))
	return out.Tokens, err
}

// RevokeToken ends a token, with its streams and sockets, on every node.
func (c *Client) RevokeToken(ctx context.Context, id string) (protocol.Token, error) {
	return fetch[protocol.Token](ctx, c, route(http.MethodDelete, "/v1/tokens").named("id", id, "").onlyOnce())
}

// PutSecret sets a secret of an org, a person or, if owner is empty, the deployment.
func (c *Client) PutSecret(ctx context.Context, owner, name, value string) error {
	return c.do(ctx, onSecret(http.MethodPut, owner, name).sending(map[string]string{"value": value}), nil)
}

// DeleteSecret removes a secret.
func (c *Client) DeleteSecret(ctx context.Context, owner, name string) error {
	return c.do(ctx, onSecret(http.MethodDelete, owner, name).onlyOnce(), nil)
}

func onSecret(method, owner, name string) *request {
	return route(method, "/v1/secrets").named("name", name, "").with("owner", owner)
}

// Secrets lists the names of an owner's secrets.
func (c *Client) Secrets(ctx context.Context, owner string) ([]protocol.Named, error) {
	out, err := fetch[struct{ Secrets []protocol.Named }](ctx, c, route(http.MethodGet, "/v1/secrets").with("owner", owner))
	return out.Secrets, err
}

// Settings returns the cluster's configuration, and its version for PutSettings.
func (c *Client) Settings(ctx context.Context) (settings protocol.Settings, version string, err error) {
	version, err = c.versioned(ctx, route(http.MethodGet, "/v1/deployment/settings"), &settings)
	return settings, version, err
}

// PutSettings replaces the configuration and returns its new version. Unless
// ifVersion is empty, it is a Conflict if that is no longer the one in force.
func (c *Client) PutSettings(ctx context.Context, settings protocol.Settings, ifVersion string) (version string, err error) {
	r := route(http.MethodPut, "/v1/deployment/settings").sending(settings)
	if ifVersion != "" {
		r.flaw = protocol.ValidateName("version", ifVersion)
		r.onlyOnce().header.Set("If-Match", `"`+ifVersion+`"`)
	}
	return c.versioned(ctx, r, nil)
}

func (c *Client) versioned(ctx context.Context, r *request, out any) (string, error) {
	r.etag = new(string)
	err := c.do(ctx, r, out)
	return strings.Trim(strings.TrimPrefix(*r.etag, "W/"), `"`), err
}

// Nodes describes the cluster's members.
func (c *Client) Nodes(ctx context.Context) (protocol.Nodes, error) {
	return fetch[protocol.Nodes](ctx, c, route(http.MethodGet, "/v1/deployment/nodes"))
}

// Audit returns a page of the log of who changed what.
func (c *Client) Audit(ctx context.Context, query protocol.EventQuery) (protocol.Events, error) {
	return fetch[protocol.Events](ctx, c, route(http.MethodGet, "/v1/deployment/audit").filtering(query))
}

// Drain has a node hand its agents over and take no more.
func (c *Client) Drain(ctx context.Context, node string) error {
	return c.do(ctx, onNode(http.MethodPost, node, "/drain").waiting(handoverTime), nil)
}

// Undrain lets a node take agents again.
func (c *Client) Undrain(ctx context.Context, node string) error {
	return c.do(ctx, onNode(http.MethodDelete, node, "/drain"), nil)
}

// RemoveNode ends a node's membership.
func (c *Client) RemoveNode(ctx context.Context, node string) error {
	return c.do(ctx, onNode(http.MethodDelete, node, "").onlyOnce(), nil)
}

func onNode(method, node, suffix string) *request {
	return route(method, "/v1/deployment/nodes").named("node", node, suffix)
}
