package consensus

import (
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"github.com/wardrikd/wardrik/cluster/beat"
)

// Raft counts entries, which here range from a few bytes to megabytes, so the log is bounded by size as well.
const (
	defaultSnapshotThreshold = 16 << 10
	defaultTrailingLogs      = 64 << 10
	snapshotBytes            = 128 << 20
	trailingBytes            = 256 << 20

	// The log is not cut while a snapshot is being sent or for catchUpTime after, so that the receiver finds the
	// entries that follow it however long the transfer took. That ends once heldBytes have been appended.
	catchUpTime = 30 * time.Second
	heldBytes   = 2 << 30

	// A start replays what follows the snapshot, so a node takes one early when it has little else to do: when
	// calmTime has brought no more than calmEntries and calmBytes.
	calmSnapshotEntries = 2 << 10
	calmSnapshotBytes   = 8 << 20
	calmTime            = time.Second
	calmEntries         = 64
	calmBytes           = 256 << 10

	// minTrailingLogs is longer than the uncommitted tail that a leader can have.
	minTrailingLogs = 16
	compactInterval = 200 * time.Millisecond
)

// compact takes snapshots, and so cuts the log, until the group stops.
func (g *Group) compact(covered uint64) {
	var trimmed, calmFrom uint64
	var calmSize int64
	calmSince := time.Now()
	for g.sleep(beat.Next(compactInterval)) {
		catchingUp, looping := g.transport.transfers()
		if looping {
			g.outgrowTail()
		}
		last, size := g.LastIndex(), g.cfg.Log.appended.Load()
		entries := last - min(last, covered)
		if last > calmFrom+calmEntries || size > calmSize+calmBytes || size < calmSize {
			calmFrom, calmSize, calmSince = last, size, time.Now()
		}
		if trimmed != covered && g.trim() {
			trimmed = covered
		}
		due := entries >= g.cfg.SnapshotThreshold || size >= snapshotBytes
		due = due && (!catchingUp || size >= heldBytes)
		convenient := (entries >= calmSnapshotEntries || size >= calmSnapshotBytes) &&
			time.Since(calmSince) >= calmTime && (!catchingUp || g.allHaveApplied(calmFrom))
		if !looping && !due && !convenient {
			continue
		}
		entrySize := uint64(size)/max(entries, 1) + 1
		err := g.cutLog(func() uint64 { return min(g.cfg.TrailingLogs, trailingBytes/entrySize) })
		// Raft logs a failure itself.
		if err == nil || errors.Is(err, raft.ErrNothingNewToSnapshot) {
			covered = last
			g.cfg.Log.appended.Add(-size)
		} else {
			g.sleep(time.Second)
		}
	}
}

// cutLog takes a snapshot, and keeps as many entries as trailing says once it is this call's turn.
func (g *Group) cutLog(trailing func() uint64) error {
	g.cutting.Lock()
	defer g.cutting.Unlock()
	g.reload(func(c *raft.ReloadableConfig) { c.TrailingLogs = max(minTrailingLogs, trailing()) })
	defer g.reload(func(c *raft.ReloadableConfig) { c.TrailingLogs = g.cfg.TrailingLogs })
	return g.Snapshot().Error()
}

// trim drops what the snapshot covers once no member needs it, and reports whether there is no more to do.
// A start reads the whole log.
func (g *Group) trim() bool {
	covered, err := snapshotIndex(g.cfg.Snapshots)
	if err != nil || !g.allHaveApplied(covered) {
		return false
	}
	first, err := g.log.FirstIndex()
	if err == nil && first != 0 && first+minTrailingLogs <= covered {
		err = g.log.DeleteRange(first, covered-minTrailingLogs)
	}
	if err != nil {
		g.cfg.Logger.Warn("cut the Raft log", "error", err) // the next snapshot tries again
	}
	return true
}

func (g *Group) allHaveApplied(index uint64) bool {
	for id := range g.Seats() {
		if id != g.cfg.ID && (g.cfg.Applied == nil || g.cfg.Applied(id) < index) {
			return false
		}
	}
	return true
}

// outgrowTail breaks the loop of hashicorp/raft#697: a follower whose conflicting tail reaches past the leader's
// snapshot rejects all that follows it, and is sent it again. A snapshot from beyond that tail ends this.
func (g *Group) outgrowTail() {
	g.cfg.Logger.Warn("a member needed the same snapshot twice; taking a newer one")
	for range minTrailingLogs {
		if g.Apply(g.cfg.EmptyEntry(), Timeout).Error() != nil {
			return
		}
	}
}
