package fsm

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestScan(t *testing.T) {
	r := newReplica(t)
	r.put("a", "", "b", "", "b/1", "", "b/2", "", "b\xff", "", "c", "", "\xff\xff", "")
	for want, span := range map[string]Range{
		"a b b/1 b/2 b\xff c \xff\xff ": {},
		"b b/1 b/2 b\xff ":              Prefix("b"),
		"b\xff ":                        Prefix("b\xff"),
		"\xff\xff ":                     Prefix("\xff"),
		"b/2 b/1 b ":                    Range{From: "b", Reverse: true}.Before("b\xff"),
		"b/2 ":                          Prefix("b/").After("b/1"),
		"b/1 b/2 ":                      Prefix("b/").After("a").Before("z"),
	} {
		equal(t, "keys", keys(t, r, span), want)
	}
	for _, empty := range []Range{Prefix("\x00"), Prefix("b").After("z"), Range{}.Before(""), {From: "c", To: "a"}} {
		equal(t, "keys", keys(t, r, empty), "")
	}
	equal(t, "the store's own row", value(t, r, progressKey), "")

	visits := 0
	must(t, r.Scan(Range{}, func(string, Row) bool { visits++; return visits < 2 }))
	equal(t, "visits", visits, 2)
}

func TestViewStaysAtItsPosition(t *testing.T) {
	r := newReplica(t)
	r.put("a", "old")
	v := r.View()
	equal(t, "position", v.Position(), r.Applied())
	r.put("a", "new", "b", "new")
	equal(t, "value", value(t, v, "a"), "old")
	equal(t, "keys", keys(t, v, Range{}), "a ")
	v.Close()
	v.Close()
	_, err := v.Get("a")
	equal(t, "read of a closed view", err, ErrClosed)
}

func TestWaitApplied(t *testing.T) {
	r := newReplica(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	done := make(chan error)
	go func() { done <- r.WaitApplied(ctx, position(1, 2, 0)) }()
	r.put("a", "1")
	r.put("a", "2")
	must(t, <-done)

	go func() { done <- r.WaitApplied(ctx, position(1, 3, 0)) }()
	cancel()
	equal(t, "cancelled wait", <-done, context.Canceled)

	go func() { done <- r.WaitApplied(t.Context(), position(1, 3, 0)) }()
	must(t, r.Close())
	equal(t, "wait on a closed store", <-done, ErrClosed)
}

func TestWatches(t *testing.T) {
	r := newReplica(t)
	for name, tc := range map[string]struct {
		write         func(*Command)
		exact, prefix bool
	}{
		"put":             {func(c *Command) { c.Put("p/k", nil) }, true, true},
		"add":             {func(c *Command) { c.Add("p/k", 1) }, true, true},
		"delete":          {func(c *Command) { c.Delete("p/k") }, true, true},
		"append":          {func(c *Command) { c.Append("p/", nil) }, false, true},
		"wider prefix":    {func(c *Command) { c.DeletePrefix("p") }, true, true},
		"range up to key": {func(c *Command) { c.DeleteRange("p/a", "p/k") }, false, true},
		"range before":    {func(c *Command) { c.DeleteRange("a", "p/") }, false, false},
		"other key":       {func(c *Command) { c.Put("p", nil) }, false, false},
		"refused":         {func(c *Command) { c.Require("p/k", 1); c.Put("p/k", nil) }, false, false},
	} {
		exact, closed, prefix := r.Watch("p/k"), r.Watch("p/k"), r.WatchPrefix("p/")
		closed.Close()
		closed.Close()
		c := r.command()
		tc.write(c)
		r.run(c)
		equal(t, name+": exact watch fired", fired(exact), tc.exact)
		equal(t, name+": prefix watch fired", fired(prefix), tc.prefix)
		equal(t, name+": closed watch fired", fired(closed), false)
		exact.Close()
		prefix.Close()
	}
	equal(t, "watches left", len(r.watches.exact)+len(r.watches.prefixes), 0)
}

func TestCloseEndsReadersSafely(t *testing.T) {
	r := newReplica(t)
	r.put("a", "1", "b", "2")
	v, w := r.View(), r.Watch("a")
	closed := make(chan error, 1)
	var seen string
	must(t, v.Scan(Range{}, func(key string, _ Row) bool {
		seen += key
		if key == "a" {
			go func() { closed <- r.Close() }()
			<-w.C
			_, err := r.Get("a")
			equal(t, "read while closing", err, ErrClosed)
		}
		return true
	}))
	must(t, <-closed)
	equal(t, "the scan under way saw", seen, "ab")

	for _, from := range []Reader{r, v, r.View()} {
		_, err := from.Get("a")
		equal(t, "get", err, ErrClosed)
		equal(t, "scan", from.Scan(Range{}, nil), ErrClosed)
	}
	_, _, err := r.Hash()
	equal(t, "hash", err, ErrClosed)
	equal[any](t, "apply", r.Apply(r.entry()), ErrClosed)
	equal(t, "restore", r.Restore(io.NopCloser(strings.NewReader(""))), ErrClosed)
	equal(t, "applied", r.Stats().Applied.Index(), 1)
}

func TestReadersRunThroughRestoresAndClose(t *testing.T) {
	leader, r := newReplica(t), newReplica(t)
	var readers sync.WaitGroup
	for range 3 {
		readers.Go(func() {
			w := r.Watch("a")
			defer w.Close()
			for {
				floor, v := r.Applied(), r.View()
				a, errA := v.Get("a")
				b, errB := v.Get("b")
				_, err := r.Get("a")
				v.Close()
				err = errors.Join(errA, errB, err)
				if errors.Is(err, ErrClosed) {
					return
				}
				if err != nil || a.Revision != b.Revision || v.Position() < floor ||
					a.Revision.Index() != v.Position().Index() {
					t.Errorf("view at %v, opened at %v, has revisions %v and %v; error %v", v.Position(), floor,
						a.Revision, b.Revision, err)
					return
				}
				select {
				case <-w.C:
				case <-time.After(100 * time.Microsecond):
				}
			}
		})
	}
	for i := range 60 {
		c := leader.command()
		c.Put("a", nil)
		c.Put("b", nil)
		entry := leader.entry(c)
		leader.feed(entry)
		if i%4 == 0 {
			r.catchUpWith(leader)
		} else {
			r.feed(entry)
		}
	}
	must(t, r.Close())
	readers.Wait()
}

func TestLockedDirectory(t *testing.T) {
	dir := t.TempDir()
	s, err := Open(dir, Options{})
	must(t, err)
	if _, err := Open(dir, Options{}); !errors.Is(err, ErrLocked) {
		t.Fatalf("second Open = %v, want ErrLocked", err)
	}
	must(t, s.Close())
	s, err = Open(dir, Options{})
	must(t, err)
	must(t, s.Close())
}

func TestOpenRefusesUnknownVersions(t *testing.T) {
	for name, spoil := range map[string]func(*replica) error{
		"the data directory": func(r *replica) error { return r.dir.setMarker(formatMarker, "200") },
		"the stored state":   func(r *replica) error { return r.db.Set([]byte(progressKey), []byte{2}, pebble.NoSync) },
		"the snapshot": func(r *replica) error {
			return r.snapshots.dir.sub(r.snapshot(1)).writeFile(metaFile, strings.NewReader(`{"version":2,"raft":[]}`))
		},
	} {
		fs := vfs.NewMem()
		r := openReplica(t, fs)
		r.put("a", "1")
		must(t, spoil(r))
		must(t, r.Close())
		for range 2 { // a failed Open leaves the directory unlocked and as it was
			if _, err := Open(testDir, Options{FS: fs}); !errors.Is(err, ErrUnknownVersion) ||
				!strings.Contains(err.Error(), name+" has version 2") {
				t.Fatalf("Open = %v, want the version of %s", err, name)
			}
		}
	}
}
