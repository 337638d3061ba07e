package consensus

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

// deleteChunk is the most entries dropped in one transaction, which appends must wait for.
const deleteChunk = 256

const stalledAfter = 5 * time.Second

// A Log is Raft's entries, term and vote on disk.
type Log struct {
	*raftboltdb.BoltStore
	appended atomic.Int64              // bytes since the last snapshot
	writing  atomic.Pointer[time.Time] // when the append under way began
}

// OpenLog opens or creates the log at path.
func OpenLog(path string) (*Log, error) {
	store, err := raftboltdb.New(raftboltdb.Options{
		Path:                    path,
		MsgpackUseNewTimeFormat: true,
		BoltOptions: &bbolt.Options{
			Timeout:         time.Second,
			NoFreelistSync:  true, // the list is rebuilt at open; entries are still synced
			FreelistType:    bbolt.FreelistMapType,
			InitialMmapSize: 1 << 30, // growing the map stalls every reader and writer
		},
	})
	if err != nil {
		return nil, fmt.Errorf("open Raft log: %w", err)
	}
	return &Log{BoltStore: store}, nil
}

// StoreLogs appends entries and syncs them.
func (l *Log) StoreLogs(entries []*raft.Log) error {
	for _, entry := range entries {
		l.appended.Add(int64(len(entry.Data)))
	}
	began := time.Now()
	l.writing.Store(&began)
	defer l.writing.Store(nil)
	return l.BoltStore.StoreLogs(entries)
}

// Stalled reports whether the disk has been sitting on an append. Raft does nothing else meanwhile but send heartbeats.
func (l *Log) Stalled() bool {
	began := l.writing.Load()
	return began != nil && time.Since(*began) >= stalledAfter
}

// DeleteRange drops entries in steps, in an order that leaves no gap if the process dies between two.
func (l *Log) DeleteRange(from, to uint64) error {
	first, err := l.FirstIndex()
	if err != nil {
		return err
	}
	for ; from <= first && to-from >= deleteChunk && from < to; from, first = from+deleteChunk, first+deleteChunk {
		if err := l.BoltStore.DeleteRange(from, from+deleteChunk-1); err != nil {
			return err
		}
	}
	return l.BoltStore.DeleteRange(from, to)
}

// IsMonotonic makes Raft empty the log when it installs a snapshot. Otherwise a deposed leader would keep its
// conflicting tail below the snapshot, and could one day replicate it.
func (*Log) IsMonotonic() bool { return true }

// dropSuperseded finishes that emptying, if the process died between installing a snapshot and doing it.
func (l *Log) dropSuperseded(snapshots raft.SnapshotStore) error {
	list, err := snapshots.List()
	if err != nil || len(list) == 0 {
		return err
	}
	first, firstErr := l.FirstIndex()
	last, lastErr := l.LastIndex()
	snapshot := list[0]
	if err := errors.Join(firstErr, lastErr); err != nil || last == 0 || first > snapshot.Index {
		return err
	}
	if last >= snapshot.Index {
		var entry raft.Log
		if err := l.GetLog(snapshot.Index, &entry); err != nil || entry.Term == snapshot.Term {
			return err
		}
	}
	return l.BoltStore.DeleteRange(first, last)
}
