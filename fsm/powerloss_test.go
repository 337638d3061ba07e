package fsm

import (
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/hashicorp/raft"
)

// history is a log, and what a replica that never crashed made of it.
type history struct {
	logs    []*raft.Log       // logs[i] has index i+1
	hashes  [][32]byte        // by index
	streams map[uint64][]byte // by the index that Raft recorded
}

const historyLength = 60

func makeHistory(t *testing.T, random *rand.Rand) *history {
	leader := newReplica(t)
	h := &history{hashes: [][32]byte{leader.hash()}, streams: map[uint64][]byte{}}
	var earlier []*Command
	for leader.index < historyLength {
		leader.now = leader.now.Add(20 * time.Second)
		c := leader.command()
		if leader.index%25 == 24 {
			c.BeginEra(0, Replacement{Staged: "staged/", Keep: "0", Vacant: "vacant/"})
		}
		c.Append("staged/", AppendPacked(nil, fmt.Sprint("restored/", leader.index), Row{Revision: 1}))
		for range 30 {
			c.Put(fmt.Sprintf("%d/%d", random.IntN(3), random.IntN(500)), fmt.Append(nil, random.Uint64()))
		}
		if random.IntN(6) == 0 {
			c.DeletePrefix(fmt.Sprint(random.IntN(3)))
		}
		c.Add("count", 1)
		c.Append("log/", nil)
		earlier = append(earlier, c)
		log := leader.entry(c, earlier[random.IntN(len(earlier))])
		leader.feed(log)
		h.logs, h.hashes = append(h.logs, log), append(h.hashes, leader.hash())
		if leader.index%15 == 0 {
			recorded := leader.index - random.Uint64N(3)
			h.streams[recorded] = leader.stream(leader.snapshot(recorded))
		}
	}
	return h
}

// outage is a disk as a power cut left it.
type outage struct {
	disk   *vfs.MemFS
	during string
	logCut uint64 // Raft may have dropped the entries up to here
}

// flakyPower records what a disk would hold if the power failed just before a write, for a share of all writes.
type flakyPower struct {
	disk   *vfs.MemFS
	logCut atomic.Uint64

	mu      sync.RWMutex
	random  *rand.Rand
	oneIn   int
	outages []outage
}

func (p *flakyPower) wrap() vfs.FS {
	return errorfs.Wrap(cloneGuard{p.disk, &p.mu}, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			p.maybeFail(op.Path)
		}
		return nil
	}))
}

func (p *flakyPower) maybeFail(during string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.random.IntN(p.oneIn) != 0 {
		return
	}
	logCut := p.logCut.Load()
	survives := []int{0, 0, 30, 70, 100}[p.random.IntN(5)]
	disk := p.disk.CrashClone(vfs.CrashCloneCfg{
		UnsyncedDataPercent: survives, RNG: rand.New(rand.NewPCG(p.random.Uint64(), 0)),
	})
	p.outages = append(p.outages, outage{
		disk, fmt.Sprintf("%s, keeping %d%% of unsynced data", during, survives), logCut,
	})
}

// cloneGuard keeps CrashClone away from MemFS.Link and Lock, which take its read lock twice and would deadlock with it.
type cloneGuard struct {
	vfs.FS
	mu *sync.RWMutex
}

func (g cloneGuard) Link(oldname, newname string) error {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.FS.Link(oldname, newname)
}

func (g cloneGuard) Lock(name string) (io.Closer, error) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.FS.Lock(name)
}

// live restarts a node from an outage, takes it to the end of the history through snapshots and restores, and
// returns the outages that could have struck on the way, recovery included.
func (h *history) live(t *testing.T, from outage, random *rand.Rand, oneIn int) []outage {
	power := &flakyPower{disk: from.disk, random: rand.New(rand.NewPCG(random.Uint64(), 0)), oneIn: oneIn}
	power.logCut.Store(from.logCut)
	r := h.recover(t, power.wrap(), from)
	for r.index < historyLength {
		switch next := r.index + 1 + random.Uint64N(4); {
		case h.streams[next] != nil:
			r.installStream(next, h.streams[next])
			power.logCut.Store(next)
		case random.IntN(5) == 0 && r.index > 0:
			r.snapshot(r.index)
			power.logCut.Store(r.index)
		case random.IntN(5) == 0:
			_, err := r.db.AsyncFlush() // as when a memtable fills
			must(t, err)
		default:
			next = min(next, historyLength)
			r.feed(h.logs[r.index:next]...)
			r.index = next
		}
	}
	h.finish(t, r, from)
	return power.outages
}

// recover opens a disk, which must hold exactly the state of some index from which Raft can go on.
func (h *history) recover(t *testing.T, disk vfs.FS, from outage) *replica {
	s, err := Open(testDir, Options{FS: disk})
	if err != nil {
		t.Fatalf("after an outage at %s: %v", from.during, err)
	}
	r := &replica{Store: s, t: t, fs: disk}
	r.index = r.snapshotIndex()
	switch applied := r.Applied().Index(); {
	case r.index < from.logCut:
		t.Errorf("after an outage at %s: the snapshot is at %d, but the log was cut at %d", from.during, r.index,
			from.logCut)
	case applied < r.index:
		t.Errorf("after an outage at %s: the state is at %d, behind its snapshot at %d", from.during, applied, r.index)
	case r.hash() != h.hashes[applied]:
		t.Errorf("after an outage at %s: the state is not that of index %d", from.during, applied)
	case r.databases() != 1 || len(r.files(snapshotsDir)) > 1:
		t.Errorf("after an outage at %s: leftovers in %v or %v", from.during, r.files(""), r.files(snapshotsDir))
	}
	return r
}

// finish replays the rest of the log.
func (h *history) finish(t *testing.T, r *replica, from outage) {
	r.feed(h.logs[r.index:]...)
	if r.hash() != h.hashes[historyLength] {
		t.Errorf("after an outage at %s: the replay reached another state", from.during)
	}
	must(t, r.Close())
}

// serve checks that the snapshot which survived an outage can still bring up another node.
func (h *history) serve(t *testing.T, r *replica, from outage) {
	meta, ok := r.snapshots.newestMeta()
	if !ok {
		return
	}
	follower := h.recover(t, vfs.NewMem(), outage{})
	follower.installStream(meta.Raft.Index, r.stream(meta.Raft.ID))
	h.finish(t, follower, from)
}

func TestPowerLoss(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			h := makeHistory(t, random)
			next := outage{disk: vfs.NewCrashableMem(), during: "the start"}
			for range 3 {
				outages := h.live(t, next, random, 6)
				if len(outages) == 0 {
					t.Fatal("the power never failed")
				}
				pick := random.IntN(len(outages))
				for i, o := range outages {
					if sampled := !testing.Short() || i%8 == 0; i != pick && sampled && !t.Failed() {
						r := h.recover(t, o.disk, o)
						h.serve(t, r, o)
						h.finish(t, r, o)
					}
				}
				t.Logf("recovered from %d outages", len(outages))
				next = outages[pick]
			}
		})
	}
}
