package client

import (
	"context"
	"mime"
	"net/http"
	"strconv"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
)

// GetFile returns the bytes of one of an agent's own files, with their type and version.
func (c *Client) GetFile(ctx context.Context, agent protocol.AgentID, path string) (protocol.Content, error) {
	return fetch[protocol.Content](ctx, c, onFile(http.MethodGet, agent, path).waiting(handoverTime))
}

// PutFile creates or replaces a file with any bytes. Unless ifVersion is empty, the file must still be at it.
func (c *Client) PutFile(
	ctx context.Context, agent protocol.AgentID, path string, data []byte, ifVersion string,
) (version string, err error) {
	if len(data) > protocol.MaxUploadBytes { // a node may hang up on it, which would pass for an outage
		return "", protocol.Errorf(protocol.InvalidRequest,
			"content: is larger than a file's limit of %d MB", protocol.MaxUploadBytes>>20)
	}
	r := onFile(http.MethodPut, agent, path).sending(data).waiting(handoverTime).ifMatch(ifVersion)
	written, err := fetch[protocol.Content](ctx, c, r)
	return written.Version, err
}

// DeleteFileAt removes a file. Unless ifVersion is empty, the file must still be at it.
func (c *Client) DeleteFileAt(ctx context.Context, agent protocol.AgentID, path, ifVersion string) error {
	return c.do(ctx, onFile(http.MethodDelete, agent, path).ifMatch(ifVersion), nil)
}

// Attachment returns the bytes of a message's part n, counted from 0, or of a tool call's attachment n.
func (c *Client) Attachment(
	ctx context.Context, target protocol.Target, message string, n int,
) (protocol.Content, error) {
	r := onTarget(http.MethodGet, target, "/messages").named("message", message, "/parts/"+strconv.Itoa(n))
	return fetch[protocol.Content](ctx, c, r.waiting(handoverTime))
}

// ifMatch makes a request conditional. A repeat of one that took effect would be refused, so it is sent once.
func (r *request) ifMatch(version string) *request {
	if version == "" {
		return r
	}
	r.header.Set("If-Match", `"`+version+`"`)
	return r.onlyOnce()
}

func contentOf(response *http.Response, data []byte) protocol.Content {
	// A header that cannot be read leaves its field empty.
	mimeType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	_, disposition, _ := mime.ParseMediaType(response.Header.Get("Content-Disposition"))
	version := strings.Trim(strings.TrimPrefix(response.Header.Get("ETag"), "W/"), `"`)
	return protocol.Content{Data: data, MIMEType: mimeType, Name: disposition["filename"], Version: version}
}

// bodyLimit is the most that a node takes in a request with this body.
func bodyLimit(body any) int {
	switch body.(type) {
	case protocol.Ask, protocol.ReplyRequest:
		return protocol.MaxMessageBodyBytes
	}
	return protocol.MaxBodyBytes
}
