package cluster

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"

	"github.com/wardrikd/wardrik/cluster/keyring"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/capability"
)

// A Survivor is the data directory of a stopped member, whose cluster has lost its quorum for good.
type Survivor struct {
	// Term and Index are where its log ends. Of several survivors, the one with the greatest term, and then the
	// greatest index, has the most.
	Term, Index uint64
	// LastHeard is the leader's time on the newest entry.
	LastHeard time.Time

	disk
	dir      string
	identity identity
}

// OpenSurvivor locks a member's data directory and describes it. Until [Survivor.Recover], the member can still rejoin.
func OpenSurvivor(dir string, keys keyring.Keyring, log *slog.Logger) (*Survivor, error) {
	if _, err := os.Stat(filepath.Join(dir, identityFile)); err != nil {
		return nil, fmt.Errorf("%s is not a node's data directory (%w): check --data", dir, errors.Unwrap(err))
	}
	s := &Survivor{dir: dir}
	if err := s.load(keys, log); err != nil {
		if errors.Is(err, fsm.ErrDamaged) {
			err = fmt.Errorf("%w: recover on another node, or restore a backup", err)
		}
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *Survivor) load(keys keyring.Keyring, log *slog.Logger) error {
	hasLog, err := s.open(s.dir, fsm.Options{Logger: log})
	if err != nil {
		return err
	}
	s.identity, err = readIdentity(s.dir, hasLog, keys.IDs())
	if err != nil {
		return err
	}
	tail, err := s.raftLog.Tail(s.store.Snapshots())
	if err != nil {
		return err
	}
	// A snapshot from the leader can hold more than the index that Raft gave it.
	s.Term, s.Index, s.LastHeard = tail.Term, max(tail.Index, s.store.Applied().Index()), s.store.Stats().LogTime
	if s.identity.Cluster == "" || s.Index == 0 {
		return fmt.Errorf(
			"the node in %s never received its cluster's state: recover on another, or restore a backup", s.dir)
	}
	if tail.Last != nil && tail.Last.AppendedAt.After(s.LastHeard) {
		s.LastHeard = tail.Last.AppendedAt
	}
	return nil
}

// Close releases the directory.
func (s *Survivor) Close() error { return s.close() }

// Recover makes the survivor the only member of a new cluster, with all that its log holds, in a new era. The new
// cluster has another ID, so it refuses the old one's members. amend may add writes to the command that begins the
// era, and is told the old cluster's ID. If Recover is cut short, the node does not start until it has been run again.
func (s *Survivor) Recover(amend func(state *fsm.Store, cmd *fsm.Command, former string) error) error {
	id := &s.identity
	if !id.Recovering {
		id.Former, id.Cluster, id.Recovering = id.Cluster, randomID(), true
		if err := id.save(s.dir); err != nil {
			return err
		}
	}
	if err := s.raftLog.Replay(s.store.Applied().Index(), s.store); err != nil {
		return err
	}
	roster, err := readRoster(s.store, capability.Newest)
	if err != nil {
		return err
	}
	if err := s.store.RaiseLevel(roster.level); err != nil {
		return err
	}
	cmd := s.resetMembersCommand()
	if err := amend(s.store, cmd, id.Former); err != nil {
		return err
	}
	s.Index++
	answer := s.store.Apply(&raft.Log{
		Index: s.Index, Term: s.Term, Data: fsm.EncodeEntry(s.store.Now(), [][]byte{cmd.Encode()}),
	})
	if applied, ok := answer.(*fsm.EntryResult); !ok || applied.Results[0].Outcome != fsm.Applied {
		return fmt.Errorf("begin a new era: %v", answer)
	}
	if err := s.raftLog.Refound(id.ID, s.Index, s.Term, s.store, s.store.Snapshots()); err != nil {
		return fmt.Errorf("start a new log: %w", err)
	}
	id.Recovering = false
	return id.save(s.dir)
}

// resetMembersCommand begins an era with no members, at the same capability level. The survivor is admitted again when
// it starts, as every process is.
func (s *Survivor) resetMembersCommand() *fsm.Command {
	cmd := &fsm.Command{ID: s.store.NewID()}
	cmd.BeginEra(0, fsm.Replacement{})
	cmd.DeletePrefix(KeyPrefix + "/")
	putLevel(cmd, s.store.Level())
	ResetMembers(cmd)
	return cmd
}
