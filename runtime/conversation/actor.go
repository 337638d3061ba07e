package conversation

import (
	"context"
	crand "crypto/rand"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/plan"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
	"github.com/wardrikd/wardrik/runtime/store"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/telemetry"
)

// errNotOwner ends a conversation's goroutine in the ordinary way: the log says
// that it is asleep, forgotten or another's, or that this node's view was old.
var errNotOwner = errors.New("this node does not own the conversation")

// state is where an actor stands. It follows from the head and the move, so it cannot disagree with them.
type state int

const (
	// visiting: the conversation sleeps, or has just left this node. The actor answers its request, and ends.
	visiting state = iota
	// awake: this node owns the conversation, and starts whatever its machine asks for.
	awake
	// moving: this node still owns it, but starts nothing new, and waits for what is in flight. See liveMove.
	moving
	// quarantined: no node could run the conversation. The actor refuses its request or mends it, and ends.
	quarantined
)

func (c *actor) state() state {
	switch {
	case c.fault.Quarantined || c.head.Damaged:
		return quarantined
	case !c.owned():
		return visiting
	case c.move != nil:
		return moving
	}
	return awake
}

// actor is the goroutine that is a conversation's one writer.
type actor struct {
	host *Host
	id   rows.Conversation
	// ctx ends when the goroutine does, or the incarnation.
	ctx    context.Context
	cancel context.CancelFunc

	// What the actor waits for. Any goroutine may use these.
	inbox    chan *request
	outcomes chan outcome
	prepared chan struct{}
	panicked chan error
	poked    chan struct{}
	done     chan struct{}
	live     live
	status   atomic.Value // a protocol.Status, while it is owned

	// The goroutine alone uses the rest. Its memory may be ahead of the replica, never behind.
	head          rows.Head
	fault         rows.Fault
	serving       *request // the request in hand, if any
	encodedHead   []byte
	created       fsm.Position // the revision of the agent's row
	definition    rows.Definition
	plan          *plan.Plan // of the current run
	memo          planMemo
	imposed       imposed
	history       history
	effects       map[string]context.CancelFunc
	waiters       map[uint64]*waiter
	freshReceipts []freshReceipt
	received      messageFilter
	move          *liveMove      // nil unless it is moving
	span          *telemetry.Run // nil unless a run is being traced
	// hurry is closed while it is moving.
	hurry chan struct{}
	// meterContended is set once a step that checked the agent's meter has met a conflict.
	meterContended bool
	// preparing is set while the next run waits for servers to list their tools.
	preparing bool
	toolWait  toolWait
	// repliesUntil is when the last of the waiters gives up.
	repliesUntil time.Time
	lastActive   time.Time
	inputs       int64
	rand         *rand.Rand
}

// imposed is the policies that one revision of Settings imposes on the agent.
type imposed struct {
	revision fsm.Position
	stack    *policy.Stack
}

func newActor(h *Host, id rows.Conversation) *actor {
	var seed [16]byte
	_, _ = crand.Read(seed[:]) // it never fails
	c := &actor{
		host: h, id: id, lastActive: wall.Now(),
		panicked: make(chan error),
		inbox:    make(chan *request), outcomes: make(chan outcome), prepared: make(chan struct{}),
		poked: make(chan struct{}, 1), done: make(chan struct{}), hurry: make(chan struct{}),
		rand: rand.New(rand.NewPCG(binary.LittleEndian.Uint64(seed[:]), binary.LittleEndian.Uint64(seed[8:]))),
	}
	c.ctx, c.cancel = context.WithCancel(h.ctx)
	return c
}

// run serves the first request, and then goes on for as long as this node owns the conversation.
func (c *actor) run(first *request) {
	c.serving = first
	err := catchPanic(func() error { return c.loop(first) })
	c.span.Abandon()
	c.close(err)
}

func (c *actor) loop(first *request) error {
	redefined := c.host.store.Watch(c.id.Agent.Definition())
	defer redefined.Close()
	alarm := time.NewTimer(0)
	defer alarm.Stop()

	if err := c.load(first); err != nil {
		return err
	}
	if c.state() == quarantined {
		return c.serveQuarantined(first)
	}
	err := c.serve(first)
	for err == nil && c.state() != visiting {
		err = c.steerMove()
		if err == nil && c.state() != visiting {
			alarm.Reset(c.nextAlarm().Sub(wall.Now()))
			err = c.handleNext(alarm.C, redefined.C)
		}
	}
	return err
}

// handleNext waits for one thing to happen, and deals with it. An error ends the actor.
func (c *actor) handleNext(alarm <-chan time.Time, redefined <-chan struct{}) error {
	c.serving = nil
	select {
	case c.serving = <-c.inbox:
		return c.serve(c.serving)
	case err := <-c.panicked:
		return err
	case o := <-c.outcomes:
		defer close(o.taken)
		return c.advance(o.build)
	case <-alarm:
		return c.onAlarm()
	case <-redefined:
		return c.loadDefinition()
	case <-c.prepared:
		c.preparing = false
	case <-c.poked:
	case <-c.ctx.Done():
		return errNotOwner
	}
	return nil
}

func (c *actor) owned() bool { return c.head.Owner == c.host.self.Incarnation }

// failure is what a caller is told of an error that ends the goroutine.
func (c *actor) failure(err error) Response {
	if errors.Is(err, errNotOwner) || c.ctx.Err() != nil {
		return Response{Elsewhere: true}
	}
	return Response{Error: protocol.Errorf(protocol.Internal, "the agent's node failed; its log has the cause")}
}

// close ends the actor, and tells those who still wait for it.
func (c *actor) close(err error) {
	response := c.failure(err)
	failed := err != nil && !errors.Is(err, errNotOwner) && c.ctx.Err() == nil
	if c.move != nil {
		c.move.request.answer(Response{Elsewhere: true})
	}
	c.cancel()
	if failed {
		c.logFailure("dropped a conversation", err)
		// Before another actor can start, so that it sees the count.
		c.recordFailure(causeOf(err))
	}
	if err != nil {
		c.serving.answer(response)
	}
	c.host.remove(c.id)
	close(c.done)
	if c.owned() && c.head.Busy() {
		c.host.releaseIfForgotten(c.id)
	}
	if failed {
		signal(c.host.dropped)
	}
}

// releaseIfForgotten deletes the one row of a forgotten agent that its sweep cannot find.
// If that fails, the row goes with the rest of the incarnation's.
func (h *Host) releaseIfForgotten(id rows.Conversation) {
	if err := h.node.Barrier(h.ctx); err != nil {
		return
	}
	_, _ = store.Commit(h.ctx, h.node, store.Transaction{SkipIfNoWrites: true, Build: func(tx *rows.Tx) error {
		if !tx.Exists(id.Agent) {
			tx.Delete(rows.InHand(h.self.Incarnation) + id.Key())
		}
		return nil
	}})
}
