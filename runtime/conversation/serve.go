package conversation

import (
	"errors"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/store"
	"github.com/wardrikd/wardrik/runtime/store/cold"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
)

// serve carries out a request. It returns only errors that end the conversation's goroutine.
func (c *actor) serve(req *request) error {
	if req.Op.bringsMessage() && !c.owned() {
		if err := cold.Warm(c.ctx, c.log(req), c.host.blobs, c.id, c.head.Context.From); err != nil {
			return c.conclude(req, Response{}, err)
		}
	}
	var response Response
	var err error
	switch req.Op {
	case Ask:
		response, err = c.ask(req)
	case Move:
		return c.serveMove(req)
	case Receive:
		err = c.receive(req)
	case Fire:
		err = c.fire(req)
	case Forget:
		return c.forget(req)
	case Collect:
		err = c.collect(req)
	case Attend:
		err = c.attend(req)
	default:
		response, err = c.operate(req)
	}
	return c.conclude(req, response, err)
}

// conclude answers a request, and passes on an error that is not just its refusal.
func (c *actor) conclude(req *request, response Response, err error) error {
	refusal, refused := errors.AsType[*protocol.Error](err)
	switch {
	case err == nil:
		req.answer(response)
	case errors.Is(err, store.ErrAppliedEarlier):
		req.answer(Response{Cancelled: req.Op == Cancel})
	case refused:
		req.answer(Response{Error: refusal})
	case errors.Is(err, fsm.ErrTooLarge):
		const why = "the request makes more than one step can store; send less"
		req.answer(Response{Error: protocol.Errorf(protocol.InvalidRequest, why)})
	case errors.Is(err, store.ErrContended):
		const why = "the agent's definition, tools or Settings keep changing; try again"
		req.answer(Response{Error: protocol.Errorf(protocol.Unavailable, why)})
	default:
		req.answer(c.failure(err))
		return err
	}
	return nil
}

// operate carries out the requests that are one step and need nothing else.
func (c *actor) operate(req *request) (Response, error) {
	s, err := c.commit(req, func(s *step) error {
		switch req.Op {
		case Cancel:
			// The queue goes on once the run ahead of it is gone.
			s.wakes = c.head.Run != nil
			s.inputs = []turn.Input{turn.Cancel{Resolution: "cancelled", DropQueue: req.DropQueue, Only: req.Run}}
		case Clear:
			if c.head.Revision != 0 {
				s.act, s.inputs = eventlog.Cleared, []turn.Input{turn.Clear{}}
			}
		case Decide:
			s.wakes = c.waitsOnAny(req.Decisions)
			s.inputs = []turn.Input{turn.Decide{Decisions: req.Decisions, By: req.Principal}}
		case Spawn:
			s.wakes, c.lastActive = true, wall.Now()
		case Stop:
			if c.owned() {
				s.act, s.leave = eventlog.Stopped, &leave{reason: "stopped"}
				s.inputs = []turn.Input{turn.Cancel{Resolution: "stopped", KeepParked: true}}
			}
		case Record:
			s.record(*req.Change)
		case Finish:
			return s.takeResult(req)
		case Kill, Measure:
			s.wakes = req.Op == Kill && c.awaits(req.Call)
			if !c.owned() && !s.wakes {
				return Asleep(c.id.Agent.ID)
			}
			if req.Op == Kill {
				s.inputs = []turn.Input{turn.Kill{ID: req.Call}}
			}
		default:
			return protocol.Errorf(protocol.NotSupported, "the agent's node is too old to %s", req.Op)
		}
		return nil
	})
	switch {
	case err != nil:
		return Response{}, err
	case req.Op == Measure:
		return Response{Runtime: c.measure()}, nil
	}
	return Response{Cancelled: len(s.out.Ended) > 0}, nil
}

// waitsOnAny tells a decision from the repeat of one, which changes nothing and so wakes nothing.
func (c *actor) waitsOnAny(decisions []protocol.Decision) bool {
	for _, interrupt := range c.head.OwnInterrupts() {
		for _, decision := range decisions {
			if decision.ID == interrupt.ID {
				return true
			}
		}
	}
	return false
}

// attend resumes the calls whose sender has signed in, and wakes a sleeping
// conversation whose approval has timed out. Loading has done all else.
func (c *actor) attend(req *request) error {
	if providers := c.head.SignIns(); len(providers) > 0 {
		_, err := c.commit(req, func(s *step) error {
			s.noteSignIns(providers...)
			return nil
		})
		return err
	}
	if c.owned() || !c.timedOut(wall.Now()) {
		return nil
	}
	return c.feed()
}

// timedOut reports whether an approval has expired, so that the next step resumes its run.
func (c *actor) timedOut(now time.Time) bool {
	expiry := c.head.Expiry()
	return !expiry.IsZero() && !now.Before(expiry)
}

func (c *actor) measure() *protocol.Runtime {
	held := len(c.encodedHead) + len(c.history.summary) + c.live.size()
	for _, entry := range c.history.entries {
		held += entry.Size()
	}
	return &protocol.Runtime{
		Agent: c.id.Agent.ID, Node: c.host.self.Name, MemoryBytes: int64(held),
		Processes: 1 + len(c.effects), MessageQueue: c.head.Pending(), Reductions: c.inputs,
	}
}
