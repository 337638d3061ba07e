// Package worker holds workers' sockets, and lets an agent on any node call
// the tools that are offered on any other.
//
// Each node writes what its sockets offer to the replicated state, under its
// incarnation. An agent's owner picks a socket from its own replica, and hands
// the call to the node that holds it. That node has the last word on whether
// the call leaves, and a call that may have left is never offered to another socket.
//
// It is internal to Wardrik and may change in any release.
package worker

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/tool/held"
	"github.com/wardrikd/wardrik/runtime/tool/session"
)

var (
	errStopping = errors.New("the node is stopping")
	errDraining = errors.New("the node is draining")
	errFull     = errors.New("the node holds as many workers as it can")
)

type limits struct {
	call         time.Duration // for a tool to answer
	wait         time.Duration // for a worker to offer a tool
	approvedWait time.Duration // the same, once a person has approved the call
	handshake    time.Duration
	ping         time.Duration // between pings, and for a pong
	relist       time.Duration // at least, between two listings of one socket's tools
	drain        time.Duration
	sockets      int // on one node
	calls        int // in flight on one socket
}

func defaultLimits() limits {
	return limits{
		call: session.CallTimeout, wait: 10 * time.Second, approvedWait: 5 * time.Minute,
		handshake: 30 * time.Second, ping: 15 * time.Second, relist: 250 * time.Millisecond,
		drain: time.Minute, sockets: 1024, calls: 1024,
	}
}

// Hub is one node's part in serving workers.
type Hub struct {
	node   *cluster.Node
	log    *slog.Logger
	limits limits
	life   context.Context
	end    context.CancelFunc
	tasks  sync.WaitGroup
	dirty  chan struct{} // signals that the sockets' offers have changed

	catalog  atomic.Pointer[catalog]
	loading  sync.Mutex // held while a new catalog is read
	relays   sync.Map   // from a relay's number to its *relay
	relayIDs atomic.Uint64
	drains   atomic.Int32 // calls of Drain under way
	stopping atomic.Bool
	aged     atomic.Uint64 // see ageRows

	held      *held.Keeper
	receivers receivers

	mu         sync.Mutex
	sockets    map[uint64]*socket
	lastSocket uint64
}

// New returns the hub of a node that has not yet been started.
func New(node *cluster.Node, log *slog.Logger) *Hub { return newHub(node, log, defaultLimits()) }

func newHub(node *cluster.Node, log *slog.Logger, limits limits) *Hub {
	h := &Hub{node: node, log: log, limits: limits, dirty: make(chan struct{}, 1), sockets: map[uint64]*socket{}}
	h.life, h.end = context.WithCancel(context.Background())
	h.catalog.Store(newCatalog(0))
	node.Handle(methodCall, h.handleCall)
	node.Handle(methodProgress, h.handleProgress)
	node.Handle(methodReceiver, h.handleReceiver)
	h.held = held.New(node)
	h.aged.Store(uint64(node.Store().Applied()))
	h.tasks.Go(h.publish)
	h.tasks.Go(h.ageRows)
	return h
}

// Held is the node's keeper of long calls. It is closed with the hub.
func (h *Hub) Held() *held.Keeper { return h.held }

// BeginShutdown says that the sockets cannot stay, even for their long calls.
func (h *Hub) BeginShutdown() { h.stopping.Store(true) }

// Close closes the sockets with code 1012 and waits for them. Called before
// the node stops, it also withdraws their offers.
func (h *Hub) Close() {
	h.mu.Lock()
	h.end()
	h.mu.Unlock()
	for _, s := range h.openSockets() {
		s.end(errStopping)
	}
	h.tasks.Wait()
	h.held.Close()
}

// Accepting reports whether Serve would take another socket.
func (h *Hub) Accepting() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.refusal() == nil
}

// Drain closes each socket with code 1012 once it has no call in flight, so
// that its worker connects to another node. It waits for that until ctx ends,
// and a minute at most, and then closes the rest. A socket with a long call
// stays in use until that ends, unless the node is stopping.
func (h *Hub) Drain(ctx context.Context) {
	h.drains.Add(1)
	defer h.drains.Add(-1)
	ctx, cancel := context.WithTimeout(ctx, h.limits.drain)
	defer cancel()
	sockets := slices.DeleteFunc(h.openSockets(), (*socket).outstaysDrain)
	for _, s := range sockets {
		s.endWhenIdle(errDraining)
	}
	for _, s := range sockets {
		select {
		case <-s.life.Done():
		case <-ctx.Done():
			s.end(errDraining)
		}
	}
}

func (h *Hub) draining() bool {
	return h.drains.Load() > 0 || slices.ContainsFunc(h.node.Roster().Members(), func(m cluster.Member) bool {
		return m.Draining && m.ID == h.node.ID()
	})
}

// refusal returns why no socket can be added, or nil. The caller holds mu.
func (h *Hub) refusal() error {
	switch {
	case h.life.Err() != nil:
		return errStopping
	case h.draining():
		return errDraining
	case len(h.sockets) >= h.limits.sockets:
		return errFull
	}
	return nil
}

// add takes in a socket, whose owner must call remove and then tasks.Done.
func (h *Hub) add(s *socket) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.refusal(); err != nil {
		s.end(err)
		return protocol.Errorf(protocol.Unavailable, "%v; connect to another", err)
	}
	h.lastSocket++
	s.id = h.lastSocket
	h.sockets[s.id] = s
	h.tasks.Add(1)
	return nil
}

func (h *Hub) remove(s *socket) {
	h.mu.Lock()
	delete(h.sockets, s.id)
	h.mu.Unlock()
	signal(h.dirty)
}

func (h *Hub) socket(id uint64) *socket {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.sockets[id]
}

func (h *Hub) openSockets() []*socket {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Values(h.sockets))
}

// signal wakes whoever waits on c, whose capacity is one.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
