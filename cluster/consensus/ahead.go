package consensus

import (
	"log/slog"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// Raft has the leader sync an entry and only then send it, so a commit waits for two syncs in a row. They may overlap
// if the leader does not count its own copy too soon (Ongaro's thesis, 10.2.1). Raft counts it at once, so instead it
// is not shown a follower's copy until the leader's is on the disk. No quorum is then complete without both.

// A lateSync is of entries that Raft already takes for stored. All before them are on the disk.
type lateSync struct {
	first uint64
	began time.Time
	done  chan struct{}
	err   error // set before done is closed
}

// sendsAhead reports whether entries cannot be committed without a follower's answer. It runs in Raft's main loop, which
// alone changes the state and the voters. A change of voters is never sent ahead, since it may leave only the leader.
func (g *Group) sendsAhead(entries []*raft.Log) bool {
	select {
	case <-g.started:
	default:
		return false
	}
	isNoCommand := func(entry *raft.Log) bool { return entry.Type != raft.LogCommand }
	isOtherVoter := func(s raft.Server) bool { return s.Suffrage == raft.Voter && string(s.ID) != g.cfg.ID }
	return g.State() == raft.Leader && len(entries) > 0 && !slices.ContainsFunc(entries, isNoCommand) &&
		slices.ContainsFunc(g.GetConfiguration().Configuration().Servers, isOtherVoter)
}

// storeAhead is StoreLogs, but may return before the sync. The sync keeps the lock, so no later entry, term or vote is
// written before it.
func (s *store) storeAhead(entries []*raft.Log, log *slog.Logger) error {
	s.writing.Lock()
	journaled, err := s.write(entries)
	if err != nil || !journaled {
		defer s.writing.Unlock()
		if err == nil {
			s.mark(entries)
		}
		return err
	}
	s.setTail(append(s.tail, entries...))
	late := &lateSync{first: entries[0].Index, began: time.Now(), done: make(chan struct{})}
	s.syncing.Store(late)
	go func() {
		defer s.writing.Unlock()
		defer close(late.done)
		if err := s.journal.sync(); err != nil {
			log.Error("sync the Raft log", "error", err)
			late.err = s.drain() // a second sync would prove nothing, so the entries are stored again from memory
		}
		if late.err == nil {
			s.mark(entries)
		}
	}()
	return nil
}

// awaitSynced returns nil once the log is on the disk up to index.
func (s *store) awaitSynced(index uint64) error {
	late := s.syncing.Load()
	if late == nil || index < late.first {
		return nil
	}
	<-late.done
	return late.err
}

// stalled reports whether the sync hangs, or has failed for good. Raft knows of neither, and would go on leading.
func (l *lateSync) stalled() bool {
	select {
	case <-l.done:
		return l.err != nil
	default:
		return time.Since(l.began) >= stalledAfter
	}
}
