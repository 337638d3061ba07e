package client

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/wardrikd/wardrik/protocol"
)

// Readiness returns the own view of the node at the first URL, which it gives
// without a token or a quorum. It asks once, and a node that is not ready is no error.
func (c *Client) Readiness(ctx context.Context) (view protocol.Readiness, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.urls[0]+"/readyz", nil)
	if err != nil {
		return view, protocol.Errorf(protocol.InvalidRequest, "%v", err)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return view, protocol.Errorf(protocol.Unavailable, "%v", &outage{err})
	}
	defer response.Body.Close()
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&view) != nil || view.Name == "" {
		return view, protocol.Errorf(
			protocol.Unavailable,
			"it answered %d, but not as Wardrik does",
			response.StatusCode,
		)
	}
	return view, nil
}
