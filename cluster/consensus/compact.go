package consensus

import (
	"errors"
	"time"

	"github.com/hashicorp/raft"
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

	// minTrailingLogs is longer than the uncommitted tail that a leader can have.
	minTrailingLogs = 16
	compactInterval = 250 * time.Millisecond
)

// compact takes snapshots, and so cuts the log, until the group stops.
func (g *Group) compact(covered uint64) {
	for g.sleep(compactInterval) {
		catchingUp, looping := g.transport.transfers()
		if looping {
			g.outgrowTail()
		}
		last, size := g.LastIndex(), g.cfg.Log.appended.Load()
		entries := last - min(last, covered)
		due := entries >= g.cfg.SnapshotThreshold || size >= snapshotBytes
		if !looping && (!due || catchingUp && size < heldBytes) {
			continue
		}
		entrySize := uint64(size)/max(entries, 1) + 1
		g.reload(func(c *raft.ReloadableConfig) {
			c.TrailingLogs = max(minTrailingLogs, min(g.cfg.TrailingLogs, trailingBytes/entrySize))
		})
		// Raft logs a failure itself.
		if err := g.Snapshot().Error(); err == nil || errors.Is(err, raft.ErrNothingNewToSnapshot) {
			covered = last
			g.cfg.Log.appended.Add(-size)
		} else {
			g.sleep(time.Second)
		}
	}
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
