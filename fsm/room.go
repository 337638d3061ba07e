package fsm

import (
	"errors"
	"log/slog"
	"strings"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	roomPoll = 100 * time.Millisecond
	// roomPolls is how long a write that may fail waits first. Pebble tries again with no pause of its own.
	roomPolls = 10
)

// waitingFS makes Pebble wait while the disk is full. Pebble cannot outlive a failed write to its manifest, or to the
// marker that names it, so those wait for as long as it takes, as they would on a disk that hangs.
type waitingFS struct {
	vfs.FS
	log *slog.Logger
}

func (fs waitingFS) Create(name string, category vfs.DiskWriteCategory) (file vfs.File, err error) {
	err = fs.awaitRoom(name, func() error {
		file, err = fs.FS.Create(name, category)
		return err
	})
	if err != nil {
		return nil, err
	}
	return waitingFile{file, fs, name}, nil
}

func (fs waitingFS) awaitRoom(name string, try func() error) error {
	for polls := 0; ; polls++ {
		err := try()
		if !errors.Is(err, syscall.ENOSPC) {
			return err
		}
		if polls == roomPolls {
			if !strings.Contains(strings.ToLower(fs.PathBase(name)), "manifest") {
				return err
			}
			fs.log.Error("the disk is full: this node stores nothing until space is freed", "error", err)
		}
		time.Sleep(roomPoll)
	}
}

// waitingFile never repeats a sync: after one has failed, the next proves nothing.
type waitingFile struct {
	vfs.File
	fs   waitingFS
	name string
}

func (f waitingFile) Write(p []byte) (written int, err error) {
	err = f.fs.awaitRoom(f.name, func() error {
		n, err := f.File.Write(p[written:])
		written += n
		return err
	})
	return written, err
}
