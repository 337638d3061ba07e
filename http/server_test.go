package httpapi

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/http/routes"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

func TestEachFormOfIDAndConversation(t *testing.T) {
	a := start(t, 1)
	mounted := a.serve(Options{}, func(s *server) http.Handler { return http.StripPrefix("/my/agents", s) })
	mounted.url, mounted.http = mounted.url+"/my/agents", &http.Client{Transport: a.http.Transport.(*checker).next}
	for id, spellings := range map[string][]string{
		"agt_1":         {"agt_1"},
		"cancel":        {"cancel"},
		"messages":      {"messages"},
		"acme/triage":   {"acme/triage", "acme%2Ftriage", "acme%2ftriage"},
		"acme/messages": {"acme%2Fmessages"},
		"acme/@maria/notes": {
			"acme/@maria/notes", "acme%2F%40maria%2Fnotes", "acme/%40maria%2Fnotes", "acme%2F@maria/notes",
		},
		"acme/@maria/messages": {"acme/@maria/messages"},
		"café/50%2F a+b?":      {"caf%C3%A9/50%252F%20a+b%3F"},
	} {
		for _, spelling := range spellings {
			for _, c := range []caller{a.caller, mounted} {
				path := " /v1/agents/" + spelling
				c.want(200, "PUT"+path, echoAgent).has("'id':'" + id + "'")
				c.want(200, "GET"+path, "").has("'id':'" + id + "'")
				c.want(200, "POST"+path+"/conversations/events%2F1/reply", `{"content":"named"}`).has("'text':'named'")
				c.want(200, "GET"+path+"/timeline?conversation=events/1", "").has("'text':'named'")
				c.want(200, "GET"+path+"/timeline", "").has("'items':[]")
				c.want(200, "DELETE"+path+"/conversations/events%2F1", "").has("'conversation':'events/1'")
				c.want(200, "GET"+path+"/conversations/events%2F1/timeline", "").has("'items':[]")
				c.want(204, "DELETE"+path, "")
			}
		}
	}
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	a := start(t, 1)
	const A = " /v1/agents/acme/triage"
	a.want(200, "PUT"+A, "\uFEFF"+echoAgent, "Content-Type: application/x-www-form-urlencoded")
	for _, c := range []struct {
		status            int
		route, body, want string
	}{
		{404, "GET /nothing", "", "there is no route"},
		{404, "POST" + A + "/mesages", "", "there is no route"},
		{404, "GET /v1/agents/acme/other", "", "acme/other"},
		{405, "GET" + A + "/messages", "", "takes POST, not GET"},
		{405, "POST" + A, "", "not POST"},
		{400, "PUT /v1/agents/a/b/c", echoAgent, "middle segment"},
		{400, "POST /v1/agents/a/b/c/messages", `{"content":"hi"}`, "middle segment"},
		{400, "GET /v1/agents/a//b", "", "has an empty"},
		{400, "GET /v1/agents/acme/@maria", "", "names a person"},
		{400, "GET /v1/agents/a%00", "", "control character"},
		{400, "GET /v1/agents/" + strings.Repeat("a", 256), "", "the limit is 255"},
		{400, "GET" + A + "/conversations//events", "", "conversation: must not be empty"},
		{400, "GET" + A + "/conversations/a/events?conversation=b", "", "different ones"},
		{400, "DELETE" + A + "?conversation=a", "", "is not a parameter"},
		{400, "POST" + A + "/cancel", `{"conversation":"a"}`, "conversation: is not a known key"},
		{400, "POST" + A + "/cancel?queue=all", "", "queue: must be keep or drop"},
		{400, "GET" + A + "/events?limit=0", "", "limit: must be a whole number from 1 to 500"},
		{400, "GET" + A + "/events?limit=1&limit=2", "", "limit: is given 2 times"},
		{400, "GET" + A + "/events?after=%zz", "", "query: "},
		{400, "GET" + A + "/events?after=nonsense", "", "after: "},
		{400, "GET" + A + "/events?types=run.completed", "", "types"},
		{400, "GET /v1/agents?status=busy", "", "status: must be idle or"},
		{400, "DELETE /v1/agents", "", "agents, resources"},
		{400, "POST" + A + "/messages", `{"content":`, "line 1, column 11"},
		{
			400, "POST" + A + "/messages", `{"Content":"hi","id":7}`,
			"Content: is not a known key (the keys are id, content, parts, output); id: must be a string",
		},
		{400, "POST" + A + "/messages", `{"content":"hi","id":""}`, "id: must not be empty"},
		{400, "PUT" + A, `{"tools":"all","timeout":-1}`, "tools: must be an array, not a string; timeout: "},
		{501, "PUT" + A, `{"tools":7,"policy":{"budget":{"eur":1}}}`, "policy.budget.eur: is not a known key"},
		{400, "PUT" + A + "/triggers/a", `{"name":"b"}`, "name: differs"},
		{426, "GET /v1/workers", "", "Upgrade: websocket"},
	} {
		a.want(c.status, c.route, c.body).has(c.want)
	}
	huge := strings.Repeat(" ", protocol.MaxBodyBytes+1)
	unsized := a.open("PUT"+A, io.MultiReader(strings.NewReader(huge)))
	unsized.Body.Close()
	if unsized.StatusCode != http.StatusRequestEntityTooLarge {
		t.Errorf("a huge chunked body got %d", unsized.StatusCode)
	}
	a.want(413, "PUT"+A, huge).has("8 MB")
	a.want(200, "GET"+A+"/definition", "").has("'definition':{'model':'test:echo'}")
	a.want(200, "GET"+A+"/runs", "").has("'runs':[]")
}

func TestHeaders(t *testing.T) {
	a := start(t, 1)
	a.want(200, "HEAD /healthz", "")
	for sent, kept := range map[string]bool{"trace-1.2": true, "<b>": false, strings.Repeat("a", 201): false} {
		if got := a.want(404, "GET /nothing", "", "Request-Id: "+sent).header.Get("Request-Id"); (got == sent) != kept {
			t.Errorf("sent the request ID %q, and got %q", sent, got)
		}
	}
	if got := a.want(405, "POST /readyz", "").header.Get("Allow"); got != "OPTIONS, GET" {
		t.Errorf("Allow is %q", got)
	}

	const ask = "POST /v1/agents/a/messages"
	a.want(200, "PUT /v1/agents/a", echoAgent)
	first := a.want(202, ask, `{"content":"hi"}`, "Idempotency-Key: k").has("'id':'k'")
	a.want(202, ask, `{"id":"k","content":"hi"}`).has(first.text)
	a.want(409, "POST /v1/agents/a/reply", `{"content":"other"}`, "Idempotency-Key: k")
	a.want(400, ask, `{"content":"hi"}`, "Idempotency-Key: "+strings.Repeat("k", 256)).has("Idempotency-Key: ")

	const settings = " /v1/deployment/settings"
	old := a.want(200, "GET"+settings, "").header.Get("ETag")
	fresh := a.want(200, "PUT"+settings, exampleOf("deployment.settings_set"), "If-Match: W/"+old).header.Get("ETag")
	a.want(409, "PUT"+settings, "{}", "If-Match: "+old)
	a.want(400, "PUT"+settings, "{}", `If-Match: ""`)
	if got := a.want(200, "GET"+settings, "").has("local:qwen3").header.Get("ETag"); got != fresh || got == old {
		t.Errorf("the tags were %s, %s and %s", old, fresh, got)
	}
}

func TestAPanicIsA500AndALogLine(t *testing.T) {
	var log strings.Builder
	w := httptest.NewRecorder()
	New(
		nil,
		Options{Logger: slog.New(slog.NewTextHandler(&log, nil))},
	).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/readyz", nil))
	id := w.Header().Get("Request-Id")
	response{t: t, text: w.Body.String()}.has("'type':'internal'", id)
	if w.Code != 500 || strings.Contains(w.Body.String(), "nil pointer") ||
		!strings.Contains(log.String(), "nil pointer") ||
		!strings.Contains(log.String(), id) {
		t.Errorf("got %d %s, and logged %s", w.Code, w.Body, &log)
	}
}

func TestSessionsAndOtherSites(t *testing.T) {
	a := start(t, 1)
	page := a.serve(Options{
		CORSOrigins: []string{"https://app.example.com", "*"},
		Authenticator: func(r *http.Request) (access.Grant, error) {
			if r.Header.Get("Cookie") != "session=maria" {
				return access.Grant{}, errors.New("hunter2")
			}
			return access.Grant{
				Principal: "acme/@maria",
				Roles:     []protocol.Role{protocol.Owner},
				Resources: []string{"acme/@maria/*"},
			}, nil
		},
	}, func(s *server) http.Handler { return s })
	const notes, cookie, ours, theirs = " /v1/agents/acme/@maria/notes", "Cookie: session=maria", "Origin: https://app.example.com", "Origin: https://other.example.com"
	page.want(401, "GET /v1/agents", "").has("'message':'sign in first'")
	page.want(404, "PUT /v1/agents/acme/triage", echoAgent, cookie)
	page.want(403, "PUT"+notes, echoAgent, cookie, theirs)
	page.want(200, "PUT"+notes+"?session=1", echoAgent, cookie, ours)

	upgrade := []string{
		cookie,
		"Connection: Upgrade",
		"Upgrade: websocket",
		"Sec-WebSocket-Version: 13",
		"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==",
	}
	page.want(403, "GET /v1/workers", "", append(upgrade, theirs)...)
	page.want(101, "GET /v1/workers", "", append(upgrade, ours)...)

	for origin, want := range map[string]string{ours: "https://app.example.com true", theirs: "* "} {
		got := page.want(204, "OPTIONS"+notes, "", origin, "Access-Control-Request-Method: PUT").header
		if allowed := got.Get(
			"Access-Control-Allow-Origin",
		) + " " + got.Get(
			"Access-Control-Allow-Credentials",
		); allowed != want {
			t.Errorf("%s: allowed %q", origin, allowed)
		}
	}
	if got := a.want(200, "GET /healthz", "", ours).header.Get("Access-Control-Allow-Origin"); got != "" {
		t.Errorf("CORS is on by default: %q", got)
	}
}

func TestSlowClientsAreLetGo(t *testing.T) {
	a := start(t, 1)
	a.want(200, "PUT /v1/agents/a", echoAgent)
	for range 4 {
		a.want(200, "POST /v1/agents/a/reply", `{"content":"`+strings.Repeat("x", 1<<19)+`"}`)
	}
	returned := make(chan bool)
	hasty := a.serve(Options{}, func(s *server) http.Handler {
		s.host.Timeouts = routes.Timeouts{
			Body:    100 * time.Millisecond,
			Write:   100 * time.Millisecond,
			Silence: time.Minute,
		}
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.ServeHTTP(w, r)
			returned <- true
		})
	})
	start := decoded[protocol.Events](a.want(200, "GET /v1/agents/a/events?limit=1", "")).Next
	for _, head := range []string{
		"PUT /v1/agents/a HTTP/1.1\r\nContent-Length: 100",
		"GET /v1/agents/a/events HTTP/1.1",
		"GET /v1/agents/a/events?after=" + string(start) + " HTTP/1.1\r\n" + acceptEvents,
	} {
		conn := must.Get(net.Dial("tcp", strings.TrimPrefix(hasty.url, "http://")))(t)
		must.Get(0, conn.(*net.TCPConn).SetReadBuffer(4096))(t)
		fmt.Fprintf(conn, "%s\r\nHost: a\r\nAuthorization: Bearer %s\r\n\r\n", head, a.token)
		select {
		case <-returned:
		case <-time.After(clustertest.Patience):
			t.Errorf("%.30s still holds its handler", head)
		}
		conn.Close()
	}
}
