// Package owner runs the conversations that this node owns, and takes requests
// to the node that owns any other.
//
// An awake conversation is one goroutine. It feeds each input to package turn,
// commits the step, and only then answers the caller and starts the effects. A
// sleeping one is only rows.
//
// It is internal to Wardrik and may change in any release.
package owner

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/admit"
	"github.com/wardrikd/wardrik/runtime/resolve"
	"github.com/wardrikd/wardrik/runtime/scheduler/notice"
	"github.com/wardrikd/wardrik/runtime/telemetry"
	"github.com/wardrikd/wardrik/runtime/telemetry/traffic"
)

// Host is this node's share of the agents.
type Host struct {
	// Tuning may be set until Run is called.
	Tuning Tuning

	node      *cluster.Node
	store     *fsm.Store
	resolver  *resolve.Resolver
	log       *slog.Logger
	telemetry *telemetry.Telemetry
	// room says how much new work the node can take.
	room *admit.Control
	// client posts notices.
	client  *http.Client
	traffic traffic.Recorder

	// current is nil before the node's first incarnation, and may be one that has been fenced.
	current atomic.Pointer[tenure]
	// stopping is set once the node has begun to shut down.
	stopping atomic.Bool
}

// New registers the host's methods on node, which must not have started.
func New(node *cluster.Node, resolver *resolve.Resolver, room *admit.Control, observer *telemetry.Telemetry, log *slog.Logger) *Host {
	h := &Host{node: node, store: node.Store(), resolver: resolver, room: room, telemetry: observer, log: log, client: notice.NewClient()}
	serveMethod(h, operate)
	serveMethod(h, tail)
	serveMethod(h, census)
	serveMethod(h, recent)
	serveMethod(h, residents)
	return h
}

// Run serves one incarnation after another until ctx ends. When one is fenced,
// all that it held is dropped: the log says what became of it.
func (h *Host) Run(ctx context.Context) {
	var reviving sync.WaitGroup
	defer reviving.Wait()
	reviving.Go(func() { h.revive(ctx) })
	for {
		self, alive, err := h.node.Incarnation(ctx)
		if err != nil || ctx.Err() != nil {
			return
		}
		t := newTenure(ctx, h, self)
		stop := context.AfterFunc(alive, t.end)
		h.current.Store(t)
		t.run()
		stop()
	}
}

// Handover moves every conversation to another node, live, before a shutdown. With
// no node to take them, it lets their tool calls finish. It gives up without a quorum.
func (h *Host) Handover(ctx context.Context) {
	h.stopping.Store(true)
	for h.node.InTouch() {
		t := h.current.Load()
		if t == nil || t.pokeAll() == 0 || !pause(ctx, 20*time.Millisecond) {
			return
		}
	}
}

// pause reports whether d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// signal wakes whoever reads ch, which has a buffer of one.
func signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
