package worker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/session"
)

const (
	methodCall     = "worker.call"
	methodProgress = "worker.progress"

	// forwardMargin is added to a call's timeout, which the socket's node enforces.
	forwardMargin = 10 * time.Second
	// catchUpTimeout bounds the wait of a replica that has not yet heard of a caller.
	catchUpTimeout = 2 * time.Second
	// progressLinger bounds how long a result waits for the progress that came before it.
	progressLinger    = time.Second
	maxQueuedProgress = 64
)

// forwarded is a call on its way to the node that holds the socket. The answer is a reply.
type forwarded struct {
	From        hostRow      `json:"from"`
	Incarnation fsm.Position `json:"incarnation"`
	Socket      uint64       `json:"socket"`
	Call        tool.Call    `json:"call"`
	Relay       uint64       `json:"relay,omitempty"` // zero if nobody wants the progress
}

// relayed is progress on its way back.
type relayed struct {
	Relay    uint64        `json:"relay"`
	Progress tool.Progress `json:"progress"`
}

// relay is where the progress of a forwarded call goes.
type relay struct {
	mu     sync.Mutex
	report func(tool.Progress) // nil once the call is over
}

func (h *Hub) forward(
	ctx context.Context, from cluster.Member, to socketRef, call tool.Call, progress func(tool.Progress),
) reply {
	message := forwarded{
		From: hostRow{ID: from.ID, Name: from.Name}, Incarnation: from.Incarnation, Socket: to.socket, Call: call,
	}
	if progress != nil {
		message.Relay = h.relayIDs.Add(1)
		defer h.openRelay(message.Relay, progress)()
	}
	request, err := encode(message)
	if err != nil {
		return reply{Outcome: session.Failed(session.NotSent(err))}
	}
	ctx, cancel := context.WithTimeout(ctx, h.limits.call+forwardMargin)
	defer cancel()
	var r reply
	answer, err := h.node.Call(ctx, to.host.Member, methodCall, request)
	if errors.Is(err, cluster.ErrNotSent) {
		return reply{Declined: "the worker's node, " + to.host.Name + ", cannot be reached"}
	} else if err == nil {
		err = decode(answer, &r)
	}
	if err != nil {
		err = fmt.Errorf("no answer came from the worker's node, %s: %w", to.host.Name, err)
		return reply{Outcome: session.Failed(err)}
	}
	return r
}

func (h *Hub) handleCall(ctx context.Context, request []byte) ([]byte, error) {
	var message forwarded
	if err := decode(request, &message); err != nil {
		return encode(declined(err))
	}
	from := cluster.Member{ID: message.From.ID, Name: message.From.Name, Incarnation: message.Incarnation}
	if err := h.hearOf(ctx, from); err != nil {
		return encode(declined(errOutOfTouch))
	}
	return encode(h.onSocket(message.Socket, func(s *socket) reply {
		if message.Relay == 0 {
			return h.send(ctx, from, s, message.Call, nil)
		}
		back := progressSender{hub: h, to: from, relay: message.Relay}
		defer back.flush() // while the call still counts as in flight, so that a drain waits for it
		return h.send(ctx, from, s, message.Call, func(progress tool.Progress) { back.add(ctx, progress) })
	}))
}

// hearOf waits until the local replica can tell whether an incarnation is alive.
func (h *Hub) hearOf(ctx context.Context, member cluster.Member) error {
	if h.node.Store().Applied() >= member.Incarnation {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	return h.node.Await(ctx, member.Incarnation)
}

// progressSender sends a call's progress back in order, without holding up the
// socket. It costs nothing until there is some.
type progressSender struct {
	hub   *Hub
	to    cluster.Member
	relay uint64

	queue  chan tool.Progress
	cancel context.CancelFunc
	sender sync.WaitGroup
}

func (p *progressSender) add(ctx context.Context, progress tool.Progress) {
	if p.queue == nil {
		p.queue = make(chan tool.Progress, maxQueuedProgress)
		ctx, p.cancel = context.WithCancel(ctx)
		p.sender.Go(func() {
			for progress := range p.queue {
				if request, err := encode(relayed{Relay: p.relay, Progress: progress}); err == nil {
					_, _ = p.hub.node.Call(ctx, p.to, methodProgress, request) // progress may be lost
				}
			}
		})
	}
	select {
	case p.queue <- progress:
	default:
	}
}

func (p *progressSender) flush() {
	if p.queue == nil {
		return
	}
	close(p.queue)
	defer p.cancel()
	defer time.AfterFunc(progressLinger, p.cancel).Stop()
	p.sender.Wait()
}

func (h *Hub) openRelay(id uint64, report func(tool.Progress)) (closeRelay func()) {
	r := &relay{report: report}
	h.relays.Store(id, r)
	return func() {
		h.relays.Delete(id)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.report = nil
	}
}

func (h *Hub) handleProgress(_ context.Context, request []byte) ([]byte, error) {
	var message relayed
	if err := decode(request, &message); err != nil {
		return nil, err
	}
	if found, ok := h.relays.Load(message.Relay); ok {
		r := found.(*relay)
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.report != nil {
			r.report(message.Progress)
		}
	}
	return nil, nil
}
