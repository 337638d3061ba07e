package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/held"
	"github.com/wardrikd/wardrik/runtime/tool/session"
)

// A call that finds no worker looks again when the offers change, and also
// after a growing pause: a socket may stop being busy without any row saying so.
const (
	firstPause = 5 * time.Millisecond
	lastPause  = 500 * time.Millisecond
)

var (
	errNoWorker   = errors.New("no worker that offers it is connected")
	errOutOfTouch = errors.New("the worker's node is out of touch with the cluster")
	errFenced     = errors.New("the node that made the call no longer owns the conversation")
	errChanged    = errors.New("a hint is gone")
)

// reply is what became of a call at one socket.
type reply struct {
	Outcome tool.Outcome `json:"outcome,omitzero"`
	// Declined says why the call was not sent here, though it may be elsewhere or later.
	Declined string `json:"declined,omitempty"`
}

func declined(why error) reply { return reply{Declined: session.Failed(why).Text} }

// Call sends call once, to one of the workers that offer its tool, and waits
// for one if there is none. from is the incarnation that owns the conversation.
// progress may be nil. It must not block, and is not called once Call has returned.
func (h *Hub) Call(
	ctx context.Context, from cluster.Member, call tool.Call, progress func(tool.Progress),
) tool.Outcome {
	start := time.Now()
	r := h.offer(ctx, from, call, nil, progress)
	if r.Declined == "" {
		return r.Outcome
	}
	wait := h.limits.wait
	if call.Approved {
		wait = h.limits.approvedWait
	}
	patience, cancel := context.WithDeadline(ctx, start.Add(wait))
	defer cancel()
	rows := h.node.Store().Watch(versionKey)
	defer rows.Close()
	giveUp := func() tool.Outcome {
		return session.Failed(session.NotSent(fmt.Errorf("%s: %s", call.Name, r.Declined)))
	}
	for pause := firstPause; r.Declined != ""; pause = min(2*pause, lastPause) {
		select {
		case <-rows.C:
		case <-time.After(pause):
		case <-patience.Done():
			return giveUp()
		case <-call.Hurry:
			return giveUp()
		case <-h.life.Done():
			return session.Failed(session.NotSent(errStopping))
		}
		r = h.offer(ctx, from, call, call.Forbidden, progress)
	}
	return r.Outcome
}

// offer tries each socket in turn, until one does not decline the call.
// forbidden, unless nil, is asked after the offers are read, so it knows of any deny that is older than they are.
func (h *Hub) offer(
	ctx context.Context, from cluster.Member, call tool.Call, forbidden func() bool, progress func(tool.Progress),
) reply {
	o, err := h.offering(call)
	switch {
	case forbidden != nil && forbidden():
		return reply{Outcome: tool.Outcome{Fate: tool.Withheld}}
	case err != nil:
		return declined(err)
	case h.fenced(from):
		return reply{Outcome: session.Failed(session.NotSent(errFenced))}
	case len(o.socketRefs) == 0:
		return declined(errNoWorker)
	}
	var r reply
	first := o.turn.Add(1)
	for i := range uint64(len(o.socketRefs)) {
		socketRef := o.socketRefs[(first+i)%uint64(len(o.socketRefs))]
		if socketRef.host.ID == h.node.ID() {
			r = h.onSocket(socketRef.socket, func(s *socket) reply { return h.send(ctx, from, s, call, progress) })
		} else {
			r = h.forward(ctx, from, socketRef, call, progress)
		}
		if r.Declined == "" || ctx.Err() != nil {
			break
		}
	}
	return r
}

// onSocket runs use as one of a socket's calls in flight, if it takes another.
func (h *Hub) onSocket(id uint64, use func(*socket) reply) reply {
	s := h.socket(id)
	if s == nil {
		return declined(errHungUp)
	}
	if h.draining() && !s.outstaysDrain() {
		return declined(errDraining)
	}
	if err := s.begin(); err != nil {
		return declined(err)
	}
	defer s.finish()
	return use(s)
}

// send puts a call on one of this node's sockets, and holds it if it is long.
func (h *Hub) send(
	ctx context.Context, from cluster.Member, s *socket, call tool.Call, progress func(tool.Progress),
) reply {
	if !held.Long(call) {
		return h.exchange(ctx, from, s, call, progress)
	}
	var last reply
	outcome := h.held.Run(ctx, call, progress,
		func(ctx context.Context, call tool.Call, progress func(tool.Progress)) tool.Outcome {
			s.beginLong()
			defer s.finishLong()
			last = h.exchange(ctx, from, s, call, progress)
			if last.Declined != "" {
				return tool.Outcome{Fate: tool.NotSent, Text: last.Declined}
			}
			return last.Outcome
		})
	if outcome.Running {
		outcome.Receiver = s.grant.Principal
		return reply{Outcome: outcome}
	}
	return reply{Outcome: outcome, Declined: last.Declined}
}

// exchange writes a call to a socket, and waits for its answer.
func (h *Hub) exchange(
	ctx context.Context, from cluster.Member, s *socket, call tool.Call, progress func(tool.Progress),
) reply {
	var hints tool.Hints
	outcome, err := s.session.Call(session.WithGate(ctx, func() (err error) {
		hints, err = h.checkBeforeSend(from, s, call)
		if err == nil {
			h.receivers.add(call.ID, s.grant.Principal)
		}
		return err
	}), call, progress)
	switch {
	case err == nil:
		outcome.Outside = hints.Outside
		if outcome.Fate == tool.Awaiting {
			outcome.Receiver = s.grant.Principal
		}
	case errors.Is(err, errChanged):
		outcome = session.Changed(call)
	case errors.Is(err, errFenced):
		outcome = session.Failed(err)
	case errors.Is(err, session.ErrNotSent):
		return declined(err)
	case s.life.Err() != nil:
		// Only the cause's text: it may be the failure of another request, which was not sent.
		why := context.Cause(s.life).Error()
		outcome = session.Failed(fmt.Errorf("the worker's socket closed before it answered: %s", why))
	default:
		outcome = session.Failed(err)
	}
	return reply{Outcome: outcome}
}

// checkBeforeSend has the last word, just before a call is written to s. It returns that worker's hints.
func (h *Hub) checkBeforeSend(from cluster.Member, s *socket, call tool.Call) (hints tool.Hints, err error) {
	l, current := s.tools()
	own := l.byName[call.Name]
	switch {
	case h.fenced(from):
		return hints, errFenced
	case !h.node.InTouch():
		return hints, errOutOfTouch
	case s.life.Err() != nil:
		return hints, errHungUp
	case own == nil || !s.grant.Reaches(call.Target.Agent.Resource()):
		return hints, errWithdrawn
	case !call.Relies.Repeatable():
		return own.hints, nil
	case !current:
		return hints, errRelisting
	}
	all, err := h.offering(call)
	if err == nil && (!own.hints.Keeps(call.Relies) || len(all.socketRefs) > 0 && !all.hints.Keeps(call.Relies)) {
		err = errChanged
	}
	return own.hints, err
}
