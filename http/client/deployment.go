package client

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
)

// Agents returns a page of the conversations that the token reaches.
func (c *Client) Agents(ctx context.Context, query protocol.AgentQuery) (protocol.Agents, error) {
	r := route(http.MethodGet, "/v1/agents").selecting(query.Selection).paged("after", query.After, query.Limit)
	if query.PerAgent != 0 {
		r.with("per_agent", strconv.Itoa(query.PerAgent))
	}
	return fetch[protocol.Agents](
		ctx,
		c,
		r.with("node", query.Node).with("status", string(query.Status)).with("search", query.Search).
			with("match", query.Match),
	)
}

// Settings returns the cluster's configuration, and its version for PutSettings.
func (c *Client) Settings(ctx context.Context) (settings protocol.Settings, version string, err error) {
	version, err = c.versioned(ctx, route(http.MethodGet, "/v1/deployment/settings"), &settings)
	return settings, version, err
}

// PutSettings replaces the configuration and returns its new version. Unless
// ifVersion is empty, it is a Conflict if that is no longer the one in force.
func (c *Client) PutSettings(
	ctx context.Context, settings protocol.Settings, ifVersion string,
) (version string, err error) {
	r := route(http.MethodPut, "/v1/deployment/settings").sending(settings)
	if ifVersion != "" {
		r.invalid = protocol.ValidateName("version", ifVersion)
		r.onlyOnce().header.Set("If-Match", `"`+ifVersion+`"`)
	}
	return c.versioned(ctx, r, nil)
}

func (c *Client) versioned(ctx context.Context, r *request, out any) (string, error) {
	r.etag = new(string)
	err := c.do(ctx, r, out)
	return strings.Trim(strings.TrimPrefix(*r.etag, "W/"), `"`), err
}
