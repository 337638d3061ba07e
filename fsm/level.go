package fsm

import (
	"fmt"
	"strconv"

	"github.com/wardrikd/wardrik/fsm/capability"
)

// Level is the highest capability level that this replica knows its cluster to have committed. It is one atomic load,
// and is known as soon as the store is open. A build that lacks the level refuses the directory, so anything that is
// stored there or sent to other nodes may use its formats.
func (s *Store) Level() capability.Level { return capability.Level(s.level.Load()) }

// RaiseLevel records durably that the cluster has committed a level. It never lowers it.
func (s *Store) RaiseLevel(to capability.Level) error {
	s.raising.Lock()
	defer s.raising.Unlock()
	if to <= s.Level() {
		return nil
	}
	if err := s.dir.setMarker(formatMarker, strconv.Itoa(int(to))); err != nil {
		return fmt.Errorf("record capability level %d: %w", to, err)
	}
	s.level.Store(int64(to))
	return nil
}

// loadLevel reads the directory's format version, which is its level.
func (s *Store) loadLevel() error {
	format, err := s.dir.marker(formatMarker)
	if err != nil {
		return err
	}
	if format == "" {
		return s.RaiseLevel(capability.Level1)
	}
	version, _ := strconv.Atoi(format)
	if level := capability.Level(version); level < capability.Level1 || level > capability.Newest {
		return unknownVersion("the data directory", version, int(capability.Newest))
	}
	s.level.Store(int64(version))
	return nil
}
