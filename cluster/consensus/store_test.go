package consensus

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"

	"github.com/wardrikd/wardrik/fsm"
)

// outage is a store whose journal is on a disk that can lose power, beside the entries that it should hold.
type outage struct {
	*testing.T
	*store
	rand *rand.Rand
	fs   *vfs.MemFS
	path string
	want []*raft.Log
	next raft.Log
}

func (o *outage) open() {
	var err error
	o.store, err = openStore(o.fs, o.path)
	check(o.T, err)
}

func (o *outage) batch() (entries []*raft.Log) {
	for range 1 + o.rand.IntN(4) {
		o.next.Index++
		size := []int{0, 100, 9000, journalSize / 5}[o.rand.IntN(4)]
		// Sizes and contents repeat, so that old records line up with new ones.
		entries = append(entries, &raft.Log{
			Index: o.next.Index, Term: o.next.Term, Data: bytes.Repeat([]byte{byte(o.next.Index)}, size),
		})
	}
	return entries
}

// losePower does so with a batch written and not synced, of which any leading part may survive.
func (o *outage) losePower() {
	unsynced := o.batch()
	o.journal.file = unsyncable{o.journal.file}
	if !o.journal.fits(unsynced) || o.StoreLogs(unsynced) == nil {
		unsynced = nil
	}
	after := o.fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * o.rand.IntN(3), RNG: o.rand})
	check(o.T, o.Close())
	o.fs = after
	o.open()
	last, err := o.LastIndex()
	check(o.T, err)
	for _, entry := range unsynced {
		if entry.Index <= last {
			o.want = append(o.want, entry)
		}
	}
	if len(o.want) > 0 {
		o.next.Index = o.want[len(o.want)-1].Index
	}
}

type unsyncable struct{ vfs.File }

func (unsyncable) SyncData() error { return errors.New("the power is off") }

func (o *outage) compare() {
	first, firstErr := o.FirstIndex()
	last, lastErr := o.LastIndex()
	check(o.T, errors.Join(firstErr, lastErr))
	if len(o.want) == 0 && last != 0 ||
		len(o.want) > 0 && (first != o.want[0].Index || last != o.want[len(o.want)-1].Index) {
		o.Fatalf("the log is %d to %d, and should have %d entries up to %d", first, last, len(o.want), o.next.Index)
	}
	for _, want := range o.want {
		var got raft.Log
		check(o.T, o.GetLog(want.Index, &got))
		if got.Term != want.Term || !bytes.Equal(got.Data, want.Data) {
			o.Fatalf("entry %d has changed", want.Index)
		}
	}
}

func TestTheLogOutlastsPowerLoss(t *testing.T) {
	for seed := range uint64(3) {
		o := &outage{
			T: t, rand: rand.New(rand.NewPCG(seed, 0)), fs: vfs.NewCrashableMem(),
			path: filepath.Join(t.TempDir(), "raft.db"),
		}
		makeDurable(t, o.fs, filepath.Dir(o.path))
		o.open()
		for step := range 150 {
			if step == 30 {
				check(t, o.Protect())
			}
			switch choice, cut := o.rand.IntN(10), o.rand.IntN(len(o.want)+1); {
			case choice < 2:
				o.losePower()
			case choice == 2 && cut < len(o.want):
				check(t, o.deleteAtOnce(o.want[cut].Index, o.next.Index))
				o.next.Index, o.next.Term, o.want = o.want[cut].Index-1, o.next.Term+
					uint64(o.rand.IntN(2)), o.want[:cut]
			case choice == 3 && cut > 0:
				check(t, o.deleteAtOnce(o.want[0].Index, o.want[cut-1].Index))
				o.want = o.want[cut:]
			case choice < 7:
				entries := o.batch()
				check(t, o.storeAhead(entries, quiet))
				check(t, o.awaitSynced(o.next.Index))
				o.want = append(o.want, entries...)
			default:
				entries := o.batch()
				check(t, o.StoreLogs(entries))
				o.want = append(o.want, entries...)
			}
			o.compare()
		}
		check(t, o.Close())
	}
}

func makeDurable(t *testing.T, fs vfs.FS, dir string) {
	check(t, fs.MkdirAll(dir, 0o700))
	for ; dir != "/"; dir = filepath.Dir(dir) {
		parent, err := fs.OpenDir(filepath.Dir(dir))
		check(t, err)
		check(t, errors.Join(parent.Sync(), parent.Close()))
	}
}

func TestALogWithoutItsJournalIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "raft.db")
	log, err := OpenLog(path)
	check(t, err)
	check(t, errors.Join(log.Close(), os.Remove(path+".journal")))
	if _, err := OpenLog(path); !errors.Is(err, fsm.ErrDamaged) {
		t.Fatalf("opening it gave %v", err)
	}
}

func TestAFailedAppendLeavesNothingInBolt(t *testing.T) {
	log, err := OpenLog(filepath.Join(t.TempDir(), "raft.db"))
	check(t, err)
	defer log.Close()
	half := make([]byte, journalSize/2)
	check(t, log.StoreLog(&raft.Log{Index: 1, Data: half}))
	log.journal.file = unsyncable{log.journal.file}
	if log.StoreLog(&raft.Log{Index: 2, Data: half}) == nil {
		t.Fatal("an append needed no sync")
	}
	if last, err := log.LastIndex(); last != 1 {
		t.Errorf("the log ends at %d, %v", last, err)
	}
}

func TestOnlyItsOwnerCanReadTheLog(t *testing.T) {
	path := filepath.Join(t.TempDir(), "raft.db")
	log, err := OpenLog(path)
	check(t, err)
	defer log.Close()
	for _, file := range []string{path, path + journalSuffix} {
		info, err := os.Stat(file)
		check(t, err)
		if info.Mode().Perm() != 0o600 {
			t.Errorf("%s has mode %v", file, info.Mode())
		}
	}
}
