package fsm

import (
	"cmp"
	"errors"
	"io"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/atomicfs"
)

// directory is a path on a file system, with the steps that make changes to it durable.
type directory struct {
	fs   vfs.FS
	path string
}

func (d directory) join(name string) string { return d.fs.PathJoin(d.path, name) }

func (d directory) sub(name string) directory { return directory{d.fs, d.join(name)} }

// create makes the directory and any missing parents, durably.
func (d directory) create() error {
	parent := directory{d.fs, d.fs.PathDir(d.path)}
	if _, err := d.fs.Stat(d.path); !errors.Is(err, fs.ErrNotExist) || parent.path == d.path {
		return err
	}
	if err := parent.create(); err != nil {
		return err
	}
	if err := d.fs.MkdirAll(d.path, 0o700); err != nil {
		return err
	}
	return parent.sync()
}

func (d directory) sync() error {
	f, err := d.fs.OpenDir(d.path)
	if err != nil {
		return err
	}
	return cmp.Or(f.Sync(), f.Close())
}

// writeFile syncs the file's contents, but not its name.
func (d directory) writeFile(name string, contents io.Reader) error {
	f, err := d.fs.Create(d.join(name), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	if _, err := io.Copy(f, contents); err != nil {
		f.Close()
		return err
	}
	return cmp.Or(f.Sync(), f.Close())
}

// marker returns a value kept in a file's name, or "" if it was never set.
func (d directory) marker(name string) (string, error) {
	return atomicfs.ReadMarker(d.fs, d.path, name)
}

// setMarker changes a marker atomically and durably.
func (d directory) setMarker(name, value string) error {
	m, _, err := atomicfs.LocateMarker(d.fs, d.path, name)
	if err != nil {
		return err
	}
	return cmp.Or(m.Move(value), m.RemoveObsolete(), m.Close())
}

// discard removes what nothing refers to any more. If that fails, the next Open tries again.
func (s *Store) discard(d directory) {
	if err := d.fs.RemoveAll(d.path); err != nil {
		s.log.Warn("remove unused files", "error", err)
	}
}
