package consensus

import (
	"errors"
	"fmt"
)

// KeptEntries is how many entries must follow the last that [Group.Purge] removes.
const KeptEntries = minTrailingLogs

// ErrLogClosed means that the log's file could not be opened again after a purge, so the node must stop.
var ErrLogClosed = errors.New("the Raft log could not be opened again")

// Sending reports whether a snapshot is on its way to a member, which will need the entries that follow it.
func (g *Group) Sending() bool {
	g.transport.mu.Lock()
	defer g.transport.mu.Unlock()
	return g.transport.installing > 0
}

// Purge cuts the log through an index that has been applied, and leaves no byte of what was ever cut in its files.
func (g *Group) Purge(through uint64) error {
	err := g.cutLog(func() uint64 {
		last := g.LastIndex()
		return last - min(last, through)
	})
	if err != nil {
		return fmt.Errorf("take snapshot: %w", err)
	}
	first, err := g.cfg.Log.FirstIndex()
	if err != nil {
		return err
	}
	if first != 0 && first <= through {
		return fmt.Errorf("the log still begins at entry %d, and should begin after %d", first, through)
	}
	return g.log.unlessDamaged(g.cfg.Log.purge)
}

func (s *store) purge() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.drain(); err != nil {
		return err
	}
	if err := s.journal.wipe(); err != nil {
		return err
	}
	return s.bolt.shrink()
}

// wipe overwrites the records of earlier rounds, which a new salt only makes unreadable.
func (j *journal) wipe() error {
	const page = 4096 // see createJournal
	zeros := make([]byte, page)
	for at := j.end; at < markAt; at += page - at%page {
		if _, err := j.file.WriteAt(zeros[:min(page-at%page, markAt-at)], int64(at)); err != nil {
			return err
		}
	}
	return j.file.SyncData()
}
