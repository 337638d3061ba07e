package fsm

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/raft"
)

// Snapshot implements [raft.FSM]. It captures nothing: Persist takes the state as it is by then, which may be ahead
// of the index that Raft records. That is sound, because a store skips the entries that it already has.
//
// A store that has stopped refuses, since Raft would cut from its log entries that were never applied.
func (s *Store) Snapshot() (raft.FSMSnapshot, error) {
	if err := s.health(); err != nil {
		return nil, err
	}
	return pendingSnapshot{s}, nil
}

type pendingSnapshot struct{ store *Store }

func (pendingSnapshot) Release() {}

func (p pendingSnapshot) Persist(to raft.SnapshotSink) (err error) {
	k, ok := to.(*sink)
	if !ok {
		return errors.Join(errors.New("take snapshot: Raft was not given Store.Snapshots"), to.Cancel())
	}
	k.meta.Position, err = p.store.checkpoint(k.checkpoint())
	if err != nil {
		return errors.Join(fmt.Errorf("take snapshot: %w", err), k.Cancel())
	}
	k.filled = true
	return k.Close()
}

// checkpoint makes the state durable, links its files into a new directory, and returns a position that they reach.
func (s *Store) checkpoint(into directory) (Position, error) {
	reached := s.Applied() // before acquire, or a restore in between could put it ahead of db
	db, err := s.acquireHealthy()
	if err != nil {
		return 0, err
	}
	defer db.release()
	// With no write-ahead log, a checkpoint holds only what has been flushed.
	if err := s.flush(db); err != nil {
		return 0, err
	}
	if err := db.Checkpoint(into.path); err != nil {
		return 0, s.failIfDamaged(s.blameDatabase(err))
	}
	return reached, s.failIfDamaged(Damaged("the database in "+s.dir.path, s.tryCheckpoint(into, reached)))
}

// tryCheckpoint opens a checkpoint as a receiver would. Pebble copies its manifest from the disk, and an open database
// never reads that, so it can be damaged unnoticed.
func (s *Store) tryCheckpoint(dir directory, promised Position) error {
	opts := s.pebbleOptions()
	opts.ReadOnly = true // it keeps the listener, without which Pebble panics at a bad block
	db, err := pebble.Open(dir.path, opts)
	if err != nil {
		return err
	}
	p, err := readProgress(db)
	if err == nil && p.applied < promised {
		err = fmt.Errorf("its files reach %v, short of %v", p.applied, promised)
	}
	return cmp.Or(err, db.Close(), dir.fs.Remove(dir.join("LOCK")))
}

// flush makes all that db holds durable, unless the store stops first.
func (s *Store) flush(db *database) error {
	flushed, err := db.AsyncFlush()
	if err != nil {
		return err
	}
	select {
	case <-flushed:
		return nil
	case <-s.stopped:
		return s.stopErr
	}
}
