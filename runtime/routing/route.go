package routing

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	// searchTimeout is how long a request looks for an owner that answers. It outlasts a failover.
	searchTimeout = 10 * time.Second
	// retryPause is the longest wait between tries. A change of members ends it early.
	retryPause = 50 * time.Millisecond
)

// Route takes a request to the owner of a conversation, or to the node where it
// would wake, and follows it through moves and failovers.
func (r *Router) Route(
	ctx context.Context, target protocol.Target, request conversation.Request,
) (conversation.Response, error) {
	var none conversation.Response
	// An Ask is made once by its receipt, which lasts far longer than an ID.
	if request.Op != conversation.Ask {
		request.ID = r.store.NewID()
	}
	began, maxWait := time.Now(), request.MaxWait()
	giveUp := began.Add(searchTimeout)
	needsBarrier := !r.node.InTouch()
	for try := 0; ; try++ {
		if needsBarrier {
			if err := r.node.Barrier(ctx); err != nil {
				return none, err
			}
		}
		roster := r.node.Roster()
		to, err := r.locate(roster, target, &request)
		switch {
		case errors.Is(err, errUndefined) && needsBarrier:
			return none, conversation.NoSuchAgent(target.Agent)
		case errors.Is(err, errUndefined): // the replica may just be behind
			needsBarrier = true
			continue
		case err != nil:
			return none, err
		}

		if request.Wait != nil {
			request.Wait = new(max(maxWait-time.Since(began), 0))
		}
		sent := time.Now()
		response, err := r.send(ctx, to, request)
		// A request that an owner held, as it may, has not been searching all that time.
		hold := holdTime(request)
		wasHeld := hold > 0 && time.Since(sent) > time.Second && time.Since(began) < hold+maxWait
		switch {
		case ctx.Err() != nil:
			return none, ctx.Err()
		case err == nil && response.Error != nil:
			return none, response.Error
		case err == nil && !response.Elsewhere:
			return response, nil
		case wasHeld:
			giveUp = time.Now().Add(searchTimeout)
		case time.Now().After(giveUp):
			return none, protocol.Errorf(protocol.Unavailable,
				"no node is answering for agent %q; try again (a write may still take effect)", string(target.Agent))
		}
		needsBarrier = response.Elsewhere || !r.node.InTouch()
		// The first redirections are followed at once.
		if try > 1 || !response.Elsewhere {
			awaitChange(ctx, roster)
		}
	}
}

var errUndefined = errors.New("this replica does not have the agent")

func (r *Router) send(
	ctx context.Context, to cluster.Member, request conversation.Request,
) (conversation.Response, error) {
	if to.Incarnation == 0 {
		return conversation.Response{}, errNoHost
	}
	ctx, cancel := context.WithTimeout(ctx, searchTimeout+holdTime(request))
	defer cancel()
	return operate.call(ctx, r, to, request)
}

// locate addresses the request by this node's replica. A sleeping conversation wakes beside its agent's main one, if
// that is awake, and else where its agent's ID places it, unless it can wake here. to is zero if no node is live.
func (r *Router) locate(
	roster *cluster.Roster, target protocol.Target, request *conversation.Request,
) (to cluster.Member, err error) {
	read := rows.NewReader(r.store)
	agent, created := read.Agent(target.Agent)
	if created == 0 {
		return to, cmp.Or(read.Err(), errUndefined)
	}
	request.Conversation = agent.Conversation(target.Conversation)
	head := read.Claim(request.Conversation)
	request.Seen = max(created, head.Revision)

	to, found := roster.Live(head.Owner)
	if !found && target.Conversation != "" {
		to, found = roster.Live(read.Claim(agent.Conversation("")).Owner)
		found = found && !to.Draining
	}
	if !found && r.wakesHere(roster, target, request.Op) {
		to, found = roster.Live(r.current.Load().Incarnation())
	}
	if !found {
		to, _ = roster.Place(string(target.Agent))
	}
	return to, read.Err()
}

// wakesHere keeps an agent on the node that its caller talks to, where the caller's next requests need no forwarding,
// for as long as that leaves the nodes even.
func (r *Router) wakesHere(roster *cluster.Roster, target protocol.Target, op conversation.Op) bool {
	return target.Conversation == "" && (op == conversation.Ask || op == conversation.Spawn) &&
		r.current.Load() != nil && !r.stopping.Load() && !r.services.Room.Crowded() && r.node.CanTakeMore(roster)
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

// holdTime is how long the owner may rightly take over a request, beyond a commit.
func holdTime(request conversation.Request) time.Duration {
	if request.Move.Live {
		return conversation.CallGrace + searchTimeout
	}
	return request.MaxWait()
}
