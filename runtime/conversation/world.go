package conversation

import (
	"fmt"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/price"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/store/cold"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// A step is the machine's World. What it cannot answer fails its transaction.
var _ turn.World = (*step)(nil)

func (s *step) NextPlan() *turn.Plan {
	c := s.c
	message := s.nextMessage()
	s.sender = message.Account()
	s.next = s.planRun(message)
	if s.next != nil && message.Output != nil {
		s.next = s.planned(c.host.plans.WithOutput(s.next, message.Output))
	}
	if s.next == nil {
		s.unprepared = true
		return nil
	}
	return s.withRequiredTools(&s.next.Plan)
}

// nextMessage is the one whose run the step would start.
func (s *step) nextMessage() turn.Message {
	if head := s.c.head; head.Pending() > 0 {
		return s.Queued(head.Started())
	}
	for _, input := range s.inputs {
		switch ask := input.(type) {
		case turn.Ask:
			return turn.Message(ask)
		case turn.Delegated:
			return turn.Message(ask)
		}
	}
	return turn.Message{}
}

func (s *step) Queued(number uint64) (message turn.Message) {
	s.readOwn(func(r *rows.Reader) {
		if r.Load(s.c.id.Queued(number), &message) == 0 {
			r.Fail(fmt.Errorf("waiting message %d is missing", number))
		}
	})
	return message
}

func (s *step) Decided(interrupt string) (verdict protocol.Verdict) {
	s.readOwn(func(r *rows.Reader) { verdict = protocol.Verdict(r.Get(s.c.id.Verdict(interrupt)).Value) })
	return verdict
}

func (s *step) Context() []turn.Entry {
	s.Fail(s.c.loadHistory(s.request))
	return s.c.history.entries
}

func (s *step) Streamed() []model.Part { return s.c.live.freeze() }

func (s *step) Served() model.Served { return s.c.live.servedSoFar() }

// Cost adds no check on Settings: a call that ends by itself is priced from the replica too.
func (s *step) Cost(name string, usage model.Usage) *protocol.Cost {
	r := rows.NewReader(s.c.host.store)
	defer func() { s.Fail(r.Err()) }()
	return price.Of(s.c.host.settings.Read(r).Settings, name).Cost(model.Response{Usage: usage})
}

func (s *step) Down(name string) bool { return s.c.host.models.Down(s.c.id.Agent.ID, name) }

// Spent has the step check the meter that it read. Parallel conversations change that all the time, so after one
// conflict it is read after a barrier instead. Either way, each of them can overshoot by the one model call that it
// starts on this reading. A shared budget needs neither to let a call start, since the call's reservation is judged
// once it is committed.
func (s *step) Spent(budget policy.Budget, unsaved turn.Spend) bool {
	c := s.c
	if budget.Pool == "" && !c.meterContended {
		s.Fail(c.awaitOwnWrites(s.request))
		s.RequireMeter(c.id.Agent)
		s.checksMeter = true
		return s.Reader.Spent(c.id.Agent, s.now, budget, unsaved)
	}
	r := rows.NewReader(c.host.store)
	defer func() { s.Fail(r.Err()) }()
	if budget.Pool != "" && !r.Spent(c.id.Agent, s.now, budget, unsaved) {
		return false
	}
	s.Fail(c.catchUp(s.request))
	return r.Spent(c.id.Agent, s.now, budget, unsaved)
}

func (s *step) Forbids(call policy.Call) (policy.Decision, bool) {
	c := s.c
	current := c.host.settings.Read(&s.Reader)
	if c.imposed.stack == nil || c.imposed.revision != current.Revision {
		stack, err := policy.Compile(settings.Imposed(current.Settings, c.id.Agent.ID)...)
		s.Fail(err)
		if s.Err() != nil {
			return policy.Decision{}, false
		}
		c.imposed = imposed{revision: current.Revision, stack: stack}
	}
	return c.imposed.stack.Denies(call)
}

// readOwn reads rows that only the conversation writes. They need no checks beyond the one on its head.
func (s *step) readOwn(read func(*rows.Reader)) {
	s.Fail(s.c.readOwn(s.request, read))
}

// readOwn fails with errNotOwner if the rows have moved on from the head that the conversation holds.
func (c *actor) readOwn(req *request, read func(*rows.Reader)) error {
	if err := c.awaitOwnWrites(req); err != nil {
		return err
	}
	view := c.host.store.View()
	defer view.Close()
	r := rows.NewReader(cold.Through(c.ctx, c.host.blobs, view))
	if r.Get(c.id.Head()).Revision != c.head.Revision {
		r.Fail(errNotOwner)
	}
	read(r)
	return r.Err()
}

// history is the conversation's context, kept in memory so that a turn neither
// reads it again nor waits for the replica.
type history struct {
	loaded  bool
	summary string
	entries []turn.Entry
}

func (c *actor) loadHistory(req *request) error {
	if c.history.loaded {
		return nil
	}
	loaded := history{loaded: true}
	err := c.readOwn(req, func(r *rows.Reader) {
		loaded.summary = string(r.Get(c.id.Summary()).Value)
		loaded.entries = r.Entries(c.id, c.head.Context.From, c.head.History)
	})
	if err == nil {
		c.history = loaded
	}
	return err
}

// update follows a committed step.
func (h *history) update(before turn.State, out turn.Output) {
	if out.Cleared || before.History == before.FirstKept {
		*h = history{loaded: true}
	}
	if !h.loaded {
		return
	}
	h.entries = append(h.entries, out.Entries...)
	if out.Summary != nil {
		kept := int(out.State.History - out.State.Context.From)
		h.summary, h.entries = *out.Summary, append([]turn.Entry(nil), h.entries[len(h.entries)-kept:]...)
	}
}
