package consensus

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"

	"github.com/wardrikd/wardrik/fsm"
)

// deleteChunk is the most entries dropped in one transaction, which a full journal must wait for.
const deleteChunk = 256

const stalledAfter = 5 * time.Second

const roomPoll = 100 * time.Millisecond

// A Log is Raft's entries, term and vote on disk.
type Log struct {
	*store
	appended atomic.Int64              // bytes since the last snapshot
	began    atomic.Pointer[time.Time] // when the append under way began
}

// OpenLog opens or creates the log at path.
func OpenLog(path string) (*Log, error) {
	s, err := openStore(vfs.Default, path)
	if errors.Is(err, fsm.ErrDamaged) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("open Raft log: %w", err)
	}
	// The journal holds what Bolt's file does, and the directory may be one that others can read.
	if err := os.Chmod(path+journalSuffix, 0o600); err != nil {
		return nil, errors.Join(fmt.Errorf("open Raft log: %w", err), s.Close())
	}
	return &Log{store: s}, nil
}

// StoreLog is StoreLogs for one entry.
func (l *Log) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs appends entries and syncs them.
func (l *Log) StoreLogs(entries []*raft.Log) error { return l.appendBy(l.store.StoreLogs, entries) }

func (l *Log) appendBy(store func([]*raft.Log) error, entries []*raft.Log) error {
	for _, entry := range entries {
		l.appended.Add(int64(len(entry.Data)))
	}
	began := time.Now()
	l.began.Store(&began)
	defer l.began.Store(nil)
	return store(entries)
}

// Set stores a vote. Like SetUint64, it waits while the disk is full, because Raft panics if it cannot store its term.
func (l *Log) Set(key, value []byte) error {
	return l.awaitRoom(func() error { return l.store.Set(key, value) })
}

// SetUint64 stores a term.
func (l *Log) SetUint64(key []byte, value uint64) error {
	return l.awaitRoom(func() error { return l.store.SetUint64(key, value) })
}

// awaitRoom makes a full disk look like one that hangs. Bolt rolls back a write that fails.
func (l *Log) awaitRoom(write func() error) error {
	l.began.Store(new(time.Now()))
	defer l.began.Store(nil)
	for {
		if err := write(); !errors.Is(err, syscall.ENOSPC) {
			return err
		}
		time.Sleep(roomPoll)
	}
}

// Stalled reports whether the disk has been sitting on an append, or has lost one that Raft takes for stored. Raft
// commits nothing meanwhile, but sends heartbeats.
func (l *Log) Stalled() bool {
	began, late := l.began.Load(), l.syncing.Load()
	return began != nil && time.Since(*began) >= stalledAfter || late != nil && late.stalled()
}

// DeleteRange drops entries in steps, in an order that leaves no gap if the process dies between two.
func (l *Log) DeleteRange(from, to uint64) error {
	first, firstErr := l.FirstIndex()
	last, lastErr := l.LastIndex()
	if err := errors.Join(firstErr, lastErr); err != nil {
		return err
	}
	// A log that a snapshot supersedes may reach past it, and what a step left of that would look like damage.
	if to >= last {
		return l.deleteAtOnce(from, to)
	}
	for ; from <= first && to-from >= deleteChunk && from < to; from, first = from+deleteChunk, first+deleteChunk {
		if err := l.deleteAtOnce(from, from+deleteChunk-1); err != nil {
			return err
		}
	}
	return l.deleteAtOnce(from, to)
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
	return l.deleteAtOnce(first, last)
}
