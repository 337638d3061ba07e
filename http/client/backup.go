package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

const backupPath = "/v1/deployment/backup"

// Backup writes the cluster's whole state to w, as of one moment and sealed with the cluster's key. After an error,
// what w has is not a backup. An error of w's own is returned as it is.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	return c.download(ctx, route(http.MethodGet, backupPath), "application/octet-stream", w)
}

// download copies a response of any length to w.
func (c *Client) download(ctx context.Context, r *request, mediaType string, w io.Writer) error {
	return c.failover(ctx, func(node string) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stalled := time.AfterFunc(answerTime, cancel)
		defer stalled.Stop()
		response, err := c.send(ctx, node, r)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.Header.Get("Content-Type") != mediaType {
			return notWardrik(node, response)
		}
		stalled.Stop()
		_, err = io.Copy(w, download{node: node, body: response.Body, stalled: stalled})
		return err
	})
}

// download gives up on a node that stops sending. Its failure is no outage, since a part has been handed on.
type download struct {
	node    string
	body    io.Reader
	stalled *time.Timer
}

func (d download) Read(p []byte) (int, error) {
	d.stalled.Reset(answerTime)
	defer d.stalled.Stop()
	n, err := d.body.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = protocol.Errorf(protocol.Unavailable, "%s broke off the backup (%v); take it again", d.node, &outage{err})
	}
	return n, err
}

// Restore replaces the state of a cluster that has no agents with the backup in r, or changes nothing. The backup's
// tokens replace the cluster's, so this Client's may stop working. Only ctx limits how long it takes.
func (c *Client) Restore(ctx context.Context, r io.Reader) error {
	return c.upload(ctx, route(http.MethodPut, backupPath), "application/octet-stream", r,
		"either all of the backup or none of it; if this token still works, restore again",
		func(response *http.Response) bool { return response.StatusCode == http.StatusNoContent })
}
