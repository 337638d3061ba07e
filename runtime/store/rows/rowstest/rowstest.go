// Package rowstest gives tests a real store in memory, with no Raft around it
// and a clock that only they move.
//
// It is internal to Wardrik and may change in any release.
package rowstest

import (
	"encoding/binary"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// Store applies each command as an entry of its own. It is for one goroutine.
type Store struct {
	*fsm.Store
	// Time stamps entries and IDs. It starts at noon UTC on Monday, 2 March 2026.
	Time time.Time

	t          testing.TB
	index, ids uint64
}

// New returns an empty store that closes with the test.
func New(t testing.TB) *Store {
	t.Helper()
	store, err := fsm.Open("/data", fsm.Options{FS: vfs.NewMem()})
	if err != nil {
		t.Fatalf("open store: %v", err)
	}
	t.Cleanup(func() {
		if err := store.Close(); err != nil {
			t.Errorf("close store: %v", err)
		}
	})
	return &Store{Store: store, Time: time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC), t: t}
}

// Begin starts a transaction under a new ID.
func (s *Store) Begin() *rows.Tx {
	var id fsm.ID
	s.ids++
	binary.BigEndian.PutUint64(id[:], uint64(s.Time.UnixMilli())<<16)
	binary.BigEndian.PutUint64(id[8:], s.ids)
	return rows.NewTx(s.Store, id)
}

// Send applies a transaction, which may have been sent before.
func (s *Store) Send(tx *rows.Tx) fsm.Result {
	s.t.Helper()
	if err := tx.Err(); err != nil {
		s.t.Fatalf("build command: %v", err)
	}
	s.index++
	answer := s.Apply(&raft.Log{Index: s.index, Term: 1, Data: fsm.EncodeEntry(s.Time, [][]byte{tx.Encode()})})
	entry, ok := answer.(*fsm.EntryResult)
	if !ok {
		s.t.Fatalf("apply: %v", answer)
	}
	return entry.Results[0]
}

// Write commits what build writes, and returns its position.
func (s *Store) Write(build func(*rows.Tx)) fsm.Position {
	s.t.Helper()
	tx := s.Begin()
	build(tx)
	result := s.Send(tx)
	if result.Outcome != fsm.Applied {
		s.t.Fatalf("the command was not applied: %+v", result)
	}
	return result.Position
}

// Read runs read, and fails the test if its reader does.
func (s *Store) Read(read func(*rows.Reader)) {
	s.t.Helper()
	r := rows.NewReader(s.Store)
	read(r)
	if r.Err() != nil {
		s.t.Fatalf("read: %v", r.Err())
	}
}
