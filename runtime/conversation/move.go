package conversation

import (
	"cmp"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
)

// How long a live move waits for what is in flight.
const (
	// After modelGrace, a model call is given up, and made again on the new node.
	modelGrace = 30 * time.Second
	// CallGrace outlasts the timeout of a tool call.
	CallGrace = 65 * time.Second
)

// liveMove is a move under way: the conversation starts nothing new, and leaves once nothing is in flight.
type liveMove struct {
	// request is the move that was asked for, or nil when the node is draining or stopping.
	request *request
	// The ends of the two graces.
	modelUntil, callsUntil time.Time
}

// moveReason is why a conversation should leave its node.
type moveReason int

const (
	noReason moveReason = iota
	// requested: an operator asked for the move.
	requested
	// nodeDraining: the node is draining or stopping, and another can take the conversation.
	nodeDraining
	// nodeHalting: the node is stopping, and no other can take it. It is left for failover.
	nodeHalting
)

// movePhase is how far a live move has come.
type movePhase int

const (
	awaitingModel movePhase = iota
	awaitingCalls
	// abortingCalls: tool calls are past their grace. They are called off, and still report their fates.
	abortingCalls
	readyToLeave
)

// inFlight is what a move may have to wait for.
type inFlight struct {
	model bool
	calls int
}

// phase is where the move stands. A node that is halting has no use for a model's answer.
func (m *liveMove) phase(now time.Time, work inFlight, halting bool) movePhase {
	switch {
	case work.model && !halting && now.Before(m.modelUntil):
		return awaitingModel
	case work.model || work.calls == 0:
		return readyToLeave
	case now.Before(m.callsUntil):
		return awaitingCalls
	}
	return abortingCalls
}

// alarm is when the next grace ends, or zero.
func (m *liveMove) alarm(now time.Time) time.Time {
	switch {
	case m == nil || !now.Before(m.callsUntil):
		return time.Time{}
	case now.Before(m.modelUntil):
		return m.modelUntil
	}
	return m.callsUntil
}

// serveMove hands the conversation over at once, or begins a live move that will answer the request.
func (c *actor) serveMove(req *request) error {
	mustWait := req.Move.Live && len(c.effects) > 0 && req.Move.Node != c.host.self.Name
	if !mustWait {
		return c.conclude(req, Response{}, c.moveNow(req))
	}
	// An empty step, so that a bad target or token is refused now, and holds nothing up.
	_, err := c.commit(req, func(s *step) error {
		_, err := s.destination(req.Move.Node)
		return err
	})
	if err != nil {
		return c.conclude(req, Response{}, err)
	}
	c.beginMove(req)
	return nil
}

// beginMove makes the actor's state moving, in place of any other move. Calls that still
// wait for a worker give up, so that the next owner sends them and none falls into doubt.
func (c *actor) beginMove(req *request) {
	if c.move == nil {
		close(c.hurry)
	} else {
		replaced := protocol.Errorf(protocol.Conflict, "another move of this agent took its place")
		c.move.request.answer(Response{Error: replaced})
	}
	now := wall.Now()
	c.move = &liveMove{
		request:    req,
		modelUntil: now.Add(cmp.Or(c.host.tuning.ModelGrace, modelGrace)),
		callsUntil: now.Add(CallGrace),
	}
}

// endMove makes the actor's state awake again, and starts what the move held back.
func (c *actor) endMove() error {
	if c.move == nil {
		return nil
	}
	c.move, c.hurry = nil, make(chan struct{})
	return c.feed()
}

// steerMove begins, ends or completes a move, as the roster and the effects now allow.
func (c *actor) steerMove() error {
	reason := c.reasonToMove()
	if reason == noReason {
		return c.endMove()
	}
	if c.move == nil {
		c.beginMove(nil)
	}
	work := inFlight{calls: len(c.effects)}
	if run := c.head.Run; run != nil && run.ModelCall != nil {
		work = inFlight{model: true}
	}
	switch c.move.phase(wall.Now(), work, c.host.halting(c.id.Agent.ID)) {
	case abortingCalls:
		for _, abort := range c.effects {
			abort()
		}
	case readyToLeave:
		return c.completeMove(reason)
	}
	return nil
}

func (c *actor) reasonToMove() moveReason {
	_, hasSuccessor := c.host.successor(c.id.Agent.ID)
	switch {
	case c.move != nil && c.move.request != nil:
		return requested
	case hasSuccessor:
		return nodeDraining
	case c.host.stopping.Load():
		return nodeHalting
	}
	return noReason
}

func (c *actor) completeMove(reason moveReason) error {
	// If the conversation is still here afterwards, the next round looks again at whether it may stay.
	defer signal(c.poked)
	switch reason {
	case requested:
		req := c.move.request
		err := c.conclude(req, Response{}, c.moveNow(req))
		if err != nil || !c.owned() {
			return err
		}
		// The move was refused. A drain may still want the conversation gone, and then nothing new may start.
		c.move.request = nil
		return nil
	case nodeDraining:
		_, err := c.commit(nil, func(s *step) error {
			if to, found := c.host.successor(c.id.Agent.ID); found {
				s.inputs, s.leave = []turn.Input{turn.Resume{}}, &leave{to: to, reason: "drained"}
			}
			return nil
		})
		return err
	default:
		return errNotOwner
	}
}

// moveNow hands the conversation over in one step.
func (c *actor) moveNow(req *request) error {
	_, err := c.commit(req, func(s *step) error {
		to, err := s.destination(req.Move.Node)
		switch {
		case err != nil:
			return err
		case c.head.Revision == 0 && c.id.Name != "":
			return protocol.Errorf(protocol.NotFound,
				"conversation %q has no messages yet, so there is nothing to move", c.id.Name)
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
func (s *step) destination(name string) (cluster.Member, error) {
	roster := s.c.host.node.Roster()
	s.Checks = append(s.Checks, roster.Unchanged())
	to, known := roster.Named(name)
	switch {
	case !known:
		return to, protocol.Errorf(protocol.InvalidRequest,
			"node: the cluster has no node %q; GET /v1/deployment/nodes lists them", name)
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
	_, hasSuccessor := h.successor(agent)
	return !hasSuccessor
}
