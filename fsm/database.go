package fsm

import (
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
)

const (
	tableSize = 8 << 20
	blockSize = 16 << 10

	maxManifestSize = 4 << 20

	// pebbleFormat is pinned because snapshots carry Pebble's files between nodes. Raising it needs a new
	// snapshotVersion.
	pebbleFormat = pebble.FormatTableFormatV6
)

// cacheSize bounds the blocks and memtables together. Both grow with use, so an idle store takes little. Without cgo
// they are on the Go heap, and never shrink: if they could fill GOMEMLIMIT, the node would refuse work for good.
func cacheSize() int64 { return min(max(debug.SetMemoryLimit(-1)/4, 8<<20), 128<<20) }

// database is one Pebble instance. A restore replaces it, and it closes when its last user lets go, so that
// neither readers nor the restore wait for the other.
type database struct {
	*pebble.DB
	name     string
	applier  *applier // guarded by Store.writing
	users    refCount
	obsolete atomic.Bool // remove the files after closing
}

func (db *database) release() { db.users.release() }

// abandon is release, for a database whose files should go with its last user.
func (db *database) abandon() {
	db.obsolete.Store(true)
	db.release()
}

// openDatabase returns the database with one user, the caller.
func (s *Store) openDatabase(name string, mustExist bool) (*database, error) {
	opts := s.pebbleOptions()
	opts.ErrorIfNotExists = mustExist
	opened, err := pebble.Open(s.dir.join(name), opts)
	if err != nil {
		return nil, fmt.Errorf("open database: %w", err)
	}
	db := &database{DB: opened, name: name}
	s.inUse.Add(1)
	db.users.start(func() {
		defer s.inUse.Done()
		if err := opened.Close(); err != nil {
			s.log.Warn("close database", "error", err)
		}
		if db.obsolete.Load() {
			s.discard(s.dir.sub(name))
		}
	})
	db.applier, err = newApplier(s, opened)
	if err != nil {
		db.release()
		return nil, err
	}
	return db, nil
}

func (s *Store) pebbleOptions() *pebble.Options {
	opts := &pebble.Options{
		FS:                          waitingFS{s.dir.fs, s.log},
		Cache:                       s.cache,
		DisableWAL:                  true,
		FormatMajorVersion:          pebbleFormat,
		MemTableSize:                uint64(s.cache.MaxSize() / 4),
		MemTableStopWritesThreshold: 3,
		// Commands write all over the key space, so each compaction out of level 0 rewrites most of the level below.
		// Fewer and larger ones take much less CPU.
		L0CompactionThreshold: 8,
		// A stalled write stalls the whole log, which is worse than slower reads while compaction catches up.
		L0StopWritesThreshold: 48,
		// Every snapshot copies the manifest.
		MaxManifestFileSize: maxManifestSize,
		Logger:              pebbleLogger{s},
		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) {
				if damage := s.blameDatabase(err); errors.Is(damage, ErrDamaged) {
					_ = s.fail(damage)
				} else {
					s.log.Error("state database", "error", err.Error())
				}
			},
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				_ = s.fail(Damaged(info.Path, info.Details))
			},
		},
	}
	opts.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	opts.TargetFileSizes[0] = tableSize
	for i := range opts.Levels {
		opts.Levels[i].BlockSize = blockSize
		opts.Levels[i].FilterPolicy = bloom.FilterPolicy(10)
	}
	return opts
}

type pebbleLogger struct{ store *Store }

func (l pebbleLogger) Infof(format string, args ...any) {
	l.store.log.Debug("state database", "detail", fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.store.log.Error("state database", "error", fmt.Sprintf(format, args...))
}

// Fatalf must not return: Pebble would carry on as if the failed write had been made.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	panic(l.store.fail(fmt.Errorf("state database: %s", fmt.Sprintf(format, args...))))
}

// refCount runs a function when the last user of something lets go.
type refCount struct {
	count atomic.Int64
	last  func()
}

// start counts the first user.
func (r *refCount) start(last func()) {
	r.last = last
	r.count.Store(1)
}

// acquire counts another user, unless the last has already let go.
func (r *refCount) acquire() bool {
	for {
		if n := r.count.Load(); n == 0 || r.count.CompareAndSwap(n, n+1) {
			return n > 0
		}
	}
}

func (r *refCount) release() {
	if r.count.Add(-1) == 0 {
		r.last()
	}
}
