// Package httpapi serves a node over HTTP. It answers CORS and the dashboard, authenticates, and hands each
// request to its row of the table in package routes.
//
// It is internal to Wardrik and may change in any release.
package httpapi

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/wardrikd/wardrik/http/compat"
	"github.com/wardrikd/wardrik/http/routes"
	"github.com/wardrikd/wardrik/http/ui"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime"
	"github.com/wardrikd/wardrik/runtime/api"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/telemetry"
)

// Options are what differs between servers. The zero value is usable.
type Options struct {
	// Authenticator, if set, says who sent a request, in place of bearer tokens.
	// A *protocol.Error is shown to the caller; any other is a plain 401.
	Authenticator func(*http.Request) (access.Grant, error)
	// CORSOrigins lists the origins whose pages may call the API, or "*".
	CORSOrigins []string
	Logger      *slog.Logger
	// Version is the release, for the OpenAPI document.
	Version string
	// Telemetry counts requests, streams and sockets.
	Telemetry *telemetry.Telemetry
}

type server struct {
	Options
	host      *routes.Host
	echo      *echo.Echo
	crossSite *http.CrossOriginProtection

	operationIDs map[route]string
}

// route is a method and a path as Echo writes it.
type route struct{ method, path string }

// New returns the handler of the whole API. To serve it under a prefix, wrap it
// in http.StripPrefix.
func New(rt *runtime.Runtime, opts Options) http.Handler {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	if opts.Telemetry == nil {
		opts.Telemetry = telemetry.New(nil)
	}
	s := &server{
		Options:      opts,
		echo:         echo.New(),
		crossSite:    http.NewCrossOriginProtection(),
		operationIDs: map[route]string{},
	}
	s.host = &routes.Host{
		Runtime:      rt,
		Logger:       opts.Logger,
		Telemetry:    opts.Telemetry,
		Authenticate: s.authenticate,
		Sessions:     opts.Authenticator != nil,
		TrustsOrigin: s.listsOrigin,
		Timeouts: routes.Timeouts{
			Body: time.Minute, Write: 30 * time.Second, PerPart: time.Second, Silence: 15 * time.Second,
		},
	}
	table := routes.Table()
	s.host.Document(table, opts.Version)
	s.mount(table)
	s.mount(compat.Operations(table, s, opts.Version))
	return s
}

// mount gives the router the operations' routes.
func (s *server) mount(table []*routes.Operation) {
	toEcho := strings.NewReplacer("{", ":", "}", "")
	for _, op := range table {
		for _, path := range op.Paths() {
			route := route{op.Method(), toEcho.Replace(path)}
			s.operationIDs[route] = op.ID
			s.echo.Add(route.method, route.path, func(c echo.Context) error {
				s.host.Serve(op, c)
				return nil
			})
		}
	}
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Request-Id", requestID(r))
	// These replace the deadlines of a server that embeds us, which would cut
	// replies and streams short. A writer that has none to set is served without.
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Time{})
	if r.ContentLength != 0 {
		_ = control.SetReadDeadline(time.Now().Add(s.host.Timeouts.Body))
	}
	if served := ui.Serve(w, r, routes.EscapedPath(r.URL)); served {
		return
	}
	if preflight := s.answerCORS(w, r); preflight {
		return
	}
	c := s.echo.AcquireContext()
	defer s.echo.ReleaseContext(c)
	c.Reset(r, w)
	if err := s.dispatch(c); err != nil {
		s.host.Fail(c, err)
	}
	s.Telemetry.Answered(cmp.Or(s.operationIDs[route{routedMethod(r), c.Path()}], "unknown"), c.Response().Status)
}

func routedMethod(r *http.Request) string {
	if r.Method == http.MethodHead {
		return http.MethodGet
	}
	return r.Method
}

// dispatch drives Echo's router itself, because the path that it routes by is not the request's own.
func (s *server) dispatch(c echo.Context) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	r := c.Request()
	method, path := routedMethod(r), routes.EscapedPath(r.URL)
	s.echo.Router().Find(method, foldAgent(method, path), c)
	err = c.Handler()(c)
	switch {
	case errors.Is(err, echo.ErrNotFound):
		return protocol.Errorf(protocol.NotFound, "there is no route %.300q; GET /v1/openapi.json lists them all", path)
	case errors.Is(err, echo.ErrMethodNotAllowed):
		allowed, _ := c.Get(echo.ContextKeyHeaderAllow).(string)
		c.Response().Header().Set("Allow", allowed)
		return routes.InvalidAs(
			http.StatusMethodNotAllowed,
			"%.300q takes %s, not %.20s",
			path,
			strings.TrimPrefix(allowed, "OPTIONS, "),
			r.Method,
		)
	}
	return err
}

func (s *server) authenticate(r *http.Request) (*api.Scope, error) {
	if s.Authenticator != nil {
		return s.authenticateSession(r)
	}
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	secret = strings.TrimSpace(secret)
	if secret == "" || !strings.EqualFold(scheme, "Bearer") {
		return nil, protocol.Errorf(protocol.Unauthorized, "send a token in the header Authorization: Bearer wrk_...")
	}
	return s.host.Runtime.Authenticate(r.Context(), secret)
}

// authenticateSession refuses what other sites' pages send, because a browser
// adds the session's cookie to it and any form can post a body that reads as JSON.
func (s *server) authenticateSession(r *http.Request) (*api.Scope, error) {
	if s.crossSite.Check(r) != nil && !s.listsOrigin(r.Header.Get("Origin")) {
		return nil, protocol.Errorf(
			protocol.Forbidden,
			"Origin: this request came from another site's page; list that site among the CORS origins",
		)
	}
	grant, err := s.Authenticator(r)
	switch {
	case err == nil:
		return s.host.Runtime.As(grant), nil
	case protocol.TypeOf(err) == "":
		s.Logger.Debug("authenticator refused a request", "err", err)
		return nil, protocol.Errorf(protocol.Unauthorized, "sign in first")
	}
	return nil, err
}

// requestID is the request's own if that is safe to repeat in headers and logs.
func requestID(r *http.Request) string {
	const longest = 200
	unsafe := func(c rune) bool { return c <= ' ' || c > '~' || strings.ContainsRune(`"'<>\`, c) }
	if id := r.Header.Get("Request-Id"); id != "" && len(id) <= longest && !strings.ContainsFunc(id, unsafe) {
		return id
	}
	return "req_" + rand.Text()
}
