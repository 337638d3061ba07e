package consensus

import (
	"path/filepath"
	"syscall"
	"testing"
)

func TestATermWaitsForRoomOnTheDisk(t *testing.T) {
	log, err := OpenLog(filepath.Join(t.TempDir(), "raft.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	key, refusals := []byte("CurrentTerm"), 2
	err = log.awaitRoom(func() error {
		refusals--
		if refusals >= 0 {
			return syscall.ENOSPC
		}
		return log.store.SetUint64(key, 7)
	})
	if err != nil {
		t.Fatal(err)
	}
	if term, err := log.GetUint64(key); term != 7 {
		t.Errorf("the term is %d, %v", term, err)
	}
}
