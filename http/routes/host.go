// Package routes is the table of operations, and what serves one of its rows: parameters, bodies, admission,
// answers and streams. The table gives the router its routes, and is the source of the OpenAPI document, the Go
// methods and the manual's reference. Handlers only translate: package api authorizes and validates, so a program
// that embeds a node gets the same checks.
//
// Each table_*.go has the rows of one subject. Another protocol is further rows, made in a package of its own.
//
// It is internal to Wardrik and may change in any release.
package routes

import (
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/wardrikd/wardrik/runtime"
	"github.com/wardrikd/wardrik/runtime/api"
	"github.com/wardrikd/wardrik/runtime/telemetry"
)

// Host is what every call on one server shares.
type Host struct {
	Runtime   *runtime.Runtime
	Logger    *slog.Logger
	Telemetry *telemetry.Telemetry
	Timeouts  Timeouts
	// Authenticate returns the operations of whoever sent a request.
	Authenticate func(*http.Request) (*api.Scope, error)
	// Sessions means that the embedding program says who a caller is, perhaps by a cookie, in place of a token.
	Sessions bool
	// TrustsOrigin reports whether pages of that origin may use a session.
	TrustsOrigin func(origin string) bool

	document func() (document, error)
}

// Timeouts bound how long a client can hold a request's memory.
type Timeouts struct {
	Body    time.Duration // to send a whole body
	Write   time.Duration // to take an answer or an event
	PerPart time.Duration // more, for each 256 KiB of it
	Silence time.Duration // before a stream sends a comment
}

// Document says which operations the OpenAPI document describes. It must come before the first call.
func (h *Host) Document(table []*Operation, version string) {
	h.document = sync.OnceValues(func() (document, error) { return describe(table, version) })
}

// Serve answers a request that has been routed to op.
func (h *Host) Serve(op *Operation, request echo.Context) {
	c := &Call{Op: op, HTTP: request, Ctx: request.Request().Context(), host: h}
	if err := c.serve(); err != nil {
		h.failWith(request, op.avoid429(err), op.ErrorBody)
	}
}

func (c *Call) serve() error {
	if c.Op.Role != Public {
		scope, err := c.host.Authenticate(c.HTTP.Request())
		if err != nil {
			return err
		}
		c.Scope = scope
	}
	if err := c.readURL(); err != nil {
		return err
	}
	defer c.share.release()
	if err := c.takeShare(); err != nil {
		return err
	}
	return c.Op.Serve(c)
}

// EscapedPath is the path as it was sent, in which %2F and / differ.
func EscapedPath(u *url.URL) string {
	path := u.RawPath
	if path == "" {
		path = u.EscapedPath()
	}
	if !strings.HasPrefix(path, "/") { // a prefix that ends in a slash was stripped
		return "/" + path
	}
	return path
}
