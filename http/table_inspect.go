package httpapi

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"runtime/pprof"
	"runtime/trace"
	"strconv"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

const (
	profileType       = "application/octet-stream"
	maxProfileSeconds = 300
)

// inspectOperations look inside the node that answers, and work without a quorum.
func inspectOperations() []*operation {
	return []*operation{{
		id: "node.metrics", route: "GET /metrics", role: deployment, status: http.StatusOK,
		summary:     "Read the node's metrics",
		description: "Gives Prometheus text. A reader on the resource deployment may call it too.",
		handler:     handler{gives: "text/plain", serve: serveMetrics},
	}, {
		id: "node.profile", route: "GET /v1/deployment/pprof/{profile}", role: deployment, status: http.StatusOK,
		summary:     "Profile the node's process",
		description: "Gives a file for go tool pprof or, for trace, go tool trace.",
		params:      []param{{name: "seconds", doc: "How long cpu and trace record: 30 by default, and 300 at most.", example: "10"}},
		handler:     handler{gives: profileType, serve: serveProfile},
	}}
}

func serveMetrics(c *call) error {
	metrics, err := c.scope.Metrics(c.ctx)
	if err == nil {
		c.allowForWriting(0)
		metrics.ServeHTTP(c.http.Response(), c.http.Request())
	}
	return err
}

// serveProfile does without net/http/pprof, which adds itself to the default mux of any program that embeds a node.
func serveProfile(c *call) error {
	if err := c.scope.MayProfile(c.ctx); err != nil {
		return err
	}
	seconds, err := strconv.Atoi(cmp.Or(c.query.Get("seconds"), "30"))
	if err != nil || seconds < 1 || seconds > maxProfileSeconds {
		return protocol.Errorf(protocol.InvalidRequest, "seconds: must be a whole number from 1 to %d", maxProfileSeconds)
	}
	span, w := time.Duration(seconds)*time.Second, c.http.Response()
	w.Header().Set("Content-Type", profileType)
	w.Header().Set("Cache-Control", "no-store")
	c.allowForWriting(span)
	switch name := c.path("profile"); name {
	case "cpu":
		return record(c.ctx, w, span, pprof.StartCPUProfile, pprof.StopCPUProfile)
	case "trace":
		return record(c.ctx, w, span, trace.Start, trace.Stop)
	case "heap", "allocs", "goroutine":
		_ = pprof.Lookup(name).WriteTo(w, 0) // it fails only if the client is gone
		return nil
	default:
		return protocol.Errorf(protocol.NotFound, "there is no profile %.80q; ask for cpu, heap, allocs, goroutine or trace", name)
	}
}

func record(ctx context.Context, w io.Writer, span time.Duration, start func(io.Writer) error, stop func()) error {
	if err := start(w); err != nil {
		return protocol.Errorf(protocol.Conflict, "the process is already recording this profile; wait for that to end")
	}
	defer stop()
	select {
	case <-time.After(span):
	case <-ctx.Done():
	}
	return nil
}

// allowForWriting bounds an answer that takes span to make, and that send does not write.
func (c *call) allowForWriting(span time.Duration) {
	_ = http.NewResponseController(c.http.Response().Writer).SetWriteDeadline(c.server.writeDeadline(0).Add(span))
}
