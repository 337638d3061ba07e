package fsm

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func (r *replica) databases() int {
	return len(slices.DeleteFunc(r.files(""), func(name string) bool {
		return !strings.HasPrefix(name, databasePrefix)
	}))
}

func TestRestoreReplacesTheStateUnderAnOpenView(t *testing.T) {
	leader, r := newReplica(t), newReplica(t)
	leader.put("a", "old", "gone", "")
	r.catchUpWith(leader)
	c := leader.command()
	c.Put("a", []byte("new"))
	c.Delete("gone")
	result := leader.run(c)

	v, exact, prefix := r.View(), r.Watch("untouched"), r.WatchPrefix("untouched")
	r.catchUpWith(leader)
	equal(t, "state", r.hash(), leader.hash())
	equal(t, "watches fired", fired(exact) && fired(prefix), true)
	equal(t, "restores", r.Stats().Restores, 2)
	equal(t, "in the store", value(t, r, "a"), "new")
	equal(t, "in the view", value(t, v, "a"), "old")
	equal(t, "a retry after the restore", r.run(c), result)
	v.Close()
	equal(t, "databases on disk", r.databases(), 1)
}

func TestRestoreReadsAStreamFromAnywhere(t *testing.T) {
	leader, r := newReplica(t), newReplica(t)
	leader.put("a", "1")
	stream := leader.stream(leader.snapshot(1))
	if err := r.Restore(io.NopCloser(bytes.NewReader(stream[:len(stream)/2]))); err == nil {
		t.Fatal("half a stream was restored")
	}
	equal(t, "databases on disk", r.databases(), 1)
	must(t, r.Restore(io.NopCloser(bytes.NewReader(stream))))
	equal(t, "state", r.hash(), leader.hash())
}

func TestCheckpointAheadOfItsIndex(t *testing.T) {
	leader, r := newReplica(t), newReplica(t)
	leader.put("a", "1")
	c := leader.command()
	c.Add("n", 1)
	second := leader.entry(c)
	leader.feed(second)
	r.installStream(1, leader.stream(leader.snapshot(1)))
	equal(t, "results of an entry that it had", len(r.feed(second)[0].Results), 0)
	equal(t, "state", r.hash(), leader.hash())
}

func TestOlderSnapshotDoesNotTakeTheStateBack(t *testing.T) {
	r := newReplica(t)
	r.put("a", "old")
	old := r.stream(r.snapshot(1))
	r.put("a", "new")
	r.snapshot(2)
	r.installStream(1, old)
	equal(t, "value", value(t, r, "a"), "new")
	equal(t, "restores", r.Stats().Restores, 1)
	r.restart()
	equal(t, "index of the snapshot", r.snapshotIndex(), 2)
	equal(t, "databases on disk", r.databases(), 1)
}

func TestOpenRestoresOnlyASnapshotThatIsAhead(t *testing.T) {
	leader, r := newReplica(t), newReplica(t)
	leader.put("a", "1")
	_, err := r.accept(3, leader.stream(leader.snapshot(3))) // entries 2 and 3 were Raft's own
	must(t, err)
	for _, restores := range []uint64{1, 0} {
		r.restart()
		equal(t, "state", r.hash(), leader.hash())
		equal(t, "restores", r.Stats().Restores, restores)
	}
}

func TestSnapshotIsPinnedWhileRead(t *testing.T) {
	r := newReplica(t)
	r.put("a", "1")
	id := r.snapshot(1)
	want := r.stream(id)
	_, reader, err := r.Snapshots().Open(id)
	must(t, err)
	r.put("a", "2")
	r.snapshot(2)
	got, err := io.ReadAll(reader)
	must(t, err)
	equal(t, "stream is whole", bytes.Equal(got, want), true)
	must(t, reader.Close())
	must(t, reader.Close())
	equal(t, "snapshots on disk", len(r.files(snapshotsDir)), 1)
}

func TestUnfinishedSnapshotsAreRemoved(t *testing.T) {
	r := newReplica(t)
	r.put("a", "1")
	stream := r.stream(r.snapshot(1))
	cancelled := r.createSink(2)
	_, err := cancelled.Write(stream[:len(stream)/2])
	must(t, err)
	must(t, cancelled.Cancel())
	equal(t, "a cancelled sink closed", cancelled.Close() == nil, false)
	equal(t, "an empty sink closed", r.createSink(3).Close() == nil, false)
	equal(t, "snapshots on disk", len(r.files(snapshotsDir)), 1)

	r.createSink(4)
	r.restart()
	equal(t, "snapshots on disk after a restart", len(r.files(snapshotsDir)), 1)
	equal(t, "index of the snapshot", r.snapshotIndex(), 1)
}

func TestDamagedStreamIsRefused(t *testing.T) {
	leader, r := newReplica(t), newReplica(t)
	leader.put("a", "1")
	stream := leader.stream(leader.snapshot(1))
	damaged := [][]byte{append(bytes.Clone(stream), 0)}
	for i := 0; i < len(stream); i += 7 {
		flipped := bytes.Clone(stream)
		flipped[i] ^= 0x80
		damaged = append(damaged, flipped, stream[:i])
	}
	for i, bad := range damaged {
		if _, err := r.accept(1, bad); err == nil {
			t.Fatalf("damaged stream %d was accepted", i)
		}
	}
	equal(t, "snapshots on disk", len(r.files(snapshotsDir)), 0)
	r.installStream(1, stream)
	equal(t, "state", r.hash(), leader.hash())
}

func TestUnknownSnapshotVersionStopsTheStore(t *testing.T) {
	r := newReplica(t)
	_, err := r.accept(1, []byte(snapshotMagic+"\x02"))
	equal(t, "the error names the version", errors.Is(err, ErrUnknownVersion), true)
	equal(t, "calls of OnFatal", len(r.fatal), 1)
	equal[any](t, "answer to an entry", r.Apply(r.entry()), <-r.fatal)
}

// No stream may write outside its directory, and one that is accepted must be as long as its files make it.
func FuzzSnapshotStream(f *testing.F) {
	source := directory{vfs.NewMem(), "/source"}
	must(f, source.create())
	must(f, source.writeFile("000001.sst", strings.NewReader("table")))
	must(f, source.writeFile("marker.empty", strings.NewReader("")))
	reader, err := newStreamReader(source, position(1, 1, lastSlot))
	must(f, err)
	seed, err := io.ReadAll(reader)
	must(f, err)
	f.Add(seed)
	f.Add(bytes.Replace(seed, []byte("000001.sst"), []byte("a/../../zz"), 1))
	f.Fuzz(func(t *testing.T, stream []byte) {
		into := directory{vfs.NewMem(), "/into"}
		at, unpackErr := unpackStream(bytes.NewReader(stream), into)
		names, err := into.fs.List("/")
		must(t, err)
		if len(names) > 0 {
			equal(t, "top of the file system", strings.Join(names, " "), "into")
		}
		if unpackErr == nil {
			again, err := newStreamReader(into, at)
			must(t, err)
			equal(t, "size", again.size, int64(len(stream)))
		}
	})
}
