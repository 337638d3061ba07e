package owner

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// tenure is all that the node holds under one incarnation.
type tenure struct {
	*Host
	self cluster.Member
	ctx  context.Context
	end  context.CancelFunc
	// rewound is when the state was last restored or recovered. Either one ends every tenure.
	rewound time.Time
	// workers counts every goroutine of every conversation.
	workers sync.WaitGroup
	// dropped is signalled when a conversation had to be let go with work in hand.
	dropped chan struct{}

	mu    sync.Mutex
	awake map[rows.Conversation]*conversation
}

func newTenure(ctx context.Context, h *Host, self cluster.Member) *tenure {
	t := &tenure{Host: h, self: self, dropped: make(chan struct{}, 1), awake: map[rows.Conversation]*conversation{}}
	t.ctx, t.end = context.WithCancel(ctx)
	r := rows.NewReader(h.store)
	if t.rewound = r.Lineage().Rewound; r.Err() != nil {
		t.rewound = time.Now() // doubting too much is the safe side
	}
	return t
}

// run takes up what is handed to this node, and tells its conversations and workers of drains, until the tenure ends.
func (t *tenure) run() {
	t.workers.Go(t.adopt)
	for wasDraining := false; t.ctx.Err() == nil; {
		roster := t.node.Roster()
		self, _ := roster.Live(t.self.Incarnation)
		if self.Draining && !wasDraining {
			t.workers.Go(func() { t.resolver.Workers.Drain(t.ctx) })
		}
		wasDraining = self.Draining
		t.pokeAll()
		select {
		case <-roster.Changed():
		case <-t.ctx.Done():
		}
	}
	t.all() // once it has had the lock, find starts nothing more
	t.workers.Wait()
}

// adopt attends to each conversation that the log says is this node's, but that has no goroutine.
func (t *tenure) adopt() {
	handed, inHand := rows.Handed(t.self.Incarnation), rows.InHand(t.self.Incarnation)
	watch := t.store.WatchPrefix(handed)
	defer watch.Close()
	for prefix := handed; ; {
		if !t.attendAll(t.ctx, fsm.Prefix(prefix), inNodeRow) && pause(t.ctx, choreInterval) {
			continue
		}
		select {
		case <-watch.C:
			prefix = handed
		case <-t.dropped:
			// The pause keeps a conversation that fails at once from spinning.
			if pause(t.ctx, time.Second) && t.node.Barrier(t.ctx) != nil {
				signal(t.dropped)
			}
			prefix = inHand
		case <-t.ctx.Done():
			return
		}
	}
}

// deliver gives a request to its conversation, and waits for the answer.
func (t *tenure) deliver(ctx context.Context, request Request) (Response, error) {
	response, c, err := t.admit(ctx, request)
	if err != nil || response.waiter == nil {
		return response, err
	}
	timeout := time.NewTimer(valueOf(request.Wait))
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

func (t *tenure) admit(ctx context.Context, request Request) (Response, *conversation, error) {
	if request.Op.bringsMessage() {
		// The place is held on the way to a commit, not during the wait for an answer.
		org := request.Conversation.Agent.ID.Org()
		if err := t.awaitTurn(ctx, org); err != nil {
			return refusing(err), nil, ctx.Err()
		}
		defer t.room.Messages.Leave(org)
	}
	errand := &errand{Request: request, response: make(chan Response, 1)}
	for {
		c, started := t.find(errand)
		if c != nil && !started {
			select {
			case c.inbox <- errand:
			case <-c.done:
				continue
			case <-ctx.Done():
				return Response{}, nil, ctx.Err()
			}
		}
		select {
		case response := <-errand.response:
			return response, c, nil
		case <-ctx.Done():
			return Response{}, nil, ctx.Err()
		}
	}
}

// find returns the errand's conversation. If there is none it starts one on the
// errand or, when it cannot, answers the errand itself and returns nil.
func (t *tenure) find(e *errand) (c *conversation, started bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c := t.awake[e.Conversation]; c != nil {
		return c, false
	}
	if t.ctx.Err() != nil || t.halting(e.Conversation.Agent.ID) {
		e.answer(Response{Elsewhere: true})
	} else if err := t.makeRoom(e); err != nil {
		e.answer(refusing(err))
	} else {
		c = newConversation(t, e.Conversation)
		t.awake[e.Conversation] = c
		t.workers.Go(func() { c.run(e) })
	}
	return c, true
}

func (t *tenure) lookup(id rows.Conversation) *conversation {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.awake[id]
}

func (t *tenure) remove(id rows.Conversation) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.awake, id)
	t.room.Awake.Release(id.Agent.ID.Org(), 1)
}

func (t *tenure) all() []*conversation {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Values(t.awake))
}

// pokeAll has each conversation look at the roster again, and returns their number.
func (t *tenure) pokeAll() int {
	all := t.all()
	for _, c := range all {
		signal(c.poked)
	}
	return len(all)
}

// Census counts the conversations that are awake on a node.
type Census struct {
	Running int `json:"running"`
	Idle    int `json:"idle"`
	Parked  int `json:"parked"`
}

// Census asks a member for its count.
func (h *Host) Census(ctx context.Context, of cluster.Member) (Census, error) {
	return census.call(ctx, h, of, struct{}{})
}

// OwnCensus is this node's count.
func (h *Host) OwnCensus() (count Census) {
	if t := h.current.Load(); t != nil {
		count, _ = t.census(context.Background(), struct{}{})
	}
	return count
}

func (t *tenure) census(context.Context, struct{}) (count Census, _ error) {
	for _, c := range t.all() {
		switch c.status.Load() {
		case protocol.Running:
			count.Running++
		case protocol.Idle:
			count.Idle++
		case protocol.Parked:
			count.Parked++
		}
	}
	return count, nil
}

// awaitReplica reports whether the replica reached position before ctx ended.
func (t *tenure) awaitReplica(ctx context.Context, position fsm.Position) bool {
	for t.node.Await(ctx, position) != nil {
		if !pause(ctx, retryPause) {
			return false
		}
	}
	return true
}

// awaitContact reports whether, before ctx ended, the node had word from a leader and was not fenced.
func (t *tenure) awaitContact(ctx context.Context) bool {
	for !t.node.InTouch() {
		if !pause(ctx, retryPause) {
			return false
		}
	}
	_, live := t.node.Roster().Live(t.self.Incarnation)
	return live && ctx.Err() == nil
}
