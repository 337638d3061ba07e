package consensus

import (
	"context"
	"time"

	"github.com/hashicorp/raft"
)

// confirmPause keeps a leader from spinning on the answers of members that have no vote.
const confirmPause = time.Millisecond

// ConfirmLead proves, without writing to a disk, that no other member had been elected when it was called.
// Raft's VerifyLeader does not: it counts answers to requests that were sent earlier, and those of non-voters.
func (g *Group) ConfirmLead(ctx context.Context, term uint64) error {
	g.transport.confirming.add(1)
	defer g.transport.confirming.add(-1)
	asked := g.transport.requests.Load()
	for round := 0; ; round++ {
		verified := make(chan error, 1)
		go func() { verified <- g.VerifyLeader().Error() }() // sends heartbeats now, and ends within the lease
		select {
		case err := <-verified:
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
		switch {
		case g.CurrentTerm() != term:
			return raft.ErrLeadershipLost
		case g.followedSince(asked, term):
			return nil
		case round > 0 && !g.sleep(confirmPause):
			return raft.ErrRaftShutdown
		}
	}
}

// followedSince reports whether a quorum has accepted requests of a term that were sent after the one numbered.
func (g *Group) followedSince(request, term uint64) bool {
	voters, following := 0, 0
	for id, votes := range g.Seats() {
		if !votes {
			continue
		}
		voters++
		if a := g.transport.answers(raft.ServerID(id)); id == g.cfg.ID || a.term == term && a.request > request {
			following++
		}
	}
	return following > voters/2
}
