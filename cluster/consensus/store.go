package consensus

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

const journalSuffix = ".journal"

// journalKey holds the journal's format version, once the file exists.
var journalKey = []byte("JournalVersion")

// A store keeps Raft's entries in Bolt, and the newest of them in a journal. An append to Bolt rewrites several
// pages and syncs twice; one to the journal is a write and a sync. Entries move to Bolt when the journal is full.
type store struct {
	raft.StableStore
	bolt *boltFile

	// writing is held to change the journal or the tail, and mu as well to change the tail.
	writing sync.Mutex
	journal *journal
	mu      sync.Mutex
	tail    []*raft.Log // what the journal holds: consecutive entries, after all that are in Bolt
}

// openStore opens the Bolt file at path, and its journal on fs.
func openStore(fs vfs.FS, path string) (*store, error) {
	bolt, err := openBoltFile(raftboltdb.Options{
		Path:                    path,
		MsgpackUseNewTimeFormat: true,
		BoltOptions: &bbolt.Options{
			Timeout:         time.Second,
			NoFreelistSync:  true, // the list is rebuilt at open; entries are still synced
			FreelistType:    bbolt.FreelistMapType,
			InitialMmapSize: 1 << 30, // growing the map stalls every reader and writer
		},
	})
	if err != nil {
		return nil, err
	}
	s := &store{StableStore: bolt, bolt: bolt}
	if err := s.recoverJournal(fs, path+journalSuffix); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *store) recoverJournal(fs vfs.FS, path string) error {
	version, err := s.GetUint64(journalKey)
	switch {
	case errors.Is(err, raftboltdb.ErrKeyNotFound):
		err = createJournal(fs, path)
		if err == nil {
			err = s.SetUint64(journalKey, journalVersion)
		}
	case err == nil && version != journalVersion:
		err = fmt.Errorf("%s has format version %d, which this build does not know: run a newer wardrikd", path,
			version)
	}
	if err != nil {
		return err
	}
	s.journal, s.tail, err = openJournal(fs, path)
	if err != nil {
		return fmt.Errorf("its newest entries are lost; empty this node's data directory and join it again: %w", err)
	}
	return s.drain()
}

// StoreLogs appends entries and syncs them.
func (s *store) StoreLogs(entries []*raft.Log) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	follows := len(s.tail) == 0 || len(entries) == 0 || entries[0].Index == s.tail[len(s.tail)-1].Index+1
	if !follows || !s.journal.fits(entries) {
		// Emptying comes first: if it failed later, Bolt would hold entries that Raft takes for lost.
		if err := s.drain(); err != nil {
			return err
		}
		if !s.journal.fits(entries) {
			return s.bolt.StoreLogs(entries)
		}
	}
	if err := s.journal.append(entries); err != nil {
		return err
	}
	s.setTail(append(s.tail, entries...))
	return nil
}

// drain moves the tail to Bolt. A crash between its two steps only has the tail stored again.
func (s *store) drain() error {
	if len(s.tail) > 0 {
		if err := s.bolt.StoreLogs(s.tail); err != nil {
			return err
		}
	}
	s.setTail(nil)
	return s.journal.empty()
}

func (s *store) setTail(tail []*raft.Log) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tail = tail
}

// newest returns the tail. Read it before Bolt, where an entry is by the time that it leaves the tail.
func (s *store) newest() []*raft.Log {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tail
}

// GetLog reads one entry.
func (s *store) GetLog(index uint64, into *raft.Log) error {
	if tail := s.newest(); len(tail) > 0 && index >= tail[0].Index && index-tail[0].Index < uint64(len(tail)) {
		*into = *tail[index-tail[0].Index]
		return nil
	}
	return s.bolt.GetLog(index, into)
}

// FirstIndex is 0 for an empty log.
func (s *store) FirstIndex() (uint64, error) {
	tail := s.newest()
	first, err := s.bolt.FirstIndex()
	if len(tail) > 0 {
		first = cmp.Or(first, tail[0].Index)
	}
	return first, err
}

// LastIndex is 0 for an empty log.
func (s *store) LastIndex() (uint64, error) {
	if tail := s.newest(); len(tail) > 0 {
		return tail[len(tail)-1].Index, nil
	}
	return s.bolt.LastIndex()
}

// deleteAtOnce drops entries in one transaction, which appends to the journal need not wait for.
func (s *store) deleteAtOnce(from, to uint64) error {
	if err := s.drainThrough(to); err != nil {
		return err
	}
	return s.bolt.DeleteRange(from, to)
}

// drainThrough makes sure that a restart finds no entry up to index in the journal.
func (s *store) drainThrough(index uint64) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.journal.end < journalSize && (len(s.tail) == 0 || index < s.tail[0].Index) {
		return nil
	}
	return s.drain()
}

// Close leaves the journal for the next start to read.
func (s *store) Close() error {
	if s.journal == nil {
		return s.bolt.Close()
	}
	return errors.Join(s.journal.file.Close(), s.bolt.Close())
}
