package worker

import (
	"context"
	"time"

	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/source"
)

// Source offers the tools of the workers that are connected to any node.
type Source struct{ Hub *Hub }

// Offer has tx check that the workers' tools are current. It is pending while a worker is expected.
func (s Source) Offer(tx *rows.Tx, q source.Query) source.Offer {
	checks, err := s.Hub.checksFor(q.Agent.ID)
	tx.Fail(err)
	for _, check := range checks {
		tx.Require(check.Key, check.Revision)
	}
	specs, version, err := s.Hub.Offered(q.Agent.ID)
	tx.Fail(err)
	return source.Offer{Specs: specs, Revision: version.Revision, Pending: s.pending(q, specs)}
}

func (s Source) pending(q source.Query, offered []tool.Spec) bool {
	return s.Hub.Expects(q.Agent.ID, offered) || s.Hub.arriving(q, offered)
}

// Prepare waits for the workers that are expected.
func (s Source) Prepare(ctx context.Context, q source.Query) {
	for !q.Listing {
		if offered, _, err := s.Hub.Offered(q.Agent.ID); err != nil || !s.pending(q, offered) {
			return
		}
		select {
		case <-time.After(returnPoll):
		case <-ctx.Done():
			return
		}
	}
}

// Call does not wait for the replica or a leader, since the hub checks the owner at the worker's socket.
func (s Source) Call(ctx context.Context, call source.Call) source.Result {
	if call.Handle != "" {
		return source.Result{Outcome: s.Hub.held.Follow(ctx, call)}
	}
	return source.Result{Outcome: s.Hub.Call(ctx, call.Owner, call.Call, call.Progress)}
}

// Release calls off a held call.
func (s Source) Release(ctx context.Context, call source.Call, _ bool) { s.Hub.held.Release(ctx, call) }

// Drain lets the calls on this node's sockets finish.
func (s Source) Drain(ctx context.Context) { s.Hub.Drain(ctx) }
