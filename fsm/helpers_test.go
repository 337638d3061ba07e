package fsm

import (
	"io"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience bounds waits that end at once when the code is right.
const patience = time.Minute

// dawn is the log time at which tests begin.
var dawn = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// failer is what *testing.T and *rapid.T have in common.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

func equal[T comparable](t failer, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s = %+v, want %+v", what, got, want)
	}
}

// replica is a store, and the part that Raft plays for it.
type replica struct {
	*Store
	t     failer
	fs    vfs.FS
	index uint64
	now   time.Time
	ids   byte
	fatal chan error
}

const testDir = "/data/fsm"

func newReplica(t failer) *replica { return openReplica(t, vfs.NewMem()) }

func openReplica(t failer, fs vfs.FS) *replica {
	t.Helper()
	r := &replica{t: t, fs: fs, now: dawn, fatal: make(chan error, 2)}
	r.open()
	t.Cleanup(func() { must(t, r.Close()) })
	return r
}

func (r *replica) open() {
	r.t.Helper()
	s, err := Open(testDir, Options{FS: r.fs, OnFatal: func(err error) { r.fatal <- err }})
	must(r.t, err)
	r.Store = s
}

func (r *replica) restart() {
	r.t.Helper()
	must(r.t, r.Close())
	r.open()
}

func idAt(at time.Time, n byte) ID {
	id := firstID(at.UnixMilli())
	id[len(id)-1] = n
	return id
}

func (r *replica) command() *Command {
	r.ids++
	return &Command{ID: idAt(r.now, r.ids)}
}

func (r *replica) entry(commands ...*Command) *raft.Log {
	var encoded [][]byte
	for _, c := range commands {
		encoded = append(encoded, c.Encode())
	}
	r.index++
	return &raft.Log{Index: r.index, Term: 1, Type: raft.LogCommand, Data: EncodeEntry(r.now, encoded)}
}

func (r *replica) feed(logs ...*raft.Log) (results []*EntryResult) {
	r.t.Helper()
	for _, answer := range r.ApplyBatch(logs) {
		result, ok := answer.(*EntryResult)
		if !ok {
			r.t.Fatalf("apply: %v", answer)
		}
		results = append(results, result)
	}
	return results
}

func (r *replica) run(c *Command) Result {
	r.t.Helper()
	return r.feed(r.entry(c))[0].Results[0]
}

// put writes keys and values, given in pairs, in one command.
func (r *replica) put(pairs ...string) Position {
	r.t.Helper()
	c := r.command()
	for i := 0; i < len(pairs); i += 2 {
		c.Put(pairs[i], []byte(pairs[i+1]))
	}
	result := r.run(c)
	equal(r.t, "outcome", result.Outcome, Applied)
	return result.Position
}

func (r *replica) hash() [32]byte {
	r.t.Helper()
	_, sum, err := r.Hash()
	must(r.t, err)
	return sum
}

func (r *replica) createSink(index uint64) raft.SnapshotSink {
	r.t.Helper()
	voters := raft.Configuration{Servers: []raft.Server{{ID: "n1", Address: "n1"}}}
	k, err := r.Snapshots().Create(raft.SnapshotVersionMax, index, 1, voters, 1, nil)
	must(r.t, err)
	return k
}

// snapshot takes one that Raft records at index, in the steps that Raft takes.
func (r *replica) snapshot(index uint64) (id string) {
	r.t.Helper()
	pending, err := r.Snapshot()
	must(r.t, err)
	defer pending.Release()
	k := r.createSink(index)
	must(r.t, pending.Persist(k))
	must(r.t, k.Close())
	return k.ID()
}

// snapshotIndex is where Raft would start its replay.
func (r *replica) snapshotIndex() uint64 {
	r.t.Helper()
	metas, err := r.Snapshots().List()
	must(r.t, err)
	if len(metas) == 0 {
		return 0
	}
	return metas[0].Index
}

func (r *replica) stream(id string) []byte {
	r.t.Helper()
	meta, reader, err := r.Snapshots().Open(id)
	must(r.t, err)
	defer reader.Close()
	stream, err := io.ReadAll(reader)
	must(r.t, err)
	equal(r.t, "stream's size", int64(len(stream)), meta.Size)
	return stream
}

// accept stores a leader's stream, as Raft does before it restores.
func (r *replica) accept(index uint64, stream []byte) (id string, err error) {
	k := r.createSink(index)
	if _, err := k.Write(stream); err != nil {
		must(r.t, k.Cancel())
		return "", err
	}
	return k.ID(), k.Close()
}

func (r *replica) installStream(index uint64, stream []byte) {
	r.t.Helper()
	id, err := r.accept(index, stream)
	must(r.t, err)
	_, reader, err := r.Snapshots().Open(id)
	must(r.t, err)
	defer reader.Close()
	must(r.t, r.Restore(reader))
	r.index = index
}

func (r *replica) catchUpWith(leader *replica) {
	r.t.Helper()
	r.installStream(leader.index, leader.stream(leader.snapshot(leader.index)))
	r.ids = leader.ids
}

func (r *replica) files(dir string) []string {
	r.t.Helper()
	names, err := r.fs.List(r.fs.PathJoin(testDir, dir))
	must(r.t, err)
	return names
}

func value(t failer, from Reader, key string) string {
	t.Helper()
	row, err := from.Get(key)
	must(t, err)
	return string(row.Value)
}

// keys lists a range, each key followed by a space.
func keys(t failer, from Reader, r Range) (list string) {
	t.Helper()
	must(t, from.Scan(r, func(key string, _ Row) bool {
		list += key + " "
		return true
	}))
	return list
}

func fired(w *Watch) bool {
	select {
	case <-w.C:
		return true
	default:
		return false
	}
}
