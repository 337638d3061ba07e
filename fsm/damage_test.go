package fsm

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func openOnDisk(t *testing.T) *Store {
	s, err := Open(t.TempDir(), Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func sealedPut(s *Store, index uint64, key string) *raft.Log {
	cmd := Command{ID: s.NewID()}
	cmd.Put(key, []byte("value"))
	return &raft.Log{Index: index, Data: SealEntry(EncodeEntry(time.Now(), [][]byte{cmd.Encode()}))}
}

func TestNoFlippedBitOfASealedEntryIsApplied(t *testing.T) {
	s := openOnDisk(t)
	entry := sealedPut(s, 1, "key")
	for bit := range 8 * len(entry.Data) {
		flipped := bytes.Clone(entry.Data)
		flipped[bit/8] ^= 1 << (bit % 8)
		if _, _, err := UnpackEntry(flipped); err == nil {
			t.Fatalf("bit %d went unnoticed", bit)
		}
	}
	entry.Data[len(entry.Data)/2] ^= 1
	if err, _ := s.Apply(entry).(error); !errors.Is(err, ErrDamaged) || s.Applied() != 0 {
		t.Fatalf("applying it gave %v, at %v", err, s.Applied())
	}
}

func TestAHashRequestShowsItsOwnEntryWhateverTheBatch(t *testing.T) {
	s := openOnDisk(t)
	s.ApplyBatch([]*raft.Log{sealedPut(s, 1, "a"), {Index: 2, Data: EncodeHashRequest(time.Now())}, sealedPut(s, 3, "b")})
	view := <-s.HashRequests()
	defer view.Close()
	if view.Position().Index() != 2 || s.Applied().Index() != 3 {
		t.Fatalf("the view is at %v, and the store at %v", view.Position(), s.Applied())
	}
}

func TestAReadOfADamagedTableStopsTheStore(t *testing.T) {
	s := openOnDisk(t)
	s.Apply(sealedPut(s, 1, "key"))
	if err := s.db.Flush(); err != nil {
		t.Fatal(err)
	}
	tables, err := s.tables()
	if err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(tables[0].dir.join(tables[0].name), 10); err != nil {
		t.Fatal(err)
	}
	err = s.Scan(Prefix("k"), func(string, Row) bool { return true })
	if !errors.Is(err, ErrDamaged) || !errors.Is(s.health(), ErrDamaged) {
		t.Errorf("the read gave %v, and the store says %v", err, s.health())
	}
}

func TestASnapshotOfADamagedTableStopsTheStore(t *testing.T) {
	s := openOnDisk(t)
	s.Apply(sealedPut(s, 1, "key"))
	if err := s.db.Flush(); err != nil {
		t.Fatal(err)
	}
	tables, err := s.tables()
	if err != nil {
		t.Fatal(err)
	}
	path := tables[0].dir.join(tables[0].name)
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	content[10] ^= 1
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	_, err = s.checkpoint(s.dir.sub("checkpoint"))
	if !errors.Is(err, ErrDamaged) || !errors.Is(s.health(), ErrDamaged) {
		t.Errorf("the snapshot gave %v, and the store says %v", err, s.health())
	}
}

// A sender of the first release checks nothing, and puts a true checksum on what it read.
func TestTheReceiverOfASnapshotVerifiesEveryBlock(t *testing.T) {
	sender, receiver := openOnDisk(t), openOnDisk(t)
	sender.Apply(sealedPut(sender, 1, "key"))
	checkpoint := sender.dir.sub("checkpoint")
	at, err := sender.checkpoint(checkpoint)
	tables, _ := filepath.Glob(checkpoint.join("*.sst"))
	if err != nil || len(tables) != 1 {
		t.Fatal(tables, err)
	}
	content, err := os.ReadFile(tables[0])
	if err != nil {
		t.Fatal(err)
	}
	content[10] ^= 1
	stream, err := newStreamReader(checkpoint, at)
	if err := errors.Join(err, os.WriteFile(tables[0], content, 0o600)); err != nil {
		t.Fatal(err)
	}
	if _, err := receiver.receive(io.NopCloser(stream), receiver.dir.sub("received")); !errors.Is(err, ErrDamaged) {
		t.Errorf("receiving it gave %v", err)
	}
	if err := receiver.health(); err != nil {
		t.Errorf("the receiver took the blame: %v", err)
	}
}

func TestAScrubLetsGoOfASnapshotOnceThereIsANewerOne(t *testing.T) {
	r := newReplica(t)
	r.snapshot(r.put("a", "1").Index())
	paced := 0
	must(t, r.scrubSnapshot(func(int) error {
		if paced++; paced == 1 {
			r.snapshot(r.put("b", "2").Index())
		}
		return nil
	}))
	equal(t, "the files that it rested after", paced, 1)
}
