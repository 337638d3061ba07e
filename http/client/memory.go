package client

import (
	"context"
	"net/http"
	"strconv"

	"github.com/wardrikd/wardrik/protocol"
)

// SearchMemory returns the passages of an agent's files that match best. A limit of 0 means 5.
func (c *Client) SearchMemory(
	ctx context.Context, id protocol.AgentID, query string, limit int,
) (protocol.Hits, error) {
	r := route(http.MethodGet, "/v1/memory").with("agent", string(id)).with("query", query)
	if limit != 0 {
		r.with("limit", strconv.Itoa(limit))
	}
	return fetch[protocol.Hits](ctx, c, r)
}
