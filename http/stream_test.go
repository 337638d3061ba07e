package httpapi

import (
	"bufio"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

const acceptEvents = "Accept: text/event-stream"

type frames struct {
	t     *testing.T
	lines *bufio.Scanner
}

func (c caller) follow(route string, headers ...string) frames {
	c.t.Helper()
	got := c.open(route, nil, append(headers, acceptEvents)...)
	c.t.Cleanup(func() { got.Body.Close() })
	if got.StatusCode != http.StatusOK || got.Header.Get("X-Accel-Buffering") != "no" {
		c.t.Fatalf("%s: got %d %v", route, got.StatusCode, got.Header)
	}
	return frames{c.t, bufio.NewScanner(got.Body)}
}

// until reads through the first line that has piece, and returns the events so far.
func (f frames) until(piece string) (events []protocol.Event) {
	f.t.Helper()
	var event protocol.Event
	for f.lines.Scan() {
		line := f.lines.Text()
		if cursor, ok := strings.CutPrefix(line, "id: "); ok {
			event = protocol.Event{Cursor: protocol.Cursor(cursor)}
		} else if data, ok := strings.CutPrefix(line, "data: "); ok {
			must.Get(0, json.Unmarshal([]byte(data), &event))(f.t)
			events = append(events, event)
		}
		if strings.Contains(line, piece) {
			return events
		}
	}
	f.t.Fatalf("the stream ended without %q: %v", piece, f.lines.Err())
	return nil
}

func deltas(t testing.TB, events []protocol.Event) (text string) {
	for _, event := range events {
		text += must.Get(event.Decode())(t).Delta
	}
	return text
}

func TestAStreamResumesAfterAnyFrame(t *testing.T) {
	a := start(t, 1)
	const follow, completed = "GET /v1/agents/acme/triage/events", "wardrik.run.completed"
	a.want(200, "PUT /v1/agents/acme/triage", echoAgent)
	live := a.follow(follow)
	asked := decoded[struct{ Message protocol.Accepted }](
		a.want(202, "POST /v1/agents/acme/triage/messages", `{"content":"/slow 20\none two three"}`),
	)
	whole := live.until(completed)
	if !strings.HasSuffix(deltas(t, whole), "one two three") {
		t.Fatalf("the deltas say %q", deltas(t, whole))
	}
	for i, event := range whole[:len(whole)-1] {
		rest := a.follow(follow+"?after="+string(asked.Message.Cursor), "Last-Event-ID: "+string(event.Cursor)).
			until(completed)
		if got := deltas(t, whole[:i+1]) + deltas(t, rest); got != deltas(t, whole) || rest[0].ID == event.ID {
			t.Errorf("resumed after frame %d, the text is %q", i, got)
		}
	}
	all := a.follow("GET /v1/events?types=" + completed + "&after=" + string(asked.Message.Cursor)).until(completed)
	if len(all) != 1 || all[0].ID != whole[len(whole)-1].ID {
		t.Errorf("got %+v", all)
	}
	a.want(400, follow, "", acceptEvents, "Last-Event-ID: nonsense")
}

func TestStreamsSayWhyTheyEnd(t *testing.T) {
	a := start(t, 1)
	a.want(200, "PUT /v1/agents/a", echoAgent)
	if got := a.want(200, "POST /v1/agents/a/reply", `{"content":"hi"}`, acceptEvents).
		has("wardrik.run.completed"); !strings.HasSuffix(
		got.text,
		"}\n\n: end\n\n",
	) {
		t.Errorf("got %s", got.text)
	}
	reader := a.as(protocol.Reader, "*")
	revoked, forgotten := reader.follow("GET /v1/agents/a/events"), a.follow("GET /v1/agents/a/events")
	a.want(200, "DELETE /v1/tokens/"+reader.token[4:16], "")
	revoked.until(`: error {"type":"unauthorized"`)
	a.want(204, "DELETE /v1/agents/a", "")
	forgotten.until(": end")
}

func TestAQuietStreamOutlastsTheTimeoutsOfItsServer(t *testing.T) {
	a := start(t, 1)
	api := New(a.nodes[0].runtime, Options{}).(*server)
	api.host.Timeouts.Silence = 400 * time.Millisecond
	for _, http2 := range []bool{false, true} {
		host := httptest.NewUnstartedServer(api)
		host.EnableHTTP2, host.Config.WriteTimeout = http2, time.Second
		host.StartTLS()
		t.Cleanup(host.Close)
		quiet := caller{t, host.URL, a.token, host.Client()}.follow("GET /v1/events")
		for range 3 {
			quiet.until(": keep-alive")
		}
	}
}

func TestANodeWithoutAQuorumSaysSo(t *testing.T) {
	a := start(t, 3)
	stream := a.serve(Options{}, func(s *server) http.Handler {
		s.host.Timeouts.Silence = 500 * time.Millisecond
		return s
	}).follow("GET /v1/events")
	a.want(200, "GET /readyz", "").has("'ready':true", "'name':'a'")
	a.cluster.CutOff(a.cluster.Nodes[0])
	stream.until(`: error {"type":"unavailable"`)
	a.want(200, "GET /healthz", "")
	for _, route := range []string{"GET /readyz", "GET /v1/agents"} {
		if a.want(503, route, "").header.Get("Retry-After") == "" {
			t.Errorf("%s has no Retry-After", route)
		}
	}
}
