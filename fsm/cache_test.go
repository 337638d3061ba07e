package fsm

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestRetriesOutliveTheCaches(t *testing.T) {
	r := newReplica(t)
	commands := make([]*Command, 2*idsPerGeneration+maxCachedRows)
	for i := range commands {
		c := &Command{ID: firstID(dawn.Add(time.Duration(i) * time.Millisecond).UnixMilli())}
		binary.BigEndian.PutUint64(c.ID[8:], uint64(i))
		c.Require(fmt.Sprint("absent/", i), 0)
		c.Add("count", 1)
		commands[i] = c
	}
	for range 2 {
		for chunk := range slices.Chunk(commands, MaxCommandsPerEntry) {
			r.feed(r.entry(chunk...))
		}
	}
	equal(t, "count", Counters([]byte(value(t, r, "count")), 1)[0], int64(len(commands)))
	equal(t, "the rows are bounded", len(r.db.applier.cache.rows) <= maxCachedRows, true)
	equal(t, "the IDs are bounded", len(r.db.applier.recent.young.tails) <= idsPerGeneration, true)
}

func TestChecksSeeALargeRangeDelete(t *testing.T) {
	r := newReplica(t)
	fill := r.command()
	for i := range 2 * maxPointDeletes {
		fill.Put(fmt.Sprintf("p/%03d", i), nil)
	}
	at := r.run(fill).Position
	check := r.command()
	check.Require(fmt.Sprintf("p/%03d", maxPointDeletes+1), at)
	equal(t, "before", r.run(check).Outcome, Applied)
	wipe := r.command()
	wipe.DeletePrefix("p/")
	r.run(wipe)
	equal(t, "after", r.run(check).Outcome, Refused)
}

func TestACachedRowIsNeitherAheadOfTheDatabaseNorBehindIt(t *testing.T) {
	r := newReplica(t)
	revision := func(from Reader) Position {
		row, err := from.Get("count")
		if err != nil {
			t.Error(err)
		}
		return row.Revision
	}
	stored := func() Position {
		v := r.View()
		defer v.Close()
		return revision(v)
	}
	var reader sync.WaitGroup
	var done atomic.Bool
	reader.Go(func() {
		for !done.Load() {
			if before, cached, after := stored(), revision(r.Store), stored(); cached < before || cached > after {
				t.Errorf("read revision %v between %v and %v", cached, before, after)
				return
			}
		}
	})
	for i := range 5000 {
		c := &Command{ID: firstID(dawn.Add(time.Duration(i) * time.Millisecond).UnixMilli())}
		c.Add("count", 1)
		r.feed(r.entry(c))
	}
	done.Store(true)
	reader.Wait()
}

func TestARevisionThatAReaderCachesIsNeverStale(t *testing.T) {
	r := newReplica(t)
	var reader sync.WaitGroup
	var next atomic.Pointer[string]
	next.Store(new("first"))
	reader.Go(func() {
		for key := next.Load(); key != nil; key = next.Load() {
			_, _ = r.Revision(*key)
		}
	})
	defer reader.Wait()
	defer next.Store(nil)
	for i := range 3000 {
		key := fmt.Sprint("row/", i)
		next.Store(&key)
		c := &Command{ID: firstID(dawn.Add(time.Duration(i) * time.Millisecond).UnixMilli())}
		c.Put(key, nil)
		written := r.run(c).Position
		got, err := r.Revision(key)
		must(t, err)
		equal(t, key, got, written)
	}
	r.db.applier.cache.mu.RLock()
	defer r.db.applier.cache.mu.RUnlock()
	equal(t, "rows that no command checked are cached", len(r.db.applier.cache.rows) > 0, true)
}
