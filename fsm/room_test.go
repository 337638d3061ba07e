package fsm

import (
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/hashicorp/raft"
)

func TestAFullDiskUnderTheManifestIsWaitedOut(t *testing.T) {
	var refusals atomic.Int64
	disk := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileWrite && strings.Contains(op.Path, "MANIFEST") && refusals.Add(-1) >= 0 {
			return syscall.ENOSPC
		}
		return nil
	}))
	s, err := Open(testDir, Options{FS: disk, OnFatal: func(err error) { t.Error(err) }})
	if err != nil {
		t.Fatal(err)
	}
	command := Command{ID: s.NewID()}
	command.Put("key", []byte("value"))
	s.Apply(&raft.Log{Index: 1, Data: EncodeEntry(s.Now(), [][]byte{command.Encode()})})

	refusals.Store(roomPolls + 2)
	if err := s.Close(); err != nil || refusals.Load() > 0 {
		t.Fatalf("close: %v, with %d refusals left", err, refusals.Load())
	}
	s, err = Open(testDir, Options{FS: disk})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if row, err := s.Get("key"); string(row.Value) != "value" {
		t.Errorf("the flushed row is %q, %v", row.Value, err)
	}
}
