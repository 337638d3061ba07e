package fsm

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"
)

// Restore implements [raft.FSM]. It builds the snapshot's state beside the current one, swaps the two, and wakes
// every watch. Reads go on meanwhile, and after an error the current state stands.
//
// A snapshot that the store has already passed changes nothing. Both come from one log, so the store holds all that
// the snapshot does, and readers never see the state go back.
func (s *Store) Restore(snapshot io.ReadCloser) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.health(); err != nil {
		return err
	}
	if err := s.restore(snapshot); err != nil {
		return fmt.Errorf("restore snapshot: %w", err)
	}
	return nil
}

// catchUpWithSnapshot finishes a restore that a crash cut short. Raft replays only what follows its snapshot.
func (s *Store) catchUpWithSnapshot() error {
	meta, ok := s.snapshots.newestMeta()
	if !ok || meta.Position <= s.Applied() {
		return nil
	}
	_, snapshot, err := s.snapshots.Open(meta.Raft.ID)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	return s.Restore(snapshot)
}

func (s *Store) restore(snapshot io.ReadCloser) error {
	name := newDatabaseName()
	db, err := s.openAside(snapshot, name)
	if err != nil {
		s.discard(s.dir.sub(name))
		return err
	}
	s.restores.Add(1)
	if db.applier.applied < s.Applied() {
		db.abandon()
		return nil
	}
	return s.switchTo(db)
}

// switchTo makes a durable database the current one, and takes over the caller's use of it.
func (s *Store) switchTo(db *database) error {
	if err := s.dir.setMarker(stateMarker, db.name); err != nil {
		// The marker may name either database now, so both must stay.
		db.release()
		return s.fail(fmt.Errorf("switch to the restored state: %w", err))
	}
	s.install(db)
	return nil
}

func (s *Store) openAside(snapshot io.ReadCloser, name string) (*database, error) {
	promised, err := s.copySnapshot(snapshot, s.dir.sub(name))
	if err != nil {
		return nil, err
	}
	db, err := s.openDatabase(name, true)
	if err != nil {
		return nil, s.failOnUnknownVersion(err)
	}
	if reached := db.applier.applied; reached < promised {
		db.release()
		return nil, fmt.Errorf("its state is at %v, short of the %v that it claims", reached, promised)
	}
	return db, nil
}

// copySnapshot links the files of a snapshot that is kept here, and unpacks any other.
func (s *Store) copySnapshot(snapshot io.ReadCloser, into directory) (Position, error) {
	source := snapshot
	if wrapper, ok := source.(raft.ReadCloserWrapper); ok {
		source = wrapper.WrappedReadCloser()
	}
	if kept, ok := source.(*snapshotReader); ok && kept.checkpoint.fs == into.fs {
		return kept.position, linkCheckpoint(kept.checkpoint, into)
	}
	return s.receive(snapshot, into)
}

func (s *Store) receive(stream io.Reader, into directory) (Position, error) {
	at, err := unpackStream(stream, into)
	if err == nil {
		// The stream's checksum shows only that this is what the sender read.
		err = s.checkFiles(into, fullSpeed)
	}
	if err != nil {
		return 0, s.failOnUnknownVersion(fmt.Errorf("receive snapshot: %w", err))
	}
	return at, nil
}

// failOnUnknownVersion stops the store for the one error in a snapshot that sending it again cannot mend.
func (s *Store) failOnUnknownVersion(err error) error {
	if errors.Is(err, ErrUnknownVersion) {
		return s.fail(err)
	}
	return err
}

// linkCheckpoint shares the tables, which never change, and copies the small files that Pebble may write to.
func linkCheckpoint(from, into directory) error {
	names, err := from.fs.List(from.path)
	if err != nil {
		return err
	}
	if err := into.create(); err != nil {
		return err
	}
	for _, name := range names {
		place := vfs.Copy
		if strings.HasSuffix(name, tableSuffix) {
			place = vfs.LinkOrCopy
		}
		if err := place(from.fs, from.join(name), into.join(name)); err != nil {
			return err
		}
	}
	return into.sync()
}
