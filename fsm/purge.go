package fsm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// purgeStep is about how many bytes of tables a purge rewrites before it lets go of the old ones.
	purgeStep = 64 << 20
	purgePoll = 20 * time.Millisecond
	// weighedRows is how many rows of a deleted range are weighed one by one. Pebble's estimate, which serves for the
	// rest, leaves out what has not been flushed.
	weighedRows = 512
)

// Garbage estimates the bytes of deleted rows that the store's files still hold, and gives the size of its tables.
func (s *Store) Garbage() (garbage, size uint64) {
	db, err := s.acquire()
	if err != nil {
		return 0, 0
	}
	defer db.release()
	// The count of deleted bytes starts again with the process, so the files have their say too.
	metrics := db.Metrics()
	size = uint64(metrics.Total().TablesSize)
	garbage = metrics.Table.Garbage.PointDeletionsBytesEstimate + metrics.Table.Garbage.RangeDeletionsBytesEstimate
	if snapshot, ok := s.snapshots.newestMeta(); ok {
		garbage += uint64(max(snapshot.Raft.Size-int64(size)-maxManifestSize, 0))
	}
	return max(garbage, s.deleted.Load()), size
}

// weighRest counts as deleted the iterator's row and all after it, up to the key end.
func (a *applier) weighRest(it *pebble.Iterator, end []byte) {
	for range weighedRows {
		a.weigh(it)
		if !it.Next() {
			return
		}
	}
	if db, err := a.store.acquire(); err == nil {
		defer db.release()
		size, _ := db.EstimateDiskUsage(it.Key(), end) // the count only decides when to purge
		a.store.deleted.Add(size)
	}
}

func (a *applier) weigh(it *pebble.Iterator) {
	value := it.LazyValue()
	a.store.deleted.Add(uint64(len(it.Key()) + value.Len()))
}

// Purge removes from the store's files every value that had been deleted or overwritten when it was called.
//
// A snapshot keeps the tables that it links, so Purge calls snapshot after each step, which must replace the newest
// with a later one. The disk then needs room for one step, and not for a second copy of the state.
func (s *Store) Purge(ctx context.Context, snapshot func(context.Context) error) error {
	through, deleted := s.Applied(), s.deleted.Load()
	db, err := s.acquireHealthy()
	if err != nil {
		return err
	}
	defer db.release()
	if err := s.until(ctx, func() (bool, error) { return !s.hasViewBefore(through), nil }); err != nil {
		return fmt.Errorf("wait for older views to close: %w", err)
	}
	if err := s.flush(db); err != nil {
		return err
	}
	steps, err := purgeSteps(db)
	if err != nil {
		return err
	}
	for _, step := range steps {
		if err := s.rewrite(ctx, db, step); err != nil {
			return fmt.Errorf("rewrite tables: %w", err)
		}
		if err := s.awaitRemoval(ctx, db); err != nil {
			return fmt.Errorf("wait for old tables to go: %w", err)
		}
		if err := snapshot(ctx); err != nil {
			return err
		}
	}
	if err := s.until(ctx, func() (bool, error) { return s.snapshots.keepsOne(), nil }); err != nil {
		return fmt.Errorf("wait for older snapshots to go: %w", err)
	}
	s.deleted.Add(-min(deleted, s.deleted.Load()))
	return nil
}

// purgeSteps cuts the whole key space into spans of about purgeStep.
func purgeSteps(db *database) ([]pebble.KeyRange, error) {
	levels, err := db.SSTables()
	if err != nil {
		return nil, err
	}
	tables := slices.Concat(levels...)
	slices.SortFunc(tables, func(a, b pebble.SSTableInfo) int {
		return bytes.Compare(a.Largest.UserKey, b.Largest.UserKey)
	})
	var steps []pebble.KeyRange
	start, size := []byte{0}, uint64(0)
	for i, table := range tables {
		size += table.Size
		end := append(bytes.Clone(table.Largest.UserKey), 0)
		if (size >= purgeStep || i == len(tables)-1) && bytes.Compare(start, end) < 0 {
			steps = append(steps, pebble.KeyRange{Start: start, End: end})
			start, size = end, 0
		}
	}
	return steps, nil
}

// rewrite compacts a span down to the last level. Pebble leaves alone a table there that nothing above overlaps,
// though it may hold rows that a view once kept, and their tombstones. Writing one of its keys again makes it overlap.
func (s *Store) rewrite(ctx context.Context, db *database, span pebble.KeyRange) error {
	if err := db.Compact(ctx, span.Start, span.End, false); err != nil {
		return err
	}
	levels, err := db.SSTables(pebble.WithProperties(), pebble.WithKeyRangeFilter(span.Start, span.End))
	if err != nil {
		return err
	}
	touched := false
	for _, table := range levels[len(levels)-1] {
		if p := table.Properties; table.Virtual || p.NumDeletions+p.NumRangeDeletions+p.SnapshotPinnedKeys > 0 {
			if err := s.touch(db, table.Smallest.UserKey); err != nil {
				return err
			}
			span.Start, touched = slices.MinFunc([][]byte{span.Start, table.Smallest.UserKey}, bytes.Compare), true
		}
	}
	if !touched {
		return nil
	}
	return db.Compact(ctx, span.Start, span.End, false)
}

// touch writes a key as it already is.
func (s *Store) touch(db *database, key []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	stored, closer, err := db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return db.Delete(key, pebble.NoSync)
	}
	if err != nil {
		return err
	}
	defer closer.Close()
	return db.Set(key, stored, pebble.NoSync)
}

// awaitRemoval waits until the tables that are out of use have left the directory, which a scan under way holds up.
func (s *Store) awaitRemoval(ctx context.Context, db *database) error {
	var waiting map[string]bool
	return s.until(ctx, func() (bool, error) {
		names, listErr := s.dir.fs.List(s.dir.join(db.name))
		levels, err := db.SSTables()
		unused := map[string]bool{}
		for _, name := range names {
			if strings.HasSuffix(name, ".sst") && (waiting == nil || waiting[name]) {
				unused[name] = true
			}
		}
		for _, table := range slices.Concat(levels...) {
			delete(unused, table.BackingSSTNum.String()+".sst")
		}
		waiting = unused
		return len(waiting) == 0, errors.Join(listErr, err)
	})
}

func (s *Store) hasViewBefore(p Position) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(slices.Collect(maps.Keys(s.views)), func(v *View) bool { return v.position < p })
}

func (ss *snapshotStore) keepsOne() bool {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	return len(ss.kept) <= 1
}

// until polls for a condition.
func (s *Store) until(ctx context.Context, holds func() (bool, error)) error {
	for {
		if held, err := holds(); held || err != nil {
			return err
		}
		select {
		case <-time.After(purgePoll):
		case <-s.stopped:
			return s.stopErr
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
