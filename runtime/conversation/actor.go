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
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
	"github.com/wardrikd/wardrik/runtime/resolve"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/telemetry"
)

// errNotOwner ends a conversation's goroutine in the ordinary way: the log says
// that it is asleep, forgotten or another's, or that this node's view was old.
var errNotOwner = errors.New("this node does not own the conversation")

// historyLinger is how long an idle conversation keeps its history in memory.
const historyLinger = 30 * time.Second

// actor is the goroutine that is a conversation's one writer.
type actor struct {
	host *Host
	id   rows.Conversation
	// ctx ends when the goroutine does, or the incarnation.
	ctx    context.Context
	cancel context.CancelFunc

	inbox    chan *request
	outcomes chan outcome
	prepared chan struct{}
	poked    chan struct{}
	done     chan struct{}
	live     live
	status   atomic.Value // a protocol.Status, while it is owned

	// The goroutine alone uses the rest. Its memory may be ahead of the replica, never behind.
	head        rows.Head
	encodedHead []byte
	created     fsm.Position // the revision of the agent's row
	definition  resolve.Definition
	plan        *resolve.Plan // of the current run
	memo        resolve.Memo
	imposed     imposed
	history     history
	effects     map[string]context.CancelFunc
	waiters     map[uint64]*waiter
	admissions  []admission
	departure   *departure
	span        *telemetry.Run // nil unless a run is being traced
	// hurry is closed while there is a departure.
	hurry chan struct{}
	// preparing is set while the next run waits for servers to list their tools.
	preparing  bool
	lastActive time.Time
	inputs     int64
	rand       *rand.Rand
}

// imposed is the policies that one revision of Settings imposes on the agent.
type imposed struct {
	revision fsm.Position
	stack    *policy.Stack
}

// request is a request on its way through a conversation.
type request struct {
	Request
	response chan Response // with a buffer of one
}

// answer does nothing for a nil request, or after the first answer.
func (req *request) answer(response Response) {
	if req != nil {
		select {
		case req.response <- response:
		default:
		}
	}
}

func newActor(h *Host, id rows.Conversation) *actor {
	var seed [16]byte
	_, _ = crand.Read(seed[:]) // it never fails
	c := &actor{
		host: h, id: id, lastActive: wall.Now(),
		inbox: make(chan *request), outcomes: make(chan outcome), prepared: make(chan struct{}),
		poked: make(chan struct{}, 1), done: make(chan struct{}), hurry: make(chan struct{}),
		rand: rand.New(rand.NewPCG(binary.LittleEndian.Uint64(seed[:]), binary.LittleEndian.Uint64(seed[8:]))),
	}
	c.ctx, c.cancel = context.WithCancel(h.ctx)
	return c
}

// run serves the first request, and then goes on for as long as this node owns the conversation.
func (c *actor) run(first *request) {
	redefined := c.host.store.Watch(c.id.Agent.Definition())
	defer redefined.Close()
	timer := time.NewTimer(0)
	defer timer.Stop()

	err := c.load(first)
	if err == nil {
		err = c.serve(first)
	} else {
		first.answer(c.failure(err))
	}
	for err == nil && c.owned() {
		if err = c.tryToDepart(); err != nil || !c.owned() {
			break
		}
		timer.Reset(c.nextAlarm().Sub(wall.Now()))
		select {
		case req := <-c.inbox:
			err = c.serve(req)
		case o := <-c.outcomes:
			err = c.advance(o.build)
			close(o.taken)
		case <-timer.C:
			err = c.onAlarm()
		case <-redefined.C:
			err = c.loadDefinition()
		case <-c.prepared:
			c.preparing = false
		case <-c.poked:
		case <-c.ctx.Done():
			err = errNotOwner
		}
	}
	c.span.Abandon()
	c.close(err)
}

func (c *actor) owned() bool { return c.head.Owner == c.host.self.Incarnation }

// load reads the conversation from the replica, and resumes it if it was left
// with work. The replica may be behind: then the first commit is refused.
func (c *actor) load(first *request) error {
	if err := c.host.node.Await(c.ctx, first.Seen); err != nil {
		return errNotOwner
	}
	view := c.host.store.View()
	r := rows.NewReader(view)
	agent, created := r.Agent(c.id.Agent.ID)
	c.created, c.head = created, r.FullHead(c.id)
	if c.head.Run != nil {
		var pin rows.Pin
		r.Load(c.id.Pin(), &pin)
		c.plan = c.host.resolver.Follow(r, pin)
	}
	view.Close()
	var err error
	c.encodedHead, err = rows.Encode(&c.head)
	r.Fail(err)

	// The roster must not be older than the head, or a new owner would look fenced.
	if c.host.node.Await(c.ctx, c.head.Revision) != nil {
		return errNotOwner
	}
	_, taken := c.host.node.Roster().Live(c.head.Owner)
	switch {
	case r.Err() != nil:
		return r.Err()
	case agent != c.id.Agent || taken && !c.owned():
		return errNotOwner
	}
	if err := c.loadDefinition(); err != nil {
		return err
	}
	if !c.owned() && (c.head.Owner == 0 || !c.head.Busy()) {
		return nil
	}
	_, err = c.commit(nil, func(s *step) error {
		s.wakes, s.inputs = true, []turn.Input{turn.Resume{}}
		s.Delete(rows.Handed(c.head.Owner) + c.id.Key())
		return nil
	})
	return err
}

func (c *actor) loadDefinition() error {
	r := rows.NewReader(c.host.store)
	row := r.Get(c.id.Agent.Definition())
	if row.Revision != c.definition.Revision {
		c.definition = resolve.Definition{Revision: row.Revision}
		r.Decode(c.id.Agent.Definition(), row, &c.definition.Definition)
	}
	if r.Err() == nil && row.Revision == 0 {
		return errNotOwner
	}
	return r.Err()
}

// feed takes a step of inputs that no caller waits for.
func (c *actor) feed(inputs ...turn.Input) error { return c.advance(applying(inputs...)) }

// advance takes a step that no caller waits for. If an answer makes it too large, it is taken with
// one copy of the answer fewer. If that is too large as well, the run fails, and the answer is still metered.
func (c *actor) advance(build func(*step) error) error {
	_, err := c.commit(nil, build)
	for _, shrink := range []func(turn.Input) turn.Input{terse, tooLarge} {
		if !errors.Is(err, fsm.ErrTooLarge) {
			break
		}
		_, err = c.commit(nil, func(s *step) error {
			refusal := build(s)
			s.holds = true // what would start next can have a step of its own
			var outcome turn.Input
			if len(s.inputs) > 0 {
				outcome = s.inputs[0]
			}
			s.inputs, s.replanned = []turn.Input{shrink(outcome)}, nil
			return refusal
		})
	}
	return err
}

// terse is an answer that is not repeated in run.completed. No other input has a smaller form.
func terse(input turn.Input) turn.Input {
	thought, ok := input.(turn.Thought)
	if !ok {
		return tooLarge(input)
	}
	thought.Terse = true
	return thought
}

// tooLarge fails the run in place of an input, and keeps what an answer used.
func tooLarge(input turn.Input) turn.Input {
	const why = "the model's answer is too large to store"
	thought, ok := input.(turn.Thought)
	if !ok {
		return turn.Fail{Error: protocol.Errorf(turn.TooLarge, why)}
	}
	thought.Response.Parts, thought.Error = nil, &model.Error{Type: string(turn.TooLarge), Message: why}
	return thought
}

// due is when the machine next has something to do, or zero.
func (c *actor) due(now time.Time) time.Time {
	return c.head.Due(now, c.departure != nil || c.preparing)
}

func (c *actor) nextAlarm() time.Time {
	now := wall.Now()
	alarm := now.Add(time.Hour)
	consider := func(at time.Time) {
		if !at.IsZero() && at.Before(alarm) {
			alarm = at
		}
	}
	consider(c.due(now))
	consider(c.departure.alarm(now))
	if !c.head.Busy() {
		consider(c.lastActive.Add(c.idleAfter()))
		if c.history.loaded {
			consider(c.lastActive.Add(historyLinger))
		}
	}
	return alarm
}

func (c *actor) onAlarm() error {
	now := wall.Now()
	idle := now.Sub(c.lastActive)
	switch due := c.due(now); {
	case !due.IsZero() && !due.After(now):
		return c.feed()
	case c.head.Busy():
	case idle >= c.idleAfter():
		_, err := c.commit(nil, func(s *step) error {
			s.leave = &leave{reason: "idle"}
			return nil
		})
		return err
	case idle >= historyLinger:
		c.history = history{}
	}
	return nil
}

// failure is what a caller is told of an error that ends the goroutine.
func (c *actor) failure(err error) Response {
	if errors.Is(err, errNotOwner) || c.ctx.Err() != nil {
		return Response{Elsewhere: true}
	}
	return Response{Error: protocol.Errorf(protocol.Internal, "the agent's node failed; its log has the cause")}
}

func (c *actor) close(err error) {
	failed := err != nil && !errors.Is(err, errNotOwner) && c.ctx.Err() == nil
	if c.departure != nil {
		c.departure.request.answer(Response{Elsewhere: true})
	}
	c.cancel()
	c.host.remove(c.id)
	close(c.done)
	if c.owned() && c.head.Busy() {
		c.host.releaseIfForgotten(c.id)
	}
	if failed {
		c.host.log.Error("dropped a conversation", "agent", c.id.Agent.ID, "conversation", c.id.Name, "error", err)
		signal(c.host.dropped)
	}
}

// releaseIfForgotten deletes the one row of a forgotten agent that its sweep cannot find.
// If that fails, the row goes with the rest of the incarnation's.
func (h *Host) releaseIfForgotten(id rows.Conversation) {
	if r := rows.NewReader(h.store); h.node.Barrier(h.ctx) == nil && !r.Exists(id.Agent) && r.Err() == nil {
		command := fsm.Command{ID: h.store.NewID()}
		command.Delete(rows.InHand(h.self.Incarnation) + id.Key())
		_, _ = h.node.Commit(h.ctx, &command)
	}
}
