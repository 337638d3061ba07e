package conversation

import (
	"cmp"
	"errors"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
)

// How long a live move waits for what is in flight. A model call is then made
// again on the new node. A tool call has timed out by then.
const (
	modelGrace = 30 * time.Second
	CallGrace  = 65 * time.Second
)

// departure is a live move under way: the conversation starts nothing new, and
// leaves once nothing is in flight.
type departure struct {
	// request is the move that was asked for, or nil when the node is draining or stopping.
	request *request
	// The ends of the two graces.
	modelUntil, callsUntil time.Time
}

// alarm is when the next grace ends, or zero.
func (d *departure) alarm(now time.Time) time.Time {
	switch {
	case d == nil || !now.Before(d.callsUntil):
		return time.Time{}
	case now.Before(d.modelUntil):
		return d.modelUntil
	}
	return d.callsUntil
}

// depart begins a departure, in place of any other. Calls that still wait for
// a worker give up, so that the next owner sends them and none falls into doubt.
func (c *actor) depart(req *request) {
	if c.departure == nil {
		close(c.hurry)
	}
	now := wall.Now()
	c.departure = &departure{request: req, modelUntil: now.Add(cmp.Or(c.host.tuning.ModelGrace, modelGrace)), callsUntil: now.Add(CallGrace)}
}

// move hands the conversation over at once, or begins a departure that will answer the request.
func (c *actor) move(req *request) error {
	// A step's checks do not cover the roster, so the log cannot tell that such a refusal rests on an old one.
	if _, refusal := c.destination(req.Move.Node); refusal != nil {
		if err := c.catchUp(req); err != nil {
			return c.conclude(req, Response{}, err)
		}
	}
	if req.Move.Live && len(c.effects) > 0 && req.Move.Node != c.host.self.Name {
		// An empty step, so that a bad target or token is refused now, and holds nothing up.
		_, err := c.commit(req, func(s *step) error {
			_, err := c.destination(req.Move.Node)
			return err
		})
		if err != nil {
			return c.conclude(req, Response{}, err)
		}
		if c.departure != nil {
			c.departure.request.answer(Response{Error: protocol.Errorf(protocol.Conflict, "another move of this agent took its place")})
		}
		c.depart(req)
		return nil
	}
	return c.conclude(req, Response{}, c.moveNow(req))
}

func (c *actor) moveNow(req *request) error {
	_, err := c.commit(req, func(s *step) error {
		to, err := c.destination(req.Move.Node)
		switch {
		case err != nil:
			return err
		case c.head.Revision == 0 && c.id.Name != "":
			return protocol.Errorf(protocol.NotFound, "conversation %q has no messages yet, so there is nothing to move", c.id.Name)
		case to.Incarnation == c.host.self.Incarnation && c.owned():
			return nil
		case req.Move.Live:
			s.inputs = []turn.Input{turn.Resume{}}
		default:
			s.inputs = []turn.Input{turn.Cancel{Resolution: "moved"}}
		}
		s.act, s.wakes = eventlog.Moved, true
		if to.Incarnation != c.host.self.Incarnation {
			s.leave = &leave{to: to, reason: "moved"}
		}
		return nil
	})
	return err
}

// destination returns the member that an agent can be moved to under that name, or why there is none.
func (c *actor) destination(name string) (cluster.Member, error) {
	to, known := c.host.node.Roster().Named(name)
	switch {
	case !known:
		return to, protocol.Errorf(protocol.InvalidRequest, "node: the cluster has no node %q; GET /v1/deployment/nodes lists them", name)
	case to.Incarnation == 0:
		return to, protocol.Errorf(protocol.Conflict, "node %q is dead", name)
	case to.Draining:
		return to, protocol.Errorf(protocol.Conflict, "node %q is draining", name)
	}
	return to, nil
}

// successor is the node that should take an agent from this one, if this one is draining or stopping and another can.
func (h *Host) successor(agent protocol.AgentID) (cluster.Member, bool) {
	roster := h.node.Roster()
	if self, _ := roster.Live(h.self.Incarnation); !self.Draining {
		return cluster.Member{}, false
	}
	to, found := roster.Place(string(agent))
	return to, found && !to.Draining
}

// halting reports whether the node is stopping with nobody to take the agent.
func (h *Host) halting(agent protocol.AgentID) bool {
	if !h.stopping.Load() {
		return false
	}
	_, relieved := h.successor(agent)
	return !relieved
}

// tryToDepart begins, ends or completes a departure, as the roster and the effects now allow.
func (c *actor) tryToDepart() error {
	agent := c.id.Agent.ID
	_, relieved := c.host.successor(agent)
	halting := c.host.halting(agent)
	switch asked := c.departure != nil && c.departure.request != nil; {
	case !asked && !relieved && !halting:
		return c.stay()
	case c.departure == nil:
		c.depart(nil)
	}
	if !c.settled(halting) {
		return nil
	}

	if req := c.departure.request; req != nil {
		err := c.conclude(req, Response{}, c.moveNow(req))
		if err == nil && c.owned() {
			return errors.Join(c.stay(), c.tryToDepart())
		}
		return err
	}
	if halting {
		return errNotOwner
	}
	_, err := c.commit(nil, func(s *step) error {
		if to, relieved := c.host.successor(agent); relieved {
			s.inputs, s.leave = []turn.Input{turn.Resume{}}, &leave{to: to, reason: "drained"}
		}
		return nil
	})
	signal(c.poked)
	return err
}

// settled reports whether nothing in flight is worth waiting for, and calls off tool calls that are past their grace.
func (c *actor) settled(halting bool) bool {
	now := wall.Now()
	if run := c.head.Run; run != nil && run.Thinking != nil {
		return halting || !now.Before(c.departure.modelUntil)
	}
	if !now.Before(c.departure.callsUntil) {
		for _, abort := range c.effects {
			abort()
		}
	}
	return len(c.effects) == 0
}

// stay ends a departure, if there is one, and starts what it held back.
func (c *actor) stay() error {
	if c.departure == nil {
		return nil
	}
	c.departure, c.hurry = nil, make(chan struct{})
	return c.feed()
}
