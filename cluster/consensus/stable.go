package consensus

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"maps"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

// A protected log keeps Raft's term and vote in one value under stableKey: checksum(4), and then a JSON object.
// Before that, they are each under a key of Raft's own.
var (
	stableKey = []byte("Stable")
	raftKeys  = []string{"CurrentTerm", "LastVoteTerm", "LastVoteCand"}
)

type stableValues map[string][]byte

// Get reads the vote.
func (s *store) Get(key []byte) ([]byte, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if !s.protected() {
		return s.bolt.Get(key)
	}
	value, ok := s.stable[string(key)]
	if !ok {
		return nil, raftboltdb.ErrKeyNotFound
	}
	return value, nil
}

// Set stores the vote.
func (s *store) Set(key, value []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if !s.protected() {
		return s.bolt.Set(key, value)
	}
	next := maps.Clone(s.stable)
	next[string(key)] = value
	if err := s.writeStable(next); err != nil {
		return err
	}
	s.stable = next
	return nil
}

// GetUint64 reads a term.
func (s *store) GetUint64(key []byte) (uint64, error) { return s.number(s.Get(key)) }

// SetUint64 stores a term.
func (s *store) SetUint64(key []byte, value uint64) error { return s.Set(key, encodeNumber(value)) }

func encodeNumber(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

func (s *store) number(value []byte, err error) (uint64, error) {
	if err != nil {
		return 0, err
	}
	if len(value) != 8 {
		return 0, s.bolt.damaged(errors.New("a number has the wrong length"))
	}
	return binary.BigEndian.Uint64(value), nil
}

func (s *store) writeStable(values stableValues) error {
	text, err := json.Marshal(values)
	if err != nil {
		return err
	}
	return s.bolt.Set(stableKey, append(binary.BigEndian.AppendUint32(nil, crc32.Checksum(text, castagnoli)), text...))
}

func (s *store) readStable() (values stableValues, err error) {
	stored, err := s.bolt.Get(stableKey)
	if err != nil && !errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return nil, err
	}
	if len(stored) < checksumSize ||
		binary.BigEndian.Uint32(stored) != crc32.Checksum(stored[checksumSize:], castagnoli) {
		return nil, s.bolt.damaged(errors.New("the checksum of its term and vote does not match"))
	}
	return values, json.Unmarshal(stored[checksumSize:], &values)
}

// protected needs writing to be held.
func (s *store) protected() bool { return s.stable != nil }

// Protect moves the log for good to the format in which damage can be found, which the first release cannot read.
// Entries that are in Bolt by then stay without a checksum.
func (s *store) Protect() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.protected() {
		return nil
	}
	values := stableValues{}
	for _, key := range raftKeys {
		value, err := s.bolt.Get([]byte(key))
		if err == nil {
			values[key] = value
		} else if !errors.Is(err, raftboltdb.ErrKeyNotFound) {
			return err
		}
	}
	last, err := s.LastIndex()
	if err != nil {
		return err
	}
	// Nothing reads the values or the mark until the version says so.
	for _, step := range []func() error{
		s.drain, // the tail may hold entries whose late sync failed, and the mark vouches for them
		func() error { return s.writeStable(values) },
		func() error { return s.journal.syncMark(last) },
		func() error { return s.bolt.Set(journalKey, encodeNumber(protectedVersion)) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	s.stable = values
	return nil
}
