package consensus

import (
	"errors"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/wardrikd/wardrik/fsm"
)

func snapshotIndex(snapshots raft.SnapshotStore) (uint64, error) {
	list, err := snapshots.List()
	if err != nil || len(list) == 0 {
		return 0, err
	}
	return list[0].Index, nil
}

// Verify proves that the log holds every entry after the newest snapshot, as it was written. Raft may be running.
func (l *Log) Verify(snapshots raft.SnapshotStore, pace fsm.Pace) error {
	covered, err := snapshotIndex(snapshots)
	if err != nil {
		return err
	}
	if err := l.verifyFiles(); err != nil {
		return err
	}
	last, err := l.LastIndex()
	if err != nil {
		return err
	}
	return l.verifyEntries(covered+1, last, snapshots, pace)
}

// VerifyTrailing checks the entries that the snapshot covers, which are kept only for members that lag.
func (l *Log) VerifyTrailing(snapshots raft.SnapshotStore, pace fsm.Pace) error {
	covered, listErr := snapshotIndex(snapshots)
	first, firstErr := l.FirstIndex()
	if err := errors.Join(listErr, firstErr); err != nil || first == 0 {
		return err
	}
	return l.verifyEntries(first, covered, snapshots, pace)
}

func (l *Log) verifyEntries(from, to uint64, snapshots raft.SnapshotStore, pace fsm.Pace) error {
	// An entry costs at least this much of the pace, for the calls that reading it takes.
	const leastCost = 1 << 10
	for index := from; index <= to; index++ {
		var entry raft.Log
		if err := l.getExpected(index, &entry, snapshots); err != nil && !errors.Is(err, raft.ErrLogNotFound) {
			return err
		}
		if err := pace(max(len(entry.Data), leastCost)); err != nil {
			return err
		}
	}
	return nil
}

// getExpected is GetLog, for which it is damage to lack an entry between the snapshot and the end of the log.
func (l *Log) getExpected(index uint64, into *raft.Log, snapshots raft.SnapshotStore) error {
	if err := l.GetLog(index, into); !errors.Is(err, raft.ErrLogNotFound) {
		return err
	}
	// With appends held off the log can only shrink, so what it should hold afterwards it should have held before.
	l.writing.Lock()
	defer l.writing.Unlock()
	missing := l.GetLog(index, into)
	if !errors.Is(missing, raft.ErrLogNotFound) {
		return missing
	}
	last, lastErr := l.LastIndex()
	covered, listErr := snapshotIndex(snapshots)
	if err := errors.Join(lastErr, listErr); err != nil {
		return err
	}
	if covered < index && index <= last {
		return l.bolt.damaged(fmt.Errorf("entry %d is neither there nor in a snapshot", index))
	}
	return missing
}

// verifyFiles reads again what a start would: the journal, and the term and vote.
func (s *store) verifyFiles() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if !s.protected() {
		return nil
	}
	if _, err := s.readStable(); err != nil {
		return err
	}
	content, err := s.journal.read()
	if err != nil {
		return err
	}
	return s.checkMark(content)
}

// checkMark tells a torn tail, which was never acknowledged, from the loss of entries that were.
func (s *store) checkMark(content journalContent) error {
	last, err := s.bolt.LastIndex()
	if err != nil {
		return err
	}
	if n := len(content.entries); n > 0 {
		last = max(last, content.entries[n-1].Index)
	}
	switch {
	case !content.marked:
		return fsm.Damaged(s.journal.path, errors.New("the checksum of its mark does not match"))
	case last < content.mark:
		return fsm.Damaged(s.journal.path, fmt.Errorf("the log ends at entry %d, and had reached %d", last, content.mark))
	}
	return nil
}
