package cluster

import (
	"context"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/capability"
)

const methodLastWrite = "last_write"

// QuietBarrier is [Node.Barrier] for requests that anyone can send. The leader proves its lead by a round of
// heartbeats and not by an entry, so no disk is written.
func (n *Node) QuietBarrier(ctx context.Context) error {
	if n.Level() < capability.Level2 {
		return n.Barrier(ctx)
	}
	var lastWrite fsm.Position
	if err := n.askLeader(ctx, methodLastWrite, struct{}{}, &lastWrite); err != nil {
		return err
	}
	return n.Await(ctx, lastWrite)
}

// serveLastWrite answers from the replica, where a leader has applied each write before it acknowledges it.
func (n *Node) serveLastWrite(ctx context.Context, _ struct{}) (fsm.Position, error) {
	term := n.raft.CurrentTerm()
	if n.provenTerm.Load() != term { // what earlier leaders acknowledged is applied only with an entry of this term
		if err := n.verifyLeader(ctx); err != nil {
			return 0, err
		}
		n.provenTerm.Store(term)
	}
	if n.raft.ConfirmLead(ctx, term) != nil {
		return 0, errNotLeader
	}
	return n.store.LastWrite(), nil
}
