package consensus

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/hashicorp/raft"
)

// fullForAWhile refuses so many writes.
type fullForAWhile struct {
	raft.StableStore
	refusals int
}

func (f *fullForAWhile) SetUint64(key []byte, value uint64) error {
	f.refusals--
	if f.refusals >= 0 {
		return syscall.ENOSPC
	}
	return f.StableStore.SetUint64(key, value)
}

func TestATermWaitsForRoomOnTheDisk(t *testing.T) {
	log, err := OpenLog(filepath.Join(t.TempDir(), "raft.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	log.StableStore = &fullForAWhile{log.StableStore, 2}
	key := []byte("CurrentTerm")
	if err := log.SetUint64(key, 7); err != nil {
		t.Fatal(err)
	}
	if term, err := log.GetUint64(key); term != 7 {
		t.Errorf("the term is %d, %v", term, err)
	}
}
