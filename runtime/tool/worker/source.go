package worker

import (
	"context"

	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool/source"
)

// Source offers the tools of the workers that are connected to any node.
type Source struct{ Hub *Hub }

// Offer has tx check that the workers' tools are current. It is pending while a worker is expected back.
func (s Source) Offer(tx *rows.Tx, q source.Query) source.Offer {
	checks, err := s.Hub.checksFor(q.Agent.ID)
	tx.Fail(err)
	for _, check := range checks {
		tx.Require(check.Key, check.Revision)
	}
	specs, version, err := s.Hub.Offered(q.Agent.ID)
	tx.Fail(err)
	return source.Offer{Specs: specs, Revision: version.Revision, Pending: s.Hub.Expects(q.Agent.ID, specs)}
}

// Prepare waits for the workers that are expected back.
func (s Source) Prepare(ctx context.Context, q source.Query) {
	if !q.Listing {
		s.Hub.AwaitExpected(ctx, q.Agent.ID)
	}
}

// Call does not wait for the replica or a leader, since the hub checks the owner at the worker's socket.
func (s Source) Call(ctx context.Context, call source.Call) source.Result {
	return source.Result{Outcome: s.Hub.Call(ctx, call.Owner, call.Call, call.Progress)}
}

// Drain lets the calls on this node's sockets finish.
func (s Source) Drain(ctx context.Context) { s.Hub.Drain(ctx) }
