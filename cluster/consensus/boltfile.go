package consensus

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

const (
	copySuffix = ".copy"
	// copyBatch bounds the bytes that one transaction of a copy holds in memory.
	copyBatch = 16 << 20
)

// A boltFile is a Bolt store whose file can be replaced by a copy. Bolt never shrinks a file, and its free pages keep
// what they held.
type boltFile struct {
	options raftboltdb.Options
	mu      sync.RWMutex // held for writing only to replace the file
	store   *raftboltdb.BoltStore
}

func openBoltFile(options raftboltdb.Options) (*boltFile, error) {
	store, err := raftboltdb.New(options)
	if err != nil {
		return nil, err
	}
	f := &boltFile{options: options, store: store}
	if err := f.removeCopy(); err != nil { // a crash may have left one
		return nil, errors.Join(err, store.Close())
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
	if err := f.store.Close(); err != nil {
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
	reopened, err := raftboltdb.New(f.options)
	if err != nil {
		return errors.Join(ErrLogClosed, copyErr, err)
	}
	f.store = reopened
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

func (f *boltFile) FirstIndex() (uint64, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.store.FirstIndex()
}

func (f *boltFile) LastIndex() (uint64, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.store.LastIndex()
}

func (f *boltFile) GetLog(index uint64, into *raft.Log) error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.store.GetLog(index, into)
}

func (f *boltFile) StoreLogs(entries []*raft.Log) error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.store.StoreLogs(entries)
}

func (f *boltFile) DeleteRange(from, to uint64) error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.store.DeleteRange(from, to)
}

func (f *boltFile) Get(key []byte) ([]byte, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.store.Get(key)
}

func (f *boltFile) Set(key, value []byte) error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.store.Set(key, value)
}

func (f *boltFile) GetUint64(key []byte) (uint64, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.store.GetUint64(key)
}

func (f *boltFile) SetUint64(key []byte, value uint64) error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.store.SetUint64(key, value)
}

func (f *boltFile) Close() error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.store.Close()
}
