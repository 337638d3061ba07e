package fsm

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// ErrClosed is the answer of a store or view that has been closed.
var ErrClosed = errors.New("the state store is closed")

// Store is one replica of the state. It is a [Reader] and Raft's FSM, and is safe for concurrent use.
type Store struct {
	dir     directory
	log     *slog.Logger
	onFatal func(error)
	lock    io.Closer
	cache   *pebble.Cache

	watches   *watchSet
	snapshots *snapshotStore
	clock     logClock
	restores  atomic.Uint64

	hashRequests chan *View    // holds one
	deleted      atomic.Uint64 // about how many bytes ranges have removed since the last purge

	level   atomic.Int64 // never ahead of the directory's marker
	raising sync.Mutex

	// writing is held to apply, restore or close. Readers never wait for it.
	writing sync.Mutex

	mu       sync.Mutex // never held across I/O
	db       *database  // nil once closed
	visible  progress   // what readers are sure to see
	advanced chan struct{}
	views    map[*View]struct{}

	stopOnce sync.Once
	stopped  chan struct{} // closed when the store will apply no more
	stopErr  error         // why; set before stopped is closed

	inUse     sync.WaitGroup // open databases, which Close waits for
	closeOnce sync.Once
	closeErr  error
}

// Stats describes a replica.
type Stats struct {
	Applied   Position
	LastWrite Position
	// LogTime is the greatest stamp applied.
	LogTime time.Time
	// Restores counts the snapshots that the store was given to restore since Open began.
	Restores uint64
	// Snapshots counts the snapshots taken or received since Open.
	Snapshots uint64
	// DiskBytes is the size of the database. Snapshots share most of their files with it.
	DiskBytes uint64
}

// Stats returns the current figures.
func (s *Store) Stats() Stats {
	p := s.progress()
	stats := Stats{
		Applied:   p.applied,
		LastWrite: p.lastWrite,
		LogTime:   time.UnixMilli(p.logTime),
		Restores:  s.restores.Load(),
		Snapshots: s.snapshots.committed.Load(),
	}
	if db, err := s.acquire(); err == nil {
		defer db.release()
		stats.DiskBytes = db.Metrics().DiskSpaceUsage()
	}
	return stats
}

// Applied is the end of the last entry applied: every command up to it can be read. It never goes back while the
// store is open.
func (s *Store) Applied() Position { return s.progress().applied }

// LastWrite is the position of the last command applied that changed a row.
func (s *Store) LastWrite() Position { return s.progress().lastWrite }

func (s *Store) progress() progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.visible
}

// WaitApplied waits until every command up to p can be read, ctx ends, or the store stops.
func (s *Store) WaitApplied(ctx context.Context, p Position) error {
	for {
		advanced := s.nextAdvance(p)
		if advanced == nil {
			return nil
		}
		select {
		case <-advanced:
		case <-s.stopped:
			return s.stopErr
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// nextAdvance returns a channel that closes when more is applied, or nil if p already is.
func (s *Store) nextAdvance(p Position) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p <= s.visible.applied {
		return nil
	}
	if s.advanced == nil {
		s.advanced = make(chan struct{})
	}
	return s.advanced
}

// publish announces progress that can already be read.
func (s *Store) publish(p progress) {
	s.clock.observe(p.logTime)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.visible = p
	if s.advanced != nil {
		close(s.advanced)
		s.advanced = nil
	}
}

// install makes db the current database, and takes over the caller's use of it.
func (s *Store) install(db *database) {
	s.mu.Lock()
	old := s.db
	s.db = db
	s.mu.Unlock()
	s.publish(db.applier.progress)
	s.watches.notifyAll()
	if old != nil {
		old.abandon()
	}
}

// acquire returns the current database, which stays open until the caller releases it.
func (s *Store) acquire() (*database, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db == nil || !s.db.users.acquire() {
		return nil, ErrClosed
	}
	return s.db, nil
}

// acquireHealthy is acquire for work that a failed store must not do.
func (s *Store) acquireHealthy() (*database, error) {
	if err := s.health(); err != nil {
		return nil, err
	}
	return s.acquire()
}

func (s *Store) health() error {
	select {
	case <-s.stopped:
		return s.stopErr
	default:
		return nil
	}
}

// stop reports whether this call was the one that stopped the store.
func (s *Store) stop(cause error) (first bool) {
	s.stopOnce.Do(func() {
		s.stopErr, first = cause, true
		close(s.stopped)
	})
	return first
}

// fail stops the store for good, tells its owner, and returns err.
func (s *Store) fail(err error) error {
	if s.stop(err) {
		s.log.Error("the state store has stopped", "error", err)
		if s.onFatal != nil {
			s.onFatal(err)
		}
	}
	return err
}
