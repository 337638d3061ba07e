package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/wardrikd/wardrik/protocol"
)

// These tests stage what a real node cannot be made to do on cue. Those against real nodes are the server's.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var triage = protocol.Target{Agent: "acme/triage"}

func node(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func deadNode() string {
	server := httptest.NewServer(nil)
	server.Close()
	return server.URL
}

func connect(t *testing.T, urls ...string) *Client {
	c, err := New(Options{URLs: urls, Token: "secret"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func refuse(w http.ResponseWriter, status int, kind protocol.ErrorType) {
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"error":{"type":%q,"message":"refused"}}`, kind)
}

func frames(w http.ResponseWriter, frames ...string) {
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(w, strings.Join(frames, "\n\n"))
}

func frame(cursor, kind, run, data string) string {
	return fmt.Sprintf(
		"id: %s\ndata: {\"type\":\"wardrik.%s\",\"traceparent\":\"00-%s-1-01\",\"data\":%s}",
		cursor,
		kind,
		run,
		data,
	)
}

func TestBadOptionsAreNamed(t *testing.T) {
	for _, opts := range []Options{
		{}, {URLs: []string{"host:4747"}}, {URLs: []string{"http://a,http://me:hunter2@b"}},
		{URLs: []string{"http://a"}, Token: "hunter2\nx"},
	} {
		if _, err := New(
			opts,
		); protocol.TypeOf(err) != protocol.InvalidRequest ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: got %v", opts, err)
		}
	}
}

func TestAMessageKeepsItsIDFromNodeToNode(t *testing.T) {
	ids := make(chan string, 8)
	taking := func(then http.HandlerFunc) string {
		return node(t, func(w http.ResponseWriter, r *http.Request) {
			var ask protocol.Ask
			_ = json.NewDecoder(r.Body).Decode(&ask)
			ids <- ask.ID
			then(w, r)
		})
	}
	c := connect(t, deadNode(),
		taking(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }),
		taking(func(w http.ResponseWriter, _ *http.Request) { refuse(w, 503, protocol.Unavailable) }),
		taking(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "<html>", http.StatusBadGateway) }),
		taking(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"message":{"id":"m","cursor":"c"}}`) }),
	)
	if got, err := c.Ask(t.Context(), triage, protocol.Ask{Content: "hi"}); err != nil || got.Cursor != "c" {
		t.Fatalf("got %+v, %v", got, err)
	}
	first := <-ids
	if first == "" || len(ids) != 3 || <-ids != first || <-ids != first || <-ids != first {
		t.Fatalf("the tries after that with %q had other IDs", first)
	}
	if _, err := c.Ask(
		t.Context(),
		triage,
		protocol.Ask{Content: "hi"},
	); err != nil || len(ids) != 1 ||
		<-ids == first {
		t.Errorf("the next message did not go straight to the good node with a new ID: %v", err)
	}
}

func TestWhatIsUnsafeIsSentOnce(t *testing.T) {
	var sent atomic.Int32
	serving := func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			sent.Add(1)
			panic(http.ErrAbortHandler)
		}
	}
	cutOff := node(t, func(w http.ResponseWriter, _ *http.Request) { refuse(w, 503, protocol.Unavailable) })
	err := connect(t, deadNode(), cutOff, node(t, serving), node(t, serving)).Cancel(t.Context(), triage, false)
	if sent.Load() != 1 || protocol.TypeOf(err) != protocol.Unavailable ||
		!strings.Contains(err.Error(), "may have taken effect") {
		t.Errorf("sent %d times: %v", sent.Load(), err)
	}
}

func TestRefusalsAreFinal(t *testing.T) {
	var tries atomic.Int32
	full := node(t, func(w http.ResponseWriter, _ *http.Request) { tries.Add(1); refuse(w, 429, protocol.RateLimited) })
	if _, err := connect(
		t,
		full,
		full,
	).Ask(t.Context(), triage, protocol.Ask{}); protocol.TypeOf(err) != protocol.RateLimited ||
		tries.Load() != 1 {
		t.Errorf("%d tries: %v", tries.Load(), err)
	}
	if _, err := connect(
		t,
		node(t, http.NotFound),
	).Read(t.Context(), triage); err == nil ||
		!strings.Contains(err.Error(), "not as Wardrik does") {
		t.Errorf("got %v", err)
	}
}

func TestAnUnreachableClusterIsOneSentence(t *testing.T) {
	a, b := deadNode(), deadNode()
	c := connect(t, a+", "+b+"/")
	_, err := c.Nodes(t.Context())
	want := fmt.Sprintf(
		"no Wardrik node could serve the request; tried %s (connection refused), %s (connection refused)",
		a,
		b,
	)
	if protocol.TypeOf(err) != protocol.Unavailable || err.Error() != want {
		t.Errorf("got %v", err)
	}
	c.retryFor = time.Hour
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := c.Nodes(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestFollowResumesAfterTheLastWholeFrame(t *testing.T) {
	c := connect(t, node(t, func(w http.ResponseWriter, r *http.Request) {
		switch after := r.URL.Query().Get("after"); {
		case r.Header.Get("Accept") == "":
			fmt.Fprint(w, `{"cursor":"0"}`)
		case after == "0":
			frames(w, frame("1", "a", "r", "{}"), ": keep-alive", frame("2", "b", "r", "{}")[:20])
		case after == "1":
			frames(w, frame("2", "b", "r", "{}"), `: error {"type":"unavailable","message":"closing"}`, "")
		case after == "2":
			frames(w, frame("3", "c", "r", "{}"), ": end", "")
		default:
			frames(w, `: error {"type":"unauthorized","message":"revoked"}`, "")
		}
	}))
	events, err := c.Follow(t.Context(), triage, protocol.EventQuery{})
	if err != nil {
		t.Fatal(err)
	}
	var got protocol.Cursor
	var event protocol.Event
	for event, err = range events {
		got += event.Cursor
	}
	if got != "123" || protocol.TypeOf(err) != protocol.Unauthorized {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestStreamFindsItsRunAgainInTheLog(t *testing.T) {
	delta := func(text string) string { return `{"message":{"id":"a"},"delta":"` + text + `"}` }
	c := connect(t, node(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Query().Get("after") {
		case "":
			frames(w, frame("1", "message.created", "m", "{}"), "")
		case "1":
			frames(
				w,
				frame("2", "message.delta", "earlier", delta("not ours")),
				frame("3", "run.completed", "earlier", "{}"),
				frame(
					"4",
					"run.started",
					"ours",
					`{"run":{"id":"ours","message_ids":["m1"]}}`,
				),
				frame("5", "message.delta", "ours", delta("Hel")),
				"",
			)
		case "5":
			frames(w, frame("6", "message.delta", "ours", delta("lo")), frame("7", "run.completed", "ours", "{}"), "")
		default:
			t.Error("followed past the run's end")
			refuse(w, 404, protocol.NotFound)
		}
	}))
	var got string
	question := protocol.ReplyRequest{Ask: protocol.Ask{ID: "m1", Content: "hi"}}
	for text, err := range c.Stream(t.Context(), triage, question) {
		if err != nil {
			t.Fatal(err)
		}
		got += text
	}
	if got != "Hello" {
		t.Errorf("got %q", got)
	}
}
