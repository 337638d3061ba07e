package client

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

const (
	archiveType = "application/x-tar"
	// replayTime outlasts the server's own bound on a replay.
	replayTime = 11 * time.Minute
)

// Export writes an agent's archive to w. After an error, what w has is not an archive. An error of w's own is returned
// as it is.
func (c *Client) Export(ctx context.Context, agent protocol.AgentID, w io.Writer) error {
	r := onAgent(http.MethodGet, agent, "/export")
	if r.invalid != nil {
		return r.invalid
	}
	return c.download(ctx, r, archiveType, w)
}

// Import makes an agent from the archive in r, without its triggers, or changes nothing. If the archive holds several
// agents, which names the one to take. Only ctx limits how long it takes.
func (c *Client) Import(
	ctx context.Context, agent, which protocol.AgentID, r io.Reader,
) (snapshot protocol.Snapshot, err error) {
	put := onAgent(http.MethodPut, agent, "/export").with("from", string(which))
	if put.invalid != nil {
		return snapshot, put.invalid
	}
	err = c.upload(ctx, put, archiveType, r, "either the whole agent or none of it; look before you import again",
		func(response *http.Response) bool { return json.NewDecoder(response.Body).Decode(&snapshot) == nil })
	return snapshot, err
}

// upload sends a body that can be read only once. outcome ends the sentence for a node that fails meanwhile, and
// accept reports whether the response is Wardrik's.
func (c *Client) upload(
	ctx context.Context, put *request, mediaType string, body io.Reader, outcome string,
	accept func(*http.Response) bool,
) error {
	return c.failover(ctx, func(node string) error {
		// It gets one try, so a read first finds a node that is up and has a quorum.
		if err := c.exchange(ctx, node, route(http.MethodGet, "/v1/events/head"), nil); isOutage(err) {
			return err
		}
		put.header.Set("Content-Type", mediaType)
		put.header.Set("Expect", "100-continue")
		response, err := c.sendBytes(ctx, node, put, io.NopCloser(body))
		if down, ok := errors.AsType[*outage](err); ok {
			return protocol.Errorf(protocol.Unavailable, "%s failed (%v), and the cluster has %s", node, down, outcome)
		}
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if !accept(response) {
			return notWardrik(node, response)
		}
		return nil
	})
}

// Replay takes a recorded turn again, on a template's version or another model. It calls no tool.
func (c *Client) Replay(
	ctx context.Context, target protocol.Target, run string, options protocol.ReplayOptions,
) (protocol.Replay, error) {
	r := onTarget(http.MethodPost, target, "/runs").named("run", run, "/replay").sending(options)
	return fetch[protocol.Replay](ctx, c, r.onlyOnce().waiting(replayTime))
}

// TemplateRuns lists the newest completed runs of a template's agents, newest first.
func (c *Client) TemplateRuns(ctx context.Context, id protocol.TemplateID, limit int) ([]protocol.RecordedRun, error) {
	found, err := fetch[struct{ Runs []protocol.RecordedRun }](ctx, c,
		onTemplate(http.MethodGet, id, "/runs").paged("after", "", limit))
	return found.Runs, err
}
