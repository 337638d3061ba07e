package consensus

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"runtime/debug"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/wardrikd/wardrik/fsm"
)

// open checks the file before Bolt sees it.
func (f *boltFile) open() error {
	file, err := os.OpenFile(f.options.Path, os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	pages := boltPages{file}
	info, err := file.Stat()
	if err == nil && info.Size() > 0 {
		err = f.damaged(pages.checkTree())
	}
	if err != nil {
		return errors.Join(err, file.Close())
	}
	store, err := raftboltdb.New(f.options)
	if err != nil {
		return errors.Join(err, file.Close())
	}
	f.store, f.pages = store, pages
	return nil
}

func (f *boltFile) damaged(cause error) error { return fsm.Damaged(f.options.Path, cause) }

// guard makes one call of Bolt, on a file that may have been harmed since it was opened.
func (f *boltFile) guard(call func() error) (err error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if earlier := f.panicked.Load(); earlier != nil {
		return *earlier
	}
	if _, err := f.pages.head(); errors.Is(err, os.ErrClosed) {
		return err
	} else if err != nil {
		return f.damaged(err)
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = f.damaged(fmt.Errorf("%v", cause))
			f.panicked.Store(new(err))
		}
	}()
	return call()
}

func guarded[T any](f *boltFile, call func() (T, error)) (result T, err error) {
	err = f.guard(func() (err error) {
		result, err = call()
		return err
	})
	return result, err
}

func (f *boltFile) FirstIndex() (uint64, error) {
	return guarded(f, func() (uint64, error) { return f.store.FirstIndex() })
}

func (f *boltFile) LastIndex() (uint64, error) {
	return guarded(f, func() (uint64, error) { return f.store.LastIndex() })
}

func (f *boltFile) Get(key []byte) ([]byte, error) {
	return guarded(f, func() ([]byte, error) { return f.store.Get(key) })
}

func (f *boltFile) Set(key, value []byte) error {
	return f.guard(func() error { return f.store.Set(key, value) })
}

func (f *boltFile) DeleteRange(from, to uint64) error {
	return f.guard(func() error { return f.store.DeleteRange(from, to) })
}

// storeLogs may give each entry a checksum. That goes in its extensions, which Wardrik has no other use for.
func (f *boltFile) storeLogs(entries []*raft.Log, withChecksums bool) error {
	stored := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		stored[i] = new(*entry)
		if withChecksums {
			stored[i].Extensions = entryChecksum(entry)
		}
	}
	return f.guard(func() error { return f.store.StoreLogs(stored) })
}

// GetLog verifies the entry's checksum, unless it was stored with none.
func (f *boltFile) GetLog(index uint64, into *raft.Log) error {
	var entry raft.Log
	err := f.guard(func() error { return f.store.GetLog(index, &entry) })
	switch {
	case errors.Is(err, raft.ErrLogNotFound), errors.Is(err, os.ErrClosed):
		return err
	case err != nil:
		return f.damaged(err)
	case entry.Index != index, len(entry.Extensions) > 0 && !bytes.Equal(entry.Extensions, entryChecksum(&entry)):
		return f.damaged(fmt.Errorf("the checksum of entry %d does not match", index))
	}
	entry.Extensions = nil
	*into = entry
	return nil
}

func entryChecksum(e *raft.Log) []byte {
	be := binary.BigEndian
	header := be.AppendUint64(be.AppendUint64([]byte{byte(e.Type)}, e.Index), e.Term)
	return be.AppendUint32(nil, crc32.Update(crc32.Checksum(header, castagnoli), castagnoli, e.Data))
}

// Close does not wait for a Bolt that has panicked.
func (f *boltFile) Close() error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.panicked.Load() != nil {
		go f.store.Close()
		return f.pages.Close()
	}
	return errors.Join(f.store.Close(), f.pages.Close())
}
