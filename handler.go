package wardrik

import (
	"context"
	"net/http"
	"sync"
	"time"

	httpapi "github.com/wardrikd/wardrik/http"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime"
	"github.com/wardrikd/wardrik/runtime/auth/access"
)

// An Authenticator says who sent a request. To refuse it, return an error: a
// [*protocol.Error] is shown to the caller, and any other is a plain 401.
type Authenticator func(*http.Request) (Grant, error)

// Handler serves the HTTP API at /v1, /oauth, /healthz, /readyz and /metrics, and the
// dashboard at /ui/. To mount it under a prefix, wrap it in [http.StripPrefix].
func (n *Node) Handler() http.Handler { return n.handler }

// MetricsHandler serves the node's Prometheus metrics at any path, and asks for no token.
func (n *Node) MetricsHandler() http.Handler { return n.runtime.Telemetry().Handler() }

// handler ends the API's requests with the node, which the server that it is mounted in may outlive.
type handler struct {
	api   http.Handler
	ended context.Context
	end   context.CancelCauseFunc

	mu       sync.Mutex
	refusing bool
	serving  int
	idle     chan struct{} // closed once it is refusing and serves none
}

func newHandler(rt *runtime.Runtime, cfg Config) *handler {
	options := httpapi.Options{
		CORSOrigins: cfg.CORSOrigins,
		Logger:      cfg.Logger,
		Version:     Version(),
		Telemetry:   rt.Telemetry(),
	}
	if cfg.Authenticator != nil {
		options.Authenticator = func(r *http.Request) (access.Grant, error) {
			grant, err := cfg.Authenticator(r)
			return access.Grant{Principal: grant.Principal, Roles: grant.Roles, Resources: grant.Resources}, err
		}
	}
	h := &handler{api: httpapi.New(rt, options), idle: make(chan struct{})}
	h.ended, h.end = context.WithCancelCause(context.Background())
	return h
}

func errStopping() error {
	return protocol.Errorf(protocol.Unavailable, "this node is stopping; use another")
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	entered := h.enter()
	if entered {
		defer h.leave()
		defer context.AfterFunc(h.ended, func() { cancel(context.Cause(h.ended)) })()
	} else {
		cancel(errStopping())
	}
	h.api.ServeHTTP(w, r.WithContext(ctx))
}

func (h *handler) enter() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.refusing {
		h.serving++
	}
	return !h.refusing
}

func (h *handler) leave() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.serving--
	if h.refusing && h.serving == 0 {
		close(h.idle)
	}
}

// close refuses new requests, and gives those in hand up to grace before it ends them.
func (h *handler) close(grace time.Duration) {
	h.mu.Lock()
	if !h.refusing && h.serving == 0 {
		close(h.idle)
	}
	h.refusing = true
	h.mu.Unlock()
	select {
	case <-h.idle:
	case <-h.ended.Done():
	case <-time.After(grace):
	}
	h.end(errStopping())
}
