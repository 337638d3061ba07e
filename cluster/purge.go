package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/cluster/beat"
	"github.com/wardrikd/wardrik/cluster/consensus"
	"github.com/wardrikd/wardrik/fsm"
)

const (
	// A node purges by itself once its garbage is this many bytes, and this share of its tables. So the work of
	// rewriting them is in proportion to what was deleted.
	minGarbage   = 4 << 20
	garbageShare = 4
	// minGarbageWhenLow is enough, whatever its share, while the disk is low.
	minGarbageWhenLow = 256 << 10
	// A purge is followed by a rest of purgeRest times its length, and of longestPurgeRest at most.
	purgeRest        = 4
	longestPurgeRest = 30 * time.Second
	// followerPatience is how long the log is kept for a member that is behind. After that it needs a snapshot.
	followerPatience = 30 * time.Second
)

// purges is what this process has purged.
type purges struct {
	turn     chan struct{} // holds a value while one runs
	mu       sync.Mutex
	through  fsm.Position
	restores uint64 // a snapshot from another member may bring back what was purged here
}

// Purged returns a position such that no value deleted or overwritten up to it is in any file of this node. It is 0
// until a purge has ended in this process.
func (n *Node) Purged() fsm.Position {
	restores := n.store.Stats().Restores
	n.purges.mu.Lock()
	defer n.purges.mu.Unlock()
	if restores != n.purges.restores {
		return 0
	}
	return n.purges.through
}

// Purge returns once [Node.Purged] has reached a committed position. It rewrites the state's tables, replaces the
// snapshot, cuts the Raft log, and copies what is left of that to a new file. It needs a quorum, and little free disk.
func (n *Node) Purge(ctx context.Context, through fsm.Position) error {
	ctx, cancel := within(ctx, n.ctx)
	defer cancel()
	select {
	case n.purges.turn <- struct{}{}:
		defer func() { <-n.purges.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if err := n.Await(ctx, through); err != nil {
		return err
	}
	for n.isRebuilding() { // the files that were set aside hold the values too
		if !sleep(ctx, repairPoll, nil) {
			return context.Cause(ctx)
		}
	}
	for n.Purged() < through {
		if err := n.purgeOnce(ctx); err != nil {
			return fmt.Errorf("purge: %w", err)
		}
	}
	return nil
}

func (n *Node) purgeOnce(ctx context.Context) error {
	began := n.store.Stats()
	// The log goes first if the disk is low, since that needs the least room and makes some for the rest.
	if n.ownDiskIsLow() {
		if err := n.purgeLog(ctx); err != nil {
			return err
		}
	}
	if err := n.store.Purge(ctx, n.replaceSnapshot); err != nil {
		return err
	}
	if err := n.purgeLog(ctx); err != nil {
		return err
	}
	n.measureDisk()
	n.purges.mu.Lock()
	defer n.purges.mu.Unlock()
	n.purges.through, n.purges.restores = began.Applied, began.Restores
	return nil
}

// replaceSnapshot takes one at a later index than any before, since only that supersedes them.
func (n *Node) replaceSnapshot(ctx context.Context) error {
	if err := n.advanceTo(ctx, n.raft.LastIndex()+2); err != nil {
		return err
	}
	return n.raft.Snapshot().Error()
}

// purgeLog removes every entry that has been applied so far.
func (n *Node) purgeLog(ctx context.Context) error {
	for patience := time.Now().Add(followerPatience); n.raft.Sending() && time.Now().Before(patience); {
		if !sleep(ctx, tick, nil) {
			return context.Cause(ctx)
		}
	}
	through := n.store.Applied()
	if err := n.advanceTo(ctx, through.Index()+consensus.KeptEntries); err != nil {
		return err
	}
	behind := func(id string) bool { return n.reachable(id) && n.peers.state(id).pulse.applied < through }
	for patience := time.Now().Add(followerPatience); time.Now().Before(patience); {
		if !slices.ContainsFunc(n.knownPeers(), behind) || !sleep(ctx, tick, nil) {
			break
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	err := n.raft.Purge(through.Index())
	if errors.Is(err, consensus.ErrLogClosed) {
		n.fail(fmt.Errorf("check the disk, and start the node again: %w", err))
	}
	return err
}

// advanceTo commits empty commands until the replica has applied an index.
func (n *Node) advanceTo(ctx context.Context, index uint64) error {
	for n.store.Applied().Index() < index {
		if _, err := n.commitAndAwait(ctx, &fsm.Command{}); err != nil {
			return err
		}
	}
	return nil
}

// reclaimSpace purges whenever enough has been deleted. On a low disk it also does so once after a start.
func (n *Node) reclaimSpace() {
	for rest := diskInterval; sleep(n.serving, rest, nil); {
		garbage, size := n.store.Garbage()
		rest = beat.Next(diskInterval)
		worthIt := garbage >= max(minGarbage, size/garbageShare)
		needed := n.ownDiskIsLow() && (garbage >= minGarbageWhenLow || n.Purged() == 0)
		if !worthIt && !needed || !n.InTouch() {
			continue
		}
		began := time.Now()
		err := n.Purge(n.serving, n.store.Applied())
		rest = min(max(purgeRest*time.Since(began), diskInterval), longestPurgeRest)
		switch {
		case err == nil:
			n.log.Info("gave back the space of deleted rows", "bytes", garbage, "took", time.Since(began))
		case n.serving.Err() == nil:
			n.log.Warn("could not give back the space of deleted rows, and will try again", "error", err)
		}
	}
}
