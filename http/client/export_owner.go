package client

import (
	"context"
	"io"
	"net/http"
)

// ExportOwner writes a tar archive of all that a person or an org has to w. After an error, what w has is not whole.
// An error of w's own is returned as it is.
func (c *Client) ExportOwner(ctx context.Context, owner string, w io.Writer) error {
	return c.download(ctx, route(http.MethodGet, "/v1/export").with("owner", owner), "application/x-tar", w)
}
