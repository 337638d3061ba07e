//go:build linux

package lab

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// smallDisk is far more than a run writes. Only what is used takes memory.
const smallDisk = 4 << 30

func (m *Machine) makeDisk() error {
	if err := os.Mkdir(m.data, 0o700); err != nil || !m.lab.SmallDisks {
		return err
	}
	return m.mount(0, smallDisk)
}

func (m *Machine) mount(flags uintptr, size uint64) error {
	return os.NewSyscallError("mount tmpfs", unix.Mount("tmpfs", m.data, "tmpfs", flags, fmt.Sprint("size=", size)))
}

func (m *Machine) removeDisk() error {
	if m.lab.SmallDisks {
		if err := unix.Unmount(m.data, 0); err != nil {
			return os.NewSyscallError("unmount", err)
		}
	}
	return os.RemoveAll(m.data)
}

// FillDisk shrinks a small disk until only so many bytes are free.
func (m *Machine) FillDisk(free uint64) (err error) {
	// The kernel refuses a size that the node has outgrown since it was measured.
	for range 1000 {
		var disk unix.Statfs_t
		if err = unix.Statfs(m.data, &disk); err == nil {
			err = m.mount(unix.MS_REMOUNT, max((disk.Blocks-disk.Bfree)*uint64(disk.Bsize)+free, 1))
		}
		if !errors.Is(err, unix.EINVAL) {
			break
		}
	}
	return err
}

// FreeDisk undoes FillDisk.
func (m *Machine) FreeDisk() error { return m.mount(unix.MS_REMOUNT, smallDisk) }

// Wipe kills the node and empties its disk.
func (m *Machine) Wipe() error {
	m.Kill()
	entries, err := os.ReadDir(m.data)
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(m.data, entry.Name())))
	}
	return err
}

// ReceivingSnapshot reports whether an unfinished snapshot is on the disk.
func (m *Machine) ReceivingSnapshot() bool {
	found, _ := filepath.Glob(filepath.Join(m.data, "state", "snapshots", "*.tmp")) // the pattern is sound
	return len(found) > 0
}

// DiskUsed is the bytes that the node's files take. A snapshot's hard links count once.
func (m *Machine) DiskUsed() (used int64) {
	counted := map[uint64]bool{}
	// Files come and go meanwhile, which is no error.
	_ = filepath.WalkDir(m.data, func(path string, _ fs.DirEntry, _ error) error {
		var file unix.Stat_t
		if unix.Lstat(path, &file) == nil && !counted[file.Ino] {
			counted[file.Ino], used = true, used+file.Blocks*512
		}
		return nil
	})
	return used
}
