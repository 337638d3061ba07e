package routes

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

func init() { register(inspectOperations) }

// inspectOperations look inside the node that answers, and work without a quorum.
func inspectOperations() []*Operation {
	return []*Operation{{
		ID: "node.metrics", Route: "GET /metrics",
		Role: Deployment, Status: http.StatusOK, Urgency: Vital,
		Summary:     "Read the node's metrics",
		Description: "Gives Prometheus text. A reader on the resource deployment may call it too.",
		Handler:     Handler{Gives: "text/plain", Serve: serveMetrics},
	}, {
		ID: "node.profile", Route: "GET /v1/deployment/pprof/{profile}",
		Role: Deployment, Status: http.StatusOK, Urgency: Vital,
		Summary:     "Profile the node's process",
		Description: "Gives a file for go tool pprof or, for trace, go tool trace.",
		Params: []Param{{
			Name: "seconds", Doc: "How long cpu and trace record: 30 by default, and 300 at most.",
			Example: "10",
		}},
		Handler: Handler{Gives: profileType, Serve: serveProfile},
	}}
}

func serveMetrics(c *Call) error {
	metrics, err := c.Scope.Metrics(c.Ctx)
	if err == nil {
		c.allowForWriting(0)
		metrics.ServeHTTP(c.HTTP.Response(), c.HTTP.Request())
	}
	return err
}

// serveProfile does without net/http/pprof, which adds itself to the default mux of any program that embeds a node.
func serveProfile(c *Call) error {
	if err := c.Scope.MayProfile(c.Ctx); err != nil {
		return err
	}
	seconds, err := strconv.Atoi(cmp.Or(c.Query.Get("seconds"), "30"))
	if err != nil || seconds < 1 || seconds > maxProfileSeconds {
		return protocol.Errorf(protocol.InvalidRequest,
			"seconds: must be a whole number from 1 to %d", maxProfileSeconds)
	}
	span, w := time.Duration(seconds)*time.Second, c.HTTP.Response()
	w.Header().Set("Content-Type", profileType)
	w.Header().Set("Cache-Control", "no-store")
	c.allowForWriting(span)
	switch name := c.Path("profile"); name {
	case "cpu":
		return record(c.Ctx, w, span, pprof.StartCPUProfile, pprof.StopCPUProfile)
	case "trace":
		return record(c.Ctx, w, span, trace.Start, trace.Stop)
	case "heap", "allocs", "goroutine":
		_ = pprof.Lookup(name).WriteTo(w, 0) // it fails only if the client is gone
		return nil
	default:
		return protocol.Errorf(protocol.NotFound,
			"there is no profile %.80q; ask for cpu, heap, allocs, goroutine or trace", name)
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
func (c *Call) allowForWriting(span time.Duration) {
	_ = http.NewResponseController(c.HTTP.Response().Writer).SetWriteDeadline(c.host.writeDeadline(0).Add(span))
}
