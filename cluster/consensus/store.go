package consensus

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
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
	bolt *boltFile

	// writing is held to change the journal, the term, the vote or the tail, and mu as well to change the tail.
	writing sync.Mutex
	journal *journal
	stable  stableValues // nil until the log is protected
	mu      sync.Mutex
	tail    []*raft.Log // what the journal holds: consecutive entries, after all that are in Bolt

	syncing atomic.Pointer[lateSync] // of the last entries that were stored ahead of their sync, until a drain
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
	s := &store{bolt: bolt, journal: &journal{fs: fs, path: path + journalSuffix}}
	if err := s.recoverJournal(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// recoverJournal changes nothing unless the log is sound.
func (s *store) recoverJournal() error {
	version, err := s.journalVersion()
	if err != nil {
		return err
	}
	j := s.journal
	content, err := j.read()
	if err != nil {
		return err
	}
	if version == protectedVersion {
		if err := s.checkMark(content); err != nil {
			return err
		}
		j.mark = content.mark
		s.stable, err = s.readStable()
		if err != nil {
			return err
		}
	}
	j.file, err = j.fs.OpenReadWrite(j.path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	s.tail = content.entries
	return s.drain()
}

// journalVersion creates the journal of a new log.
func (s *store) journalVersion() (uint64, error) {
	version, err := s.number(s.bolt.Get(journalKey))
	switch {
	case errors.Is(err, raftboltdb.ErrKeyNotFound):
		if content, err := s.journal.read(); err == nil && content.salt != 0 {
			return 0, s.bolt.damaged(errors.New("it knows nothing of its journal"))
		}
		if err := createJournal(s.journal.fs, s.journal.path); err != nil {
			return 0, err
		}
		return journalVersion, s.bolt.Set(journalKey, encodeNumber(journalVersion))
	case err == nil && version != journalVersion && version != protectedVersion:
		// A newer format comes with a higher capability level, for which the directory has been refused by now.
		return 0, s.bolt.damaged(fmt.Errorf("it claims format version %d", version))
	}
	return version, err
}

// StoreLogs appends entries and syncs them.
func (s *store) StoreLogs(entries []*raft.Log) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	journaled, err := s.write(entries)
	if err != nil {
		return err
	}
	if journaled {
		if err := s.journal.sync(); err != nil {
			return err
		}
		s.setTail(append(s.tail, entries...))
	}
	s.mark(entries)
	return nil
}

// write puts entries in the journal, which is then still to be synced, or else stores them in Bolt.
func (s *store) write(entries []*raft.Log) (journaled bool, err error) {
	follows := len(s.tail) == 0 || len(entries) == 0 || entries[0].Index == s.tail[len(s.tail)-1].Index+1
	if !follows || !s.journal.fits(entries) {
		// Emptying comes first: if it failed later, Bolt would hold entries that Raft takes for lost.
		if err := s.drain(); err != nil {
			return false, err
		}
		if !s.journal.fits(entries) {
			return false, s.bolt.storeLogs(entries, s.protected())
		}
	}
	return true, s.journal.append(entries)
}

// mark is for entries that are on the disk.
func (s *store) mark(entries []*raft.Log) {
	if s.protected() && len(entries) > 0 {
		_ = s.journal.setMark(entries[len(entries)-1].Index) // an older mark is still true
	}
}

// drain moves the tail to Bolt. A crash between its two steps only has the tail stored again.
func (s *store) drain() error {
	if len(s.tail) > 0 {
		if err := s.bolt.storeLogs(s.tail, s.protected()); err != nil {
			return err
		}
	}
	s.setTail(nil)
	if err := s.journal.empty(); err != nil {
		return err
	}
	s.syncing.Store(nil)
	return nil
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

// drainThrough makes sure that a restart finds no entry up to index in the journal, and does not expect one.
func (s *store) drainThrough(index uint64) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.protected() && s.journal.mark != 0 && index >= s.journal.mark {
		// The mark may go only when Bolt has all that it vouches for.
		if err := s.drain(); err != nil {
			return err
		}
		return s.journal.syncMark(0)
	}
	if s.journal.end < journalSize && (len(s.tail) == 0 || index < s.tail[0].Index) {
		return nil
	}
	return s.drain()
}

// Close leaves the journal for the next start to read.
func (s *store) Close() error {
	s.writing.Lock() // a late sync may hold it
	defer s.writing.Unlock()
	if s.journal.file == nil {
		return s.bolt.Close()
	}
	return errors.Join(s.journal.file.Close(), s.bolt.Close())
}
