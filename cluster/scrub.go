package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/capability"
)

const (
	defaultScrubInterval = time.Hour
	// firstScrubAfter leaves a node that has just started to catch up first.
	firstScrubAfter = time.Minute
	// scrubRate is the bytes a second that a scrub reads, and that a hash does.
	scrubRate = 16 << 20
	// A scrub at that rate takes a tenth of a core, so it slows to busyScrubRate while the node commits busyCommits
	// commands a second. A hash does not, since its view keeps old tables from being removed.
	busyScrubRate = 2 << 20
	busyCommits   = 256

	methodHash = "hash"
	// turnTime is long enough for pulses to tell two damaged nodes of each other.
	turnTime = time.Second
)

// pace limits one reader to scrubRate, or to busyRate while the node is busy.
func (n *Node) pace(busyRate time.Duration) fsm.Pace {
	const step = 256 << 10
	owed := 0
	return func(bytes int) error {
		for owed += bytes; owed >= step && n.ctx.Err() == nil; owed -= step {
			const rest = step * time.Second / scrubRate
			before := n.counters.applied.Load()
			sleep(n.ctx, rest, nil)
			if time.Duration(n.counters.applied.Load()-before)*time.Second >= busyCommits*rest {
				sleep(n.ctx, step*time.Second/busyRate-rest, nil)
			}
		}
		return n.ctx.Err()
	}
}

// scrub reads all of the node's files now and then, so that damage is found while the other copies are sound.
func (n *Node) scrub() {
	interval := n.cfg.Tuning.ScrubInterval
	for wait := min(interval, firstScrubAfter); sleep(n.ctx, wait, nil); wait = interval {
		pace, snapshots := n.pace(busyScrubRate), n.store.Snapshots()
		err := n.raftLog.Verify(snapshots, pace)
		if errors.Is(err, fsm.ErrDamaged) {
			n.raft.CutOff(err)
			return
		}
		for _, check := range []func() error{
			func() error { return n.raftLog.VerifyTrailing(snapshots, pace) },
			func() error { return n.store.Scrub(pace) },
			n.verifyIdentity,
		} {
			if err == nil {
				err = check()
			}
		}
		switch {
		case errors.Is(err, fsm.ErrDamaged):
			n.retireWhenSpared(err)
			return
		case err == nil:
			n.damage.scrubs.Add(1)
		case n.ctx.Err() == nil:
			n.log.Warn("scrub the data directory", "error", err)
		}
	}
}

// verifyIdentity finds damage while the node still knows who it is, and so can mend it.
func (n *Node) verifyIdentity() error {
	n.formation.mu.Lock()
	defer n.formation.mu.Unlock()
	_, err := readIdentity(n.cfg.Dir, true, n.cfg.Keys.IDs())
	if !errors.Is(err, fsm.ErrDamaged) {
		return err
	}
	n.log.Warn("writing this node's identity again", "damage", err)
	return n.formation.identity.save(n.cfg.Dir)
}

// retireWhenSpared is for damage that nothing has used yet, and that would be caught if anything did. Giving up a vote
// for it must not cost the quorum, so the node runs on until the others can do without it.
func (n *Node) retireWhenSpared(damage error) {
	n.damage.found.Store(&damage)
	n.log.Error("this node is damaged, and rebuilds itself once the others have a quorum without it; if it has no "+
		"others, take a backup now and restore it into an empty directory", "damage", damage)
	for sleep(n.ctx, turnTime, nil) {
		if n.canBeSpared() {
			n.raft.CutOff(damage)
		}
	}
}

func (n *Node) canBeSpared() bool {
	pulses := map[string]pulse{}
	seats := n.raft.Seats()
	for id := range seats {
		if id != n.self.ID && n.reachable(id) {
			pulses[id] = n.peers.state(id).pulse
		}
	}
	return n.InTouch() && isSpare(n.self.ID, seats, pulses)
}

// isSpare has damaged nodes take turns, in the order of their IDs. It counts on no voter that is out of touch: one that
// has just given up its vote can be reached until its process has closed.
func isSpare(self string, seats map[string]bool, pulses map[string]pulse) bool {
	voters, others := 0, 0
	for id, votes := range seats {
		if id < self && pulses[id].damaged {
			return false
		}
		if votes {
			voters++
		}
		if votes && pulses[id].inTouch {
			others++
		}
	}
	return !seats[self] || others > voters/2
}

// A stateHash is the hash of a replica at an entry that asked for one.
type stateHash struct {
	Position fsm.Position `json:"position"`
	Sum      string       `json:"sum"`
}

// requestHashes has every replica hash its state at the same entry, now and then, while this node leads.
func (n *Node) requestHashes() {
	for sleep(n.ctx, n.cfg.Tuning.ScrubInterval, nil) {
		if !n.IsLeader() || n.Level() < capability.Level2 {
			continue
		}
		if err := n.raft.Apply(fsm.EncodeHashRequest(n.stamp()), 0).Error(); err != nil {
			n.log.Debug("ask for a hash of the state", "error", err)
		}
	}
}

// compareHashes finds what no checksum can: a replica that was written wrong, by bad memory or a bug.
func (n *Node) compareHashes() {
	var retry <-chan time.Time
	for {
		select {
		case view := <-n.store.HashRequests():
			sum, err := view.Hash(n.pace(scrubRate))
			view.Close()
			if err != nil {
				n.log.Debug("hash the state", "error", err) // damage has stopped the store
				continue
			}
			n.damage.hash.Store(&stateHash{view.Position(), fmt.Sprintf("%x", sum)})
		case <-retry:
		case <-n.ctx.Done():
			return
		}
		retry = nil
		if !n.compareHash(*n.damage.hash.Load()) {
			retry = time.After(n.cfg.Tuning.ScrubInterval / 20) // the others may still be reading
		}
	}
}

// compareHash reports whether the voters have settled if this replica is right. Only a majority can say that it is not.
func (n *Node) compareHash(own stateHash) (settled bool) {
	voters, answers, votes := 0, 0, map[string]int{}
	for id, isVoter := range n.raft.Seats() {
		if !isVoter {
			continue
		}
		voters++
		var theirs stateHash
		ctx, cancel := context.WithTimeout(n.ctx, joinTimeout)
		if n.connected(id) && n.ask(ctx, id, methodHash, struct{}{}, &theirs) == nil && theirs.Position == own.Position {
			answers++
			votes[theirs.Sum]++
		}
		cancel()
	}
	for sum, count := range votes {
		if count <= voters/2 {
			continue
		}
		n.damage.comparisons.Add(1)
		if sum != own.Sum {
			n.damage.mismatches.Add(1)
			n.raft.CutOff(fsm.Damaged("the state in "+n.cfg.Dir,
				fmt.Errorf("at entry %d it differs from that of %d of %d voters", own.Position.Index(), count, voters)))
		}
		return true
	}
	if answers < voters {
		return false
	}
	n.damage.mismatches.Add(1)
	n.log.Error("the replicas differ, and no majority of them agrees: take a backup, and report this as a bug",
		"entry", own.Position.Index())
	return true
}

func (n *Node) serveHash(context.Context, struct{}) (stateHash, error) {
	if hash := n.damage.hash.Load(); hash != nil {
		return *hash, nil
	}
	return stateHash{}, nil
}
