package httpapi

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

// unfinished loses the last comment of a stream, as if its connection broke just then.
type unfinished struct{ http.ResponseWriter }

func (w unfinished) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w unfinished) Write(frame []byte) (int, error) {
	if bytes.HasPrefix(frame, []byte(": end")) {
		return len(frame), nil
	}
	return w.ResponseWriter.Write(frame)
}

func TestAReplysStreamThatBreaksAsItsRunParksStillEnds(t *testing.T) {
	a := start(t, 1)
	a.want(200, "PUT /v1/agents/acme/triage",
		`{"model": "test:echo", "tools": ["self/*"], "policy": {"ask": ["self/self_schedule"]}}`)
	breaking := a.serve(Options{}, func(s *server) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/reply") {
				w = unfinished{w}
			}
			s.ServeHTTP(w, r)
		})
	})
	c := must.Get(client.New(client.Options{URLs: []string{breaking.url}, Token: a.token, HTTPClient: a.http}))(t)
	target, call := protocol.Target{Agent: "acme/triage"}, `/call self_schedule {"prompt": "x", "every": "1d"}`
	stream := must.Get(c.ReplyEvents(a.cluster.Context(), target, say(call)))(t)
	names := runtimetest.Names(must.Get(runtimetest.Drain(stream))(t))
	equal(t, "the times that it parked in "+names, strings.Count(names, "run.interrupted"), 1)

	// A message that is queued behind that run has no such event of its own.
	stream = must.Get(c.ReplyEvents(a.cluster.Context(), target, say("and then?")))(t)
	equal(t, "a queued message's events", runtimetest.Names(must.Get(runtimetest.Drain(stream))(t)), "message.created")

	a.want(404, "GET /v1/agents/acme/triage/events", "", acceptEvents, "Wardrik-Message: unknown")
}
