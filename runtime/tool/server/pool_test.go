package server

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	mcpserver "github.com/mark3labs/mcp-go/server"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/tool"
)

const secret = "hunter2-hunter2"

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never saw that %s", what)
		}
	}
}

// testPool fails the test if the secret reaches its log.
func testPool(t *testing.T, adjust func(*limits)) *Pool {
	l := limits{call: time.Minute, list: time.Minute, fresh: time.Hour, failure: time.Hour, idle: time.Hour, servers: 100}
	if adjust != nil {
		adjust(&l)
	}
	var log bytes.Buffer
	p := newPool(Options{AllowCommands: true, Logger: slog.New(slog.NewTextHandler(&log, nil))}, l)
	t.Cleanup(func() {
		if p.Close(); strings.Contains(log.String(), secret) {
			t.Errorf("logged a secret:\n%s", &log)
		}
	})
	return p
}

func call(name, arguments string) tool.Call {
	return tool.Call{ID: "call_1", Name: "s/" + name, Arguments: []byte(arguments), Target: protocol.Target{Agent: "agt_1"}}
}

// remote is an MCP server over HTTP, behind a front that a test can make misbehave.
type remote struct {
	*mcpserver.MCPServer
	config                       protocol.Server
	sessions, ended, runs, lists atomic.Int32
	front                        atomic.Pointer[front]
}

// front reports whether it has answered the request.
type front func(w http.ResponseWriter, r *http.Request, body string) bool

func (s *remote) intercept(f front) { s.front.Store(&f) }

func (s *remote) offer(name string, options ...mcp.ToolOption) {
	s.AddTool(mcp.NewTool(name, options...), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		s.runs.Add(1)
		return mcp.NewToolResultText("done"), nil
	})
}

func newRemote(t *testing.T) *remote {
	s := &remote{MCPServer: mcpserver.NewMCPServer("s", "1", mcpserver.WithToolCapabilities(true))}
	s.offer("refund")
	inner := mcpserver.NewStreamableHTTPServer(s.MCPServer)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if r.Header.Get("Authorization") != "Bearer "+secret {
			http.Error(w, "bad key "+r.Header.Get("Authorization"), http.StatusUnauthorized)
			return
		}
		if f := s.front.Load(); f != nil && (*f)(w, r, string(body)) {
			return
		}
		switch {
		case r.Method == http.MethodDelete:
			s.ended.Add(1)
		case bytes.Contains(body, []byte(`"initialize"`)):
			s.sessions.Add(1)
		case bytes.Contains(body, []byte(`"tools/list"`)):
			s.lists.Add(1)
		}
		inner.ServeHTTP(w, r)
	}))
	t.Cleanup(web.Close)
	s.config = protocol.Server{URL: web.URL + "/mcp?key=" + secret, Headers: map[string]string{"Authorization": "Bearer " + secret}}
	return s
}

func TestSessionsAreSharedByConfiguration(t *testing.T) {
	s, p := newRemote(t), testPool(t, nil)
	if _, ok := p.Known("s", s.config); ok {
		t.Error("knew the tools before listing them")
	}
	var calls sync.WaitGroup
	for range 8 {
		calls.Go(func() {
			if got := p.Call(t.Context(), "s", s.config, call("refund", "{}"), nil); got.Text != "done" || !got.Outside {
				t.Errorf("got %+v", got)
			}
		})
	}
	calls.Wait()
	listed, err := p.Tools(t.Context(), "s", s.config)
	known, ok := p.Known("s", s.config)
	if err != nil || !ok || len(known) != 1 || listed[0].Name != "s/refund" || !listed[0].Hints.Outside {
		t.Fatalf("listed %+v, %v; knows %+v, %v", listed, err, known, ok)
	}
	if s.sessions.Load() != 1 || s.lists.Load() != 1 {
		t.Errorf("%d sessions and %d listings", s.sessions.Load(), s.lists.Load())
	}

	s.config.Trusted = true
	listed, _ = p.Tools(t.Context(), "s", s.config)
	if got := p.Call(t.Context(), "s", s.config, call("refund", "{}"), nil); got.Outside || listed[0].Hints.Outside {
		t.Errorf("a trusted server gave %+v and %+v", listed, got)
	}
	if p.Close(); s.sessions.Load() != 2 || s.ended.Load() != 2 {
		t.Errorf("%d sessions, of which %d ended", s.sessions.Load(), s.ended.Load())
	}
	if got := p.Call(t.Context(), "s", s.config, call("refund", "{}"), nil); got.Fate != tool.NotSent {
		t.Errorf("a closed pool gave %+v", got)
	}
}

func TestUnusedSessionsAreClosed(t *testing.T) {
	for name, adjust := range map[string]func(*limits){
		"in time":  func(l *limits) { l.idle = 20 * time.Millisecond },
		"for room": func(l *limits) { l.servers = 1 },
	} {
		s, p := newRemote(t), testPool(t, adjust)
		for _, server := range []string{"s", "other"} {
			if _, err := p.Tools(t.Context(), server, s.config); err != nil {
				t.Fatal(err)
			}
		}
		eventually(t, "a session was closed "+name, func() bool { return s.ended.Load() > 0 })
	}
}

func TestForgottenSessionIsStartedAgain(t *testing.T) {
	for _, status := range []int{http.StatusNotFound, http.StatusBadRequest} {
		s, p := newRemote(t), testPool(t, nil)
		var forgotten atomic.Value
		s.intercept(func(w http.ResponseWriter, r *http.Request, body string) bool {
			id := r.Header.Get("Mcp-Session-Id")
			if strings.Contains(body, "tools/call") {
				forgotten.CompareAndSwap(nil, id)
			}
			if id == forgotten.Load() {
				http.Error(w, "No valid session ID provided", status)
			}
			return id == forgotten.Load()
		})
		var calls sync.WaitGroup
		for range 8 {
			calls.Go(func() {
				if got := p.Call(t.Context(), "s", s.config, call("refund", "{}"), nil); got.Text != "done" {
					t.Errorf("after %d: %+v", status, got)
				}
			})
		}
		if calls.Wait(); s.runs.Load() != 8 || s.sessions.Load() != 2 {
			t.Errorf("after %d: %d runs in %d sessions", status, s.runs.Load(), s.sessions.Load())
		}
	}
}

func TestFateOfACallOverHTTP(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("followed a redirect elsewhere") }))
	defer elsewhere.Close()
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, secret, code) }
	}
	for name, test := range map[string]struct {
		answer http.HandlerFunc
		want   tool.Fate
	}{
		"401":      {status(http.StatusUnauthorized), tool.NotSent},
		"429":      {status(http.StatusTooManyRequests), tool.NotSent},
		"400":      {status(http.StatusBadRequest), tool.MayHaveRun},
		"502":      {status(http.StatusBadGateway), tool.MayHaveRun},
		"not MCP":  {status(http.StatusOK), tool.MayHaveRun},
		"hangs up": {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, tool.MayHaveRun},
		"307":      {http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP, tool.NotSent},
		"303":      {http.RedirectHandler("/mcp", http.StatusSeeOther).ServeHTTP, tool.MayHaveRun},
		"forgets the session while it answers": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, "retry: 10\nid: 1\ndata:\n\n")
		}, tool.MayHaveRun},
		"quotes the secret": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"jsonrpc":"2.0","id":2,"error":{"code":1,"message":"bad key `+secret+`"}}`)
		}, tool.Answered},
	} {
		t.Run(name, func(t *testing.T) {
			s, p := newRemote(t), testPool(t, nil)
			s.config.Headers["Idempotency-Key"] = "would let net/http send it again"
			var arrived atomic.Int32
			s.intercept(func(w http.ResponseWriter, r *http.Request, body string) bool {
				switch {
				case r.Header.Get("Last-Event-ID") != "":
					http.NotFound(w, r)
				case strings.Contains(body, "tools/call"):
					arrived.Add(1)
					test.answer(w, r)
				default:
					return false
				}
				return true
			})
			got := p.Call(t.Context(), "s", s.config, call("refund", "{}"), nil)
			if got.Fate != test.want || !got.IsError || arrived.Load() != 1 || strings.Contains(got.Text, secret) || got.Unauthorized != (name == "401") {
				t.Errorf("arrived %d times and gave %+v, want %s", arrived.Load(), got, test.want)
			}
		})
	}
}

func TestServerThatAnswersEveryFailureWith400IsNotCalledTwice(t *testing.T) {
	s, p := newRemote(t), testPool(t, nil)
	s.intercept(func(w http.ResponseWriter, _ *http.Request, body string) bool {
		switch {
		case strings.Contains(body, "tools/call"):
			s.runs.Add(1)
			http.Error(w, "refunded, but the mail session timed out", http.StatusBadRequest)
		case strings.Contains(body, `"ping"`):
			http.Error(w, "unknown method", http.StatusBadRequest)
		default:
			return false
		}
		return true
	})
	if got := p.Call(t.Context(), "s", s.config, call("refund", "{}"), nil); got.Fate != tool.MayHaveRun || s.runs.Load() != 1 {
		t.Errorf("ran %d times and gave %+v", s.runs.Load(), got)
	}
}

func TestErrorThatIsCutShowsNoPartOfASecret(t *testing.T) {
	s, p := newRemote(t), testPool(t, nil)
	s.AddTool(mcp.NewTool("leak"), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return mcp.NewToolResultError(strings.Repeat(secret, 20_000)), nil
	})
	if got := p.Call(t.Context(), "s", s.config, call("leak", "{}"), nil); !got.Truncated || strings.Contains(got.Text, "hu") {
		t.Errorf("the error ends in %q", got.Text[max(0, len(got.Text)-120):])
	}
}

func TestCallToAServerThatHasGoneIsNotSent(t *testing.T) {
	web := httptest.NewServer(mcpserver.NewStreamableHTTPServer(newRemote(t).MCPServer))
	config, p := protocol.Server{URL: web.URL + "?key=" + secret}, testPool(t, nil)
	web.Config.SetKeepAlivesEnabled(false)
	if _, err := p.Tools(t.Context(), "s", config); err != nil {
		t.Fatal(err)
	}
	_ = web.Config.Close()
	if got := p.Call(t.Context(), "s", config, call("refund", "{}"), nil); got.Fate != tool.NotSent || strings.Contains(got.Text, "key=") {
		t.Errorf("got %+v", got)
	}
}

func TestRedirectWithinTheOriginIsFollowed(t *testing.T) {
	s, p := newRemote(t), testPool(t, nil)
	s.intercept(func(w http.ResponseWriter, r *http.Request, _ string) bool {
		if r.URL.Path == "/mcp" {
			http.Redirect(w, r, "/mcp/", http.StatusTemporaryRedirect)
		}
		return r.URL.Path == "/mcp"
	})
	if got := p.Call(t.Context(), "s", s.config, call("refund", "{}"), nil); got.Text != "done" || s.runs.Load() != 1 {
		t.Errorf("ran %d times and gave %+v", s.runs.Load(), got)
	}
}

func TestCancelReachesTheServer(t *testing.T) {
	s, p := newRemote(t), testPool(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	var told atomic.Bool
	s.intercept(func(_ http.ResponseWriter, r *http.Request, body string) bool {
		if strings.Contains(body, "notifications/cancelled") {
			told.Store(true)
		} else if strings.Contains(body, "tools/call") {
			cancel()
			<-r.Context().Done()
			return true
		}
		return false
	})
	if got := p.Call(ctx, "s", s.config, call("refund", "{}"), nil); got.Fate != tool.MayHaveRun {
		t.Errorf("got %+v", got)
	}
	eventually(t, "the server was told", told.Load)
}

func TestFailedListingIsRememberedBriefly(t *testing.T) {
	s, p := newRemote(t), testPool(t, nil)
	wrong := protocol.Server{URL: s.config.URL, Headers: map[string]string{"Authorization": "Basic " + secret}}
	if _, err := p.Tools(t.Context(), "s", wrong); !errors.Is(err, ErrUnauthorized) || strings.Contains(err.Error(), secret) {
		t.Errorf("got %v", err)
	}
	if specs, ok := p.Known("s", wrong); !ok || specs != nil {
		t.Errorf("knows %v, %v", specs, ok)
	}

	p = testPool(t, func(l *limits) { l.failure = time.Millisecond })
	s.intercept(func(w http.ResponseWriter, _ *http.Request, _ string) bool {
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	})
	if _, err := p.Tools(t.Context(), "s", s.config); err == nil || !strings.Contains(err.Error(), "503") {
		t.Errorf("got %v", err)
	}
	s.front.Store(nil)
	eventually(t, "the tools came back", func() bool {
		specs, _ := p.Known("s", s.config)
		return len(specs) == 1
	})
}

func TestServerThatHangsHoldsUpOnlyTheFirstRun(t *testing.T) {
	s, p := newRemote(t), testPool(t, func(l *limits) { l.list, l.failure = 50*time.Millisecond, 0 })
	s.intercept(func(_ http.ResponseWriter, r *http.Request, _ string) bool {
		<-r.Context().Done()
		return true
	})
	if _, err := p.Tools(t.Context(), "s", s.config); !errors.Is(err, errTimedOut) {
		t.Errorf("got %v", err)
	}
	if _, ok := p.Known("s", s.config); !ok {
		t.Error("the next run would wait")
	}
}

func TestChangedListIsFetchedAndItsHintsAreChecked(t *testing.T) {
	s, p := newRemote(t), testPool(t, nil)
	s.offer("lookup", mcp.WithReadOnlyHintAnnotation(true))
	lookup := call("lookup", "{}")
	lookup.Relies.ReadOnly = true
	if got := p.Call(t.Context(), "s", s.config, lookup, nil); got.Text != "done" {
		t.Fatalf("got %+v", got)
	}
	eventually(t, "the hint went", func() bool {
		s.offer("lookup") // again and again, since the stream for notifications opens in the background
		specs, ok := p.Known("s", s.config)
		if !ok || len(specs) != 2 {
			t.Fatalf("the stale list was not served: %v, %v", specs, ok)
		}
		return !specs[0].Hints.ReadOnly
	})
	if got := p.Call(t.Context(), "s", s.config, lookup, nil); got.Fate != tool.Changed || s.runs.Load() != 1 {
		t.Errorf("ran %d times and gave %+v", s.runs.Load(), got)
	}
}

func TestTenMegabyteResultIsCut(t *testing.T) {
	s, p := newRemote(t), testPool(t, nil)
	s.AddTool(mcp.NewTool("dump"), dump)
	for _, config := range []protocol.Server{s.config, command()} {
		got := p.Call(t.Context(), "s", config, call("dump", "{}"), nil)
		if got.IsError || !got.Truncated || len(got.Text) > protocol.MaxToolResultBytes {
			t.Errorf("got %d bytes: %.100s", len(got.Text), got.Text)
		}
	}
}

func dump(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	return mcp.NewToolResultText(strings.Repeat("x", 10<<20)), nil
}

func TestAPoolOpensInAProgramThatWrappedTheDefaultTransport(t *testing.T) {
	before := http.DefaultTransport
	http.DefaultTransport = struct{ http.RoundTripper }{before}
	defer func() { http.DefaultTransport = before }()
	pool := NewPool(Options{})
	defer pool.Close()
	if pool.opts.Client.Transport == http.DefaultTransport {
		t.Error("the pool shares the program's transport")
	}
}

func TestANodeThatIsFencedDuringTheHandshakeSendsNoCall(t *testing.T) {
	s, refund := newRemote(t), call("refund", "{}")
	refund.InTouch = func(context.Context) bool { return s.sessions.Load() == 0 }
	if got := testPool(t, nil).Call(t.Context(), "s", s.config, refund, nil); got.Fate != tool.NotSent || s.runs.Load() != 0 {
		t.Errorf("got %+v after %d runs", got, s.runs.Load())
	}
}
