package consensus

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

const (
	copySuffix = ".copy"
	// copyBatch bounds the bytes that one transaction of a copy holds in memory.
	copyBatch = 16 << 20
)

// A boltFile is a Bolt store whose file can be replaced by a copy. Bolt never shrinks a file, and its free pages keep
// what they held. It reports damage where Bolt would crash or return the wrong bytes.
type boltFile struct {
	options raftboltdb.Options
	mu      sync.RWMutex // held for writing only to replace the file
	store   *raftboltdb.BoltStore
	pages   boltPages

	panicked atomic.Pointer[error] // after which Bolt may still hold its locks
}

func openBoltFile(options raftboltdb.Options) (*boltFile, error) {
	f := &boltFile{options: options}
	if err := f.open(); err != nil {
		return nil, err
	}
	if err := f.removeCopy(); err != nil { // a crash may have left one
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// shrink replaces the file with one that has only what is in use. Everything else waits, so cut the log first.
func (f *boltFile) shrink() error {
	// Freeing a large file's blocks is slow, and this puts it off until the others can go on.
	old, err := os.Open(f.options.Path)
	if err != nil {
		return err
	}
	defer old.Close()

	f.mu.Lock()
	defer f.mu.Unlock()
	if earlier := f.panicked.Load(); earlier != nil {
		return *earlier
	}
	if err := f.pages.checkTree(); err != nil {
		return f.damaged(err)
	}
	if err := errors.Join(f.store.Close(), f.pages.Close()); err != nil {
		return err
	}
	copyErr := f.copy()
	if copyErr == nil {
		copyErr = os.Rename(f.options.Path+copySuffix, f.options.Path)
	}
	// The store stays closed unless its name is durable: a crash could bring back the file without later entries.
	if err := syncDirectory(filepath.Dir(f.options.Path)); err != nil {
		return errors.Join(ErrLogClosed, copyErr, err)
	}
	if err := f.open(); err != nil {
		return errors.Join(ErrLogClosed, copyErr, err)
	}
	return errors.Join(copyErr, f.removeCopy())
}

func (f *boltFile) copy() error {
	from, err := bbolt.Open(f.options.Path, 0o600, &bbolt.Options{ReadOnly: true, Timeout: f.options.BoltOptions.Timeout})
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := bbolt.Open(f.options.Path+copySuffix, 0o600, f.options.BoltOptions)
	if err != nil {
		return err
	}
	return errors.Join(bbolt.Compact(to, from, copyBatch), to.Close())
}

func (f *boltFile) removeCopy() error {
	if err := os.Remove(f.options.Path + copySuffix); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func syncDirectory(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
