package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
)

// The Go client retries and reconnects, which would hide what these helpers are there to see.

type response struct {
	status int
	header http.Header
	body   string
}

func (c *cluster) request(ctx context.Context, via *node, method, path, body string) *http.Request {
	req, err := http.NewRequestWithContext(ctx, method, via.URL()+path, strings.NewReader(body))
	if err != nil {
		panic(err)
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	return req
}

// send makes one request, once. The status is 0 if no whole answer came.
func (c *cluster) send(via *node, method, path, body string) response {
	resp, err := http.DefaultClient.Do(c.request(c.ctx, via, method, path, body))
	if err != nil {
		return response{body: err.Error()}
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		return response{body: err.Error()}
	}
	return response{resp.StatusCode, resp.Header, string(text)}
}

func pathOf(agent protocol.Target) string { return "/v1/agents/" + string(agent.Agent) }

// reader is one connection to an event stream. The test fails if it ends early.
type reader struct {
	c     *cluster
	lines *bufio.Scanner
	seen  events
}

func (c *cluster) follow(via *node, agent protocol.Target, after protocol.Cursor) *reader {
	c.t.Helper()
	req := c.request(c.ctx, via, http.MethodGet, pathOf(agent)+"/events?after="+string(after), "")
	req.Header.Set("Accept", "text/event-stream")
	resp, err := http.DefaultClient.Do(req) //nolint:bodyclose // closed with the test
	check(c.t, err)
	c.t.Cleanup(func() { resp.Body.Close() })
	equal(c.t, "the stream's status", resp.StatusCode, http.StatusOK)
	return &reader{c: c, lines: bufio.NewScanner(resp.Body)}
}

// until reads up to the next event of a type, and returns all that it has read so far.
func (r *reader) until(kind protocol.EventType) events {
	r.c.t.Helper()
	var last string
	for r.lines.Scan() {
		data, ok := strings.CutPrefix(r.lines.Text(), "data: ")
		if !ok {
			last += r.lines.Text() + " "
			continue
		}
		var event protocol.Event
		check(r.c.t, json.Unmarshal([]byte(data), &event))
		r.seen, last = append(r.seen, event), data+" "
		if event.Type == kind {
			return r.seen
		}
	}
	r.c.t.Fatalf("the stream ended (%v) before %s, with: %s", r.lines.Err(), kind, last)
	return nil
}
