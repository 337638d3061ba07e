package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/wardrikd/wardrik/protocol"
)

// ReadFile returns the text of one of an agent's own files.
func (c *Client) ReadFile(ctx context.Context, agent protocol.AgentID, path string) (string, error) {
	text, err := fetch[plainText](ctx, c, onFile(http.MethodGet, agent, path))
	return string(text), err
}

// WriteFile creates or replaces a file.
func (c *Client) WriteFile(ctx context.Context, agent protocol.AgentID, path, text string) error {
	if len(text) > protocol.MaxBodyBytes { // a node may hang up on it, which would pass for an outage
		return protocol.Errorf(
			protocol.InvalidRequest,
			"text: is larger than a file's limit of %d MB",
			protocol.MaxFileBytes>>20,
		)
	}
	return c.do(ctx, onFile(http.MethodPut, agent, path).sending(plainText(text)), nil)
}

// DeleteFile removes a file, if it is there.
func (c *Client) DeleteFile(ctx context.Context, agent protocol.AgentID, path string) error {
	return c.do(ctx, onFile(http.MethodDelete, agent, path), nil)
}

// plainText is a body that is not JSON.
type plainText string

// onFile encodes the path's slashes, so that nothing on the way resolves a ".." in it.
func onFile(method string, agent protocol.AgentID, path string) *request {
	r := onAgent(method, agent, "/files/"+url.PathEscape(path))
	if path == "" || path == "." || path == ".." {
		r.invalid = protocol.Errorf(protocol.InvalidRequest, "path: must name a file, such as notes/today.md")
	}
	return r
}
