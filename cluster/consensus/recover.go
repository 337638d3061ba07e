package consensus

import (
	"errors"
	"fmt"

	"github.com/hashicorp/raft"
)

// A Tail is where a stopped member's history ends.
type Tail struct {
	Index, Term uint64
	// Last is the newest entry, or nil if a snapshot covers them all.
	Last *raft.Log
}

// Tail reads the end of a log that Raft is not running on.
func (l *Log) Tail(snapshots raft.SnapshotStore) (t Tail, err error) {
	if err := l.dropSuperseded(snapshots); err != nil {
		return t, fmt.Errorf("check Raft log: %w", err)
	}
	list, listErr := snapshots.List()
	last, lastErr := l.LastIndex()
	if err := errors.Join(listErr, lastErr); err != nil {
		return t, fmt.Errorf("read Raft log: %w", err)
	}
	if len(list) > 0 {
		t.Index, t.Term = list[0].Index, list[0].Term
	}
	if last == 0 {
		return t, nil
	}
	t.Last = new(raft.Log)
	if err := l.GetLog(last, t.Last); err != nil {
		return t, fmt.Errorf("read log entry %d: %w", last, err)
	}
	t.Index, t.Term = max(t.Index, last), max(t.Term, t.Last.Term)
	return t, nil
}

// Replay applies every entry after an index, whether or not it is known to be committed: any may have been
// acknowledged.
func (l *Log) Replay(after uint64, to raft.FSM) error {
	first, firstErr := l.FirstIndex()
	last, lastErr := l.LastIndex()
	if err := errors.Join(firstErr, lastErr); err != nil {
		return fmt.Errorf("read Raft log: %w", err)
	}
	for index := max(first, after+1); index <= last; index++ {
		var entry raft.Log
		if err := l.GetLog(index, &entry); err != nil {
			return fmt.Errorf("read log entry %d: %w", index, err)
		}
		if err, failed := to.Apply(&entry).(error); failed {
			return err
		}
	}
	return nil
}

// Refound replaces the log with a snapshot of state, at index and term, in which one member has the only seat.
func (l *Log) Refound(id string, index, term uint64, state raft.FSM, snapshots raft.SnapshotStore) error {
	alone := raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(id), Address: raft.ServerAddress(id)}}}
	snapshot, err := state.Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Release()
	sink, err := snapshots.Create(raft.SnapshotVersionMax, index, term, alone, index, nil)
	if err != nil {
		return err
	}
	if err := snapshot.Persist(sink); err != nil {
		return err
	}
	return l.deleteAtOnce(0, index)
}
