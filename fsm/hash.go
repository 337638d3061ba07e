package fsm

import (
	"crypto/sha256"
	"fmt"
)

// Hash reads the whole state and returns its position and SHA-256. Replicas at one position have one hash.
func (s *Store) Hash() (Position, [32]byte, error) {
	v := s.View()
	defer v.Close()
	sum, err := v.Hash(fullSpeed)
	return v.position, sum, err
}

// Hash reads all that the view shows, and returns its SHA-256.
func (v *View) Hash(pace Pace) ([32]byte, error) {
	if err := v.acquire(); err != nil {
		return [32]byte{}, err
	}
	defer v.users.release()
	h := sha256.New()
	var row []byte
	err := eachStored(v.snapshot, nil, func(key, stored []byte) error {
		row = appendField(appendField(row[:0], key), stored)
		h.Write(row)
		return pace(len(row))
	})
	if err != nil {
		return [32]byte{}, fmt.Errorf("hash state: %w", v.store.checkRead(err))
	}
	return [32]byte(h.Sum(nil)), nil
}

// HashRequests delivers a view of the state just after an entry that [EncodeHashRequest] made, so every replica gets
// the same one. The receiver closes it. Only the newest waits to be received.
func (s *Store) HashRequests() <-chan *View { return s.hashRequests }

// offerView is for the goroutine that applies, once it has applied the entry at index.
func (s *Store) offerView(index uint64) {
	if s.Applied().Index() != index { // the state was already past it
		return
	}
	select {
	case stale := <-s.hashRequests:
		stale.Close()
	default:
	}
	s.hashRequests <- s.View()
}
