// Package conversation runs the conversations that this node owns.
//
// An awake conversation is an actor: one goroutine, which feeds each input to package turn, commits the step, and
// only then answers the caller and starts the effects. A sleeping one is only rows.
//
// It is internal to Wardrik and may change in any release.
package conversation

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/admit"
	"github.com/wardrikd/wardrik/runtime/auth/oauth"
	"github.com/wardrikd/wardrik/runtime/model/gateway"
	"github.com/wardrikd/wardrik/runtime/plan"
	"github.com/wardrikd/wardrik/runtime/store/blob"
	"github.com/wardrikd/wardrik/runtime/store/config"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/telemetry"
	"github.com/wardrikd/wardrik/runtime/telemetry/traffic"
	"github.com/wardrikd/wardrik/runtime/tool/source"
)

// Services is what conversations use of their node. It outlasts the node's incarnations.
type Services struct {
	Node     *cluster.Node
	Settings *config.Cache
	Plans    *plan.Cache
	Models   *gateway.Gateway
	Sources  *source.Registry
	SignIns  *oauth.Service
	Blobs    *blob.Store
	// Room says how much new work the node can take.
	Room      *admit.Control
	Telemetry *telemetry.Telemetry
	Log       *slog.Logger
	Tuning    Tuning
	// Route is the router's, which sets it.
	Route Route
}

// Host runs the conversations that the node owns under one incarnation.
type Host struct {
	node      *cluster.Node
	store     *fsm.Store
	settings  *config.Cache
	plans     *plan.Cache
	models    *gateway.Gateway
	sources   *source.Registry
	signIns   *oauth.Service
	blobs     *blob.Store
	room      *admit.Control
	telemetry *telemetry.Telemetry
	traffic   *traffic.Recorder
	log       *slog.Logger
	tuning    Tuning

	self cluster.Member
	// ctx ends with the incarnation.
	ctx context.Context
	// stopping is set once the node has begun to shut down.
	stopping atomic.Bool
	// rewound is when the state was last restored or recovered. Either one ends every incarnation.
	rewound time.Time
	// workers counts every goroutine of every conversation.
	workers sync.WaitGroup
	dropped chan struct{}
	lacking lacking
	pusher  pusher
	// route tells others of their posts, with a place in announcing for each.
	route      Route
	announcing chan struct{}

	mu    sync.Mutex
	awake map[rows.Conversation]*actor
}

// NewHost serves the incarnation self until ctx ends. It counts turns and spend in recent.
func NewHost(ctx context.Context, self cluster.Member, with Services, recent *traffic.Recorder) *Host {
	h := &Host{
		node: with.Node, store: with.Node.Store(), room: with.Room, blobs: with.Blobs,
		settings: with.Settings, plans: with.Plans, models: with.Models, sources: with.Sources, signIns: with.SignIns,
		telemetry: with.Telemetry, traffic: recent, log: with.Log, tuning: with.Tuning,
		route: with.Route, announcing: make(chan struct{}, maxAnnouncing),
		self: self, ctx: ctx, dropped: make(chan struct{}, 1), awake: map[rows.Conversation]*actor{},
	}
	r := rows.NewReader(h.store)
	h.rewound = r.Lineage().Rewound
	if r.Err() != nil {
		h.rewound = time.Now() // doubting too much is the safe side
	}
	return h
}

// Incarnation is the one that the host serves.
func (h *Host) Incarnation() fsm.Position { return h.self.Incarnation }

// Dropped is signalled when an actor has failed, and may have left work in hand.
func (h *Host) Dropped() <-chan struct{} { return h.dropped }

// BeginShutdown has each conversation move to another node or, if there is none, stop once its tool calls are done.
func (h *Host) BeginShutdown() { h.stopping.Store(true) }

// Run tells the conversations and workers of drains until the incarnation ends, and then waits for its goroutines.
func (h *Host) Run() {
	for wasDraining := false; h.ctx.Err() == nil; {
		roster := h.node.Roster()
		self, _ := roster.Live(h.self.Incarnation)
		if self.Draining && !wasDraining {
			h.workers.Go(func() { h.sources.Drain(h.ctx) })
		}
		wasDraining = self.Draining
		h.PokeAll()
		select {
		case <-roster.Changed():
		case <-h.ctx.Done():
		}
	}
	h.all() // once it has had the lock, find starts nothing more
	h.workers.Wait()
}

// Deliver gives a request to its conversation, and waits for the answer.
func (h *Host) Deliver(ctx context.Context, in Request) (Response, error) {
	response, c, err := h.submit(ctx, in)
	if err != nil || response.waiter == nil {
		return response, err
	}
	timeout := time.NewTimer(in.MaxWait())
	defer timeout.Stop()
	select {
	case <-response.waiter.done:
	case <-c.done:
	case <-timeout.C:
		return response, nil
	case <-ctx.Done():
		return Response{}, ctx.Err()
	}
	select {
	case <-response.waiter.done:
		response.Reply = &response.waiter.reply
		return response, nil
	default:
		return Response{Elsewhere: true}, nil
	}
}

// submit returns the first answer to a request, and the actor that gave it.
func (h *Host) submit(ctx context.Context, in Request) (Response, *actor, error) {
	if in.Op.bringsMessage() {
		// The place is held on the way to a commit, not during the wait for an answer.
		leave, err := h.awaitTurn(ctx, in)
		if err != nil {
			return refusing(err), nil, ctx.Err()
		}
		defer leave()
	}
	req := &request{Request: in, response: make(chan Response, 1)}
	for {
		c, started := h.find(req)
		if c != nil && !started {
			select {
			case c.inbox <- req:
			case <-c.done:
				continue
			case <-ctx.Done():
				return Response{}, nil, ctx.Err()
			}
		}
		select {
		case response := <-req.response:
			return response, c, nil
		case <-ctx.Done():
			return Response{}, nil, ctx.Err()
		}
	}
}

// find returns the request's conversation. If there is none it starts one on the
// request or, when it cannot, answers the request itself and returns nil.
func (h *Host) find(req *request) (c *actor, started bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if c := h.awake[req.Conversation]; c != nil {
		return c, false
	}
	if h.ctx.Err() != nil || h.halting(req.Conversation.Agent.ID) {
		req.answer(Response{Elsewhere: true})
	} else if err := h.makeRoom(req); err != nil {
		req.answer(refusing(err))
	} else {
		c = newActor(h, req.Conversation)
		h.awake[req.Conversation] = c
		h.workers.Go(func() { c.run(req) })
	}
	return c, true
}

func (h *Host) lookup(id rows.Conversation) *actor {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.awake[id]
}

func (h *Host) remove(id rows.Conversation) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.awake, id)
	h.room.Awake.Release(id.Agent.ID.Org(), 1)
}

func (h *Host) all() []*actor {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Values(h.awake))
}

// PokeAll has each conversation look again at the roster and at how long it may stay awake, and returns their number.
func (h *Host) PokeAll() int {
	all := h.all()
	for _, c := range all {
		signal(c.poked)
	}
	return len(all)
}
