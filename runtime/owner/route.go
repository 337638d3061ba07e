package owner

import (
	"context"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	// patience is how long a request looks for an owner that answers. It outlasts a failover.
	patience = 10 * time.Second
	// retryPause is the longest wait between tries. A change of members ends it early.
	retryPause = 50 * time.Millisecond
)

// Route takes a request to the owner of a conversation, or to the node where it
// would wake, and follows it through moves and failovers.
func (h *Host) Route(ctx context.Context, target protocol.Target, request Request) (Response, error) {
	// An Ask is made once by its receipt, which lasts far longer than an ID.
	if request.Op != Ask {
		request.ID = h.store.NewID()
	}
	began := time.Now()
	wait, giveUp, stale := request.Wait, began.Add(patience), !h.node.InTouch()
	for try := 0; ; try++ {
		if stale {
			if err := h.node.Barrier(ctx); err != nil {
				return Response{}, err
			}
		}
		roster := h.node.Roster()
		to, defined, err := h.locate(roster, target, &request)
		switch {
		case err != nil:
			return Response{}, err
		case !defined && stale:
			return Response{}, NoSuchAgent(target.Agent)
		case !defined:
			stale = true
			continue
		}

		if wait != nil {
			request.Wait = new(max(*wait-time.Since(began), 0))
		}
		sent := time.Now()
		response, err := h.send(ctx, to, request)
		switch {
		case ctx.Err() != nil:
			return Response{}, ctx.Err()
		case err == nil && response.Error != nil:
			return Response{}, response.Error
		case err == nil && !response.Elsewhere:
			return response, nil
		case request.lingers() > 0 && time.Since(sent) > time.Second && time.Since(began) < request.lingers()+valueOf(wait):
			giveUp = time.Now().Add(patience) // it had an owner until just now
		case time.Now().After(giveUp):
			return Response{}, protocol.Errorf(protocol.Unavailable,
				"no node is answering for agent %q; try again (a write may still take effect)", string(target.Agent))
		}
		stale = response.Elsewhere || !h.node.InTouch()
		if try > 1 || !response.Elsewhere {
			awaitChange(ctx, roster)
		}
	}
}

// lingers is how long the owner may rightly take over a request, beyond a commit.
func (r Request) lingers() time.Duration {
	if r.Move.Live {
		return callGrace + patience
	}
	return valueOf(r.Wait)
}

func valueOf(d *time.Duration) time.Duration {
	if d == nil {
		return 0
	}
	return *d
}

func (h *Host) send(ctx context.Context, to cluster.Member, request Request) (Response, error) {
	if to.Incarnation == 0 {
		return Response{}, errNoTenure
	}
	ctx, cancel := context.WithTimeout(ctx, patience+request.lingers())
	defer cancel()
	return operate.call(ctx, h, to, request)
}

// locate addresses the request by this node's replica. A sleeping conversation
// wakes beside its agent's main one, if that is awake, and else where its agent's
// ID places it. to is zero if no node is live.
func (h *Host) locate(roster *cluster.Roster, target protocol.Target, request *Request) (to cluster.Member, defined bool, err error) {
	r := rows.NewReader(h.store)
	agent, created := r.Agent(target.Agent)
	if created == 0 {
		return to, false, r.Err()
	}
	request.Conversation = agent.Conversation(target.Conversation)
	head := r.Claim(request.Conversation)
	request.Seen = max(created, head.Revision)

	to, found := roster.Live(head.Owner)
	if !found && target.Conversation != "" {
		to, found = roster.Live(r.Claim(agent.Conversation("")).Owner)
		found = found && !to.Draining
	}
	if !found {
		to, _ = roster.Place(string(target.Agent))
	}
	return to, true, r.Err()
}

func awaitChange(ctx context.Context, roster *cluster.Roster) {
	timer := time.NewTimer(retryPause)
	defer timer.Stop()
	select {
	case <-roster.Changed():
	case <-timer.C:
	case <-ctx.Done():
	}
}
