package consensus

import (
	"io"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tally is a state machine that counts its restores.
type tally struct{ restores atomic.Int32 }

func (*tally) Apply(*raft.Log) any                   { return nil }
func (f *tally) Snapshot() (raft.FSMSnapshot, error) { return f, nil }
func (*tally) Persist(raft.SnapshotSink) error       { return nil }
func (*tally) Release()                              {}
func (f *tally) Restore(io.ReadCloser) error         { f.restores.Add(1); return nil }

func threeVoters() (c raft.Configuration) {
	for _, id := range []string{"a", "b", "c"} {
		c.Servers = append(c.Servers, raft.Server{ID: raft.ServerID(id), Address: raft.ServerAddress(id)})
	}
	return c
}

// disk holds a log of entries up to last in term 2 and, unless snapshot is 0, a snapshot of that index and term.
func disk(t *testing.T, last, snapshot, term uint64) (*Log, raft.SnapshotStore) {
	t.Helper()
	dir := t.TempDir()
	log, err := OpenLog(filepath.Join(dir, "raft.db"))
	check(t, err)
	t.Cleanup(func() { log.Close() })
	check(t, log.SetUint64([]byte("CurrentTerm"), term))
	entries := []*raft.Log{
		{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(threeVoters())},
	}
	for i := uint64(2); i <= last; i++ {
		entries = append(entries, &raft.Log{Index: i, Term: 2})
	}
	check(t, log.StoreLogs(entries))
	snapshots, err := raft.NewFileSnapshotStore(dir, 2, io.Discard)
	check(t, err)
	if snapshot > 0 {
		_, peers := raft.NewInmemTransport("")
		sink, err := snapshots.Create(1, snapshot, term, threeVoters(), 1, peers)
		check(t, err)
		check(t, sink.Close())
	}
	return log, snapshots
}

func TestOnlyALogThatASnapshotSupersedesIsDropped(t *testing.T) {
	for _, test := range []struct{ last, snapshot, term, want uint64 }{
		{9, 0, 2, 9}, {9, 5, 2, 9}, {9, 5, 3, 0}, {3, 5, 2, 0},
	} {
		log, snapshots := disk(t, test.last, test.snapshot, test.term)
		check(t, log.dropSuperseded(snapshots))
		if last, _ := log.LastIndex(); last != test.want {
			t.Errorf("%+v: the log ends at %d", test, last)
		}
	}
}

func TestDeleteRangeInSteps(t *testing.T) {
	log, _ := disk(t, 2000, 0, 2)
	check(t, log.DeleteRange(1, 3*deleteChunk+1))
	check(t, log.DeleteRange(1500, 2000))
	first, _ := log.FirstIndex()
	if last, _ := log.LastIndex(); first != 3*deleteChunk+2 || last != 1499 {
		t.Fatalf("the log holds %d to %d", first, last)
	}
}

// listen returns a loopback address and the connections made to it.
func listen(t *testing.T) (string, <-chan net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	conns := make(chan net.Conn, 64)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conns <- conn
			go func() {
				<-t.Context().Done()
				conn.Close()
			}()
		}
	}()
	return listener.Addr().String(), conns
}

// starter returns a function that starts one of a, b and c on what disk gives it.
func starter(t *testing.T) func(id string, last, snapshot, term uint64) (*Group, *tally) {
	addrs, incoming := map[string]string{}, map[string]<-chan net.Conn{}
	for _, id := range []string{"a", "b", "c"} {
		addrs[id], incoming[id] = listen(t)
	}
	return func(id string, last, snapshot, term uint64) (*Group, *tally) {
		log, snapshots := disk(t, last, snapshot, term)
		state := new(tally)
		g, err := Start(Config{
			ID: id, Log: log, FSM: state, Snapshots: snapshots, Logger: slog.New(slog.DiscardHandler),
			EmptyEntry: func() []byte { return nil },
			Network: Network{Incoming: incoming[id], Dial: func(id string) (net.Conn, error) {
				return net.Dial("tcp", addrs[id])
			}},
		})
		check(t, err)
		t.Cleanup(func() { g.Close() })
		return g, state
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func TestTailBeyondTheLeadersSnapshotDoesNotLoopForever(t *testing.T) {
	const tail = 15
	start := starter(t)
	start("a", 1, 5, 3)
	start("b", 1, 5, 3)
	deposed, state := start("c", tail, 0, 2)
	eventually(t, "the deposed leader to pass its tail", func() bool { return deposed.AppliedIndex() > tail })
	if state.restores.Load() < 2 {
		t.Fatal("the loop was not staged")
	}
}

func TestLeaderWithAHungDiskIsReplaced(t *testing.T) {
	start := starter(t)
	var groups []*Group
	for _, id := range []string{"a", "b", "c"} {
		g, _ := start(id, 1, 0, 2)
		groups = append(groups, g)
	}
	var hung *Group
	leaderOtherThanHung := func(g *Group) bool {
		return g != hung && g.State() == raft.Leader && g.Barrier(0).Error() == nil
	}
	eventually(t, "a leader", func() bool {
		i := slices.IndexFunc(groups, leaderOtherThanHung)
		if i >= 0 {
			hung = groups[i]
		}
		return i >= 0
	})
	began := time.Now().Add(-stalledAfter)
	hung.cfg.Log.began.Store(&began)
	eventually(t, "another leader", func() bool { return slices.ContainsFunc(groups, leaderOtherThanHung) })
}
