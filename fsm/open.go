package fsm

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	formatMarker   = "format"
	stateMarker    = "state"
	databasePrefix = "state-"

	// closeFlushLimit bounds the flush in Close, which a full disk would hold up for ever.
	closeFlushLimit = 10 * time.Second
)

// ErrLocked means that another store has the directory open.
var ErrLocked = errors.New("the data directory is in use by another process")

// Options configures a [Store]. The zero value is usable.
type Options struct {
	// FS is the file system. The default is the real one.
	FS vfs.FS
	// Logger receives warnings and errors. The default discards them.
	Logger *slog.Logger
	// OnFatal is called once, when the store meets something that it cannot apply or a disk that it cannot trust.
	// The store applies nothing after that, and the node should stop. It may be called from inside Raft or Pebble,
	// so it must not wait for either, nor call Close.
	OnFatal func(error)
}

// Open opens the store in dir, creating it if need be. If the newest snapshot is ahead of the stored state, as after
// a crash during a restore, Open restores it, so Raft should run with NoSnapshotRestoreOnStart.
func Open(dir string, opts Options) (*Store, error) {
	s := &Store{
		dir:     directory{cmp.Or(opts.FS, vfs.Default), dir},
		log:     cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
		onFatal: opts.OnFatal,
		watches: newWatchSet(),
		views:   map[*View]struct{}{},
		stopped: make(chan struct{}),

		hashRequests: make(chan *View, 1),
	}
	if err := s.lockDirectory(); err != nil {
		return nil, fmt.Errorf("open state in %s: %w", dir, err)
	}
	s.cache = pebble.NewCache(cacheSize())
	if err := s.load(); err != nil {
		s.stop(err)
		s.Close()
		if errors.Is(err, ErrDamaged) {
			return nil, err
		}
		return nil, fmt.Errorf("open state in %s: %w", dir, err)
	}
	return s, nil
}

func (s *Store) lockDirectory() (err error) {
	if err := s.dir.create(); err != nil {
		return err
	}
	s.lock, err = s.dir.fs.Lock(s.dir.join("LOCK"))
	// Failing to create the file gives a PathError. A lock held here or elsewhere gives errors of other kinds.
	if _, cannotCreate := errors.AsType[*fs.PathError](err); err != nil && !cannotCreate {
		return fmt.Errorf("%w (%w)", ErrLocked, err)
	}
	return err
}

func (s *Store) load() error {
	if err := s.loadLevel(); err != nil {
		return err
	}
	if err := s.loadDatabase(); err != nil {
		return err
	}
	if err := s.loadSnapshots(); err != nil {
		return err
	}
	return Damaged("the snapshot in "+s.dir.path, s.catchUpWithSnapshot())
}

// loadDatabase opens the database that the marker names, and removes those that a crash left beside it.
func (s *Store) loadDatabase() error {
	current, err := s.dir.marker(stateMarker)
	if err != nil {
		return err
	}
	db, err := s.openDatabase(cmp.Or(current, newDatabaseName()), current != "")
	if err != nil {
		return Damaged("the database in "+s.dir.path, err)
	}
	s.install(db)
	// Setting the marker even when it is unchanged makes it durable: the last process may have been killed between
	// moving it and syncing it, and the database that it named before is about to go.
	if err := s.dir.setMarker(stateMarker, db.name); err != nil {
		return err
	}
	names, err := s.dir.fs.List(s.dir.path)
	for _, name := range names {
		if strings.HasPrefix(name, databasePrefix) && name != db.name {
			s.discard(s.dir.sub(name))
		}
	}
	return err
}

func newDatabaseName() string { return databasePrefix + randomName() }

func randomName() string { return strings.ToLower(rand.Text()[:12]) }

// Close ends every view, wakes every watch, waits for reads under way and releases the directory. Shut Raft down
// first. It may be called more than once.
func (s *Store) Close() error {
	s.closeOnce.Do(func() {
		s.stop(ErrClosed)
		s.writing.Lock()
		s.mu.Lock()
		db, views := s.db, slices.Collect(maps.Keys(s.views))
		s.db = nil
		s.mu.Unlock()
		s.writing.Unlock()

		s.watches.notifyAll()
		for _, v := range views {
			v.Close()
		}
		if db != nil {
			if !errors.Is(s.stopErr, ErrDamaged) {
				s.closeErr = flushBeforeClose(db)
			}
			db.release()
		}
		s.inUse.Wait()
		s.cache.Unref()
		s.closeErr = cmp.Or(s.closeErr, s.lock.Close())
	})
	return s.closeErr
}

// flushBeforeClose spares the next start a replay. Nothing is lost without it.
func flushBeforeClose(db *database) error {
	flushed, err := db.AsyncFlush()
	if err != nil {
		return fmt.Errorf("flush state: %w", err)
	}
	select {
	case <-flushed:
		return nil
	case <-time.After(closeFlushLimit):
		return fmt.Errorf("flush state: not done after %v", closeFlushLimit)
	}
}
