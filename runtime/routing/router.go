// Package routing takes a request to the node that owns its conversation, and follows the conversation through moves
// and failovers. On the receiving side it keeps one [conversation.Host] for each of this node's incarnations.
//
// It is internal to Wardrik and may change in any release.
package routing

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/telemetry/traffic"
)

// Router calls the owners of conversations, and answers those who call this node.
type Router struct {
	node     *cluster.Node
	store    *fsm.Store
	services conversation.Services
	traffic  traffic.Recorder

	// current is nil before the node's first incarnation, and may be one that has been fenced.
	current atomic.Pointer[conversation.Host]
	// stopping is set once the node has begun to shut down.
	stopping atomic.Bool
}

// New registers the router's methods on the node, which must not have started.
func New(services conversation.Services) *Router {
	r := &Router{node: services.Node, store: services.Node.Store(), services: services}
	r.services.Route = r.Route
	r.node.ReportLoad(services.Room.Awake.Used)
	operate.register(r)
	tail.register(r)
	push.register(r)
	census.register(r)
	recent.register(r)
	residents.register(r)
	return r
}

// Run serves one incarnation after another until ctx ends. When one is fenced,
// all that it held is dropped: the log says what became of it.
func (r *Router) Run(ctx context.Context) {
	for {
		self, alive, err := r.node.Incarnation(ctx)
		if err != nil || ctx.Err() != nil {
			return
		}
		r.serveIncarnation(ctx, self, alive)
	}
}

func (r *Router) serveIncarnation(ctx context.Context, self cluster.Member, alive context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(alive, cancel)()

	host := conversation.NewHost(ctx, self, r.services, &r.traffic)
	r.current.Store(host)
	if r.stopping.Load() {
		host.BeginShutdown()
	}
	var adopting sync.WaitGroup
	adopting.Go(func() { r.adopt(ctx, host) })
	host.Run()
	adopting.Wait()
}

// Handover moves every conversation to another node, live, before a shutdown. With
// no node to take them, it lets their tool calls finish. It gives up without a quorum.
func (r *Router) Handover(ctx context.Context) {
	r.stopping.Store(true)
	host := r.current.Load()
	for host != nil {
		host.BeginShutdown()
		awake := host.PokeAll()
		if awake == 0 || !r.node.InTouch() || ctx.Err() != nil {
			return
		}
		sleep(ctx, 20*time.Millisecond)
		host = r.current.Load()
	}
}

// Reconsider has each idle conversation look again at how long it may stay awake.
func (r *Router) Reconsider() {
	if host := r.current.Load(); host != nil {
		host.PokeAll()
	}
}

// sleep returns early if ctx ends.
func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
