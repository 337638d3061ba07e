package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/wardrikd/wardrik/fsm"
)

// A node that has lost a vote or an acknowledged entry must never answer as its old self, or it could help to elect a
// leader that lacks the entry. So a damaged node gives up its identity with its files, and comes back as a new member
// under its old name. Only a leader that was elected without it can admit it, and it votes once it has caught up.
const (
	// damageNote says what is damaged. At the top of the data directory it means that the files are yet to be set
	// aside, and in asideDir that the node is being rebuilt.
	damageNote = "damage.txt"
	asideDir   = "damaged"

	repairPoll = 100 * time.Millisecond
)

// ErrRebuild is in the chain of the failure of a node that found damage, and rebuilds itself when it is opened again.
var ErrRebuild = errors.New("the node rebuilds itself from the others when it starts again")

// damageState is what a node knows to be wrong with its disk.
type damageState struct {
	rebuilding atomic.Pointer[string] // why, until the node has caught up
	found      atomic.Pointer[error]  // by a scrub, in what the node can run on for now

	scrubs, comparisons, mismatches atomic.Uint64
	hash                            atomic.Pointer[stateHash]
}

// Damage says in words what is damaged here and not yet repaired, or is empty.
func (n *Node) Damage() string {
	if found := n.damage.found.Load(); found != nil {
		return (*found).Error()
	}
	if reason := n.damage.rebuilding.Load(); reason != nil {
		return *reason
	}
	return ""
}

func (n *Node) isRebuilding() bool { return n.damage.rebuilding.Load() != nil }

// canRebuild reports whether the node has been told where to find others.
func (c *Config) canRebuild() bool { return len(c.Join) > 0 && c.Expect != 1 }

// hasPeers also counts the members that a running node knows of. They find it again by their own --join.
func (n *Node) hasPeers() bool {
	roster := n.Roster()
	return n.cfg.canRebuild() || roster != nil && len(roster.members) > 1
}

func noPeersToRebuildFrom(damage error) error {
	return fmt.Errorf("%w: if the cluster has other nodes, start this one with --join and no --expect, and it "+
		"rebuilds itself from them; if not, restore a backup into an empty --data directory", damage)
}

// openOrRebuild opens the data directory, after setting its files aside if they are damaged.
func (n *Node) openOrRebuild() error {
	dir := n.cfg.Dir
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("create the data directory: %w", err)
	}
	err := n.openDisk()
	if errors.Is(err, fsm.ErrDamaged) {
		if _, noted := readNote(dir); !noted && !n.cfg.canRebuild() {
			return noPeersToRebuildFrom(err)
		}
		_ = n.close() // the files are of no further use
		n.disk = disk{}
		if failure := setAside(dir, err); failure != nil {
			return fmt.Errorf("%w, and cannot be set aside: %w", err, failure)
		}
		err = n.openDisk()
	}
	if err != nil {
		return err
	}
	if reason, ok := readNote(filepath.Join(dir, asideDir)); ok {
		n.damage.rebuilding.Store(&reason)
		n.log.Warn("this node is damaged, and rebuilds itself from the others", "damage", reason,
			"kept_in", filepath.Join(dir, asideDir))
	}
	return nil
}

func readNote(dir string) (reason string, ok bool) {
	text, err := os.ReadFile(filepath.Join(dir, damageNote))
	if reason = strings.TrimSpace(string(text)); reason == "" {
		reason = "a file was damaged" // a full disk takes the note's name, and not its text
	}
	return reason, err == nil
}

// writeNote succeeds if the note exists durably, with or without its text.
func writeNote(dir string, damage error) error {
	path := filepath.Join(dir, damageNote)
	if _, noted := readNote(dir); !noted {
		_ = os.WriteFile(path, []byte(damage.Error()+"\n"), 0o600) // the sync tells
	}
	return errors.Join(syncPath(path), syncPath(dir))
}

// notedDamage is damage that an earlier process found.
type notedDamage string

func (d notedDamage) Error() string      { return string(d) }
func (notedDamage) Is(target error) bool { return target == fsm.ErrDamaged }

// setAside moves the node's files into asideDir. The note moves last, so that a crash has it all done again.
func setAside(dir string, damage error) error {
	if lock, err := vfs.Default.Lock(filepath.Join(dir, stateDir, "LOCK")); err == nil {
		defer lock.Close()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	aside := filepath.Join(dir, asideDir)
	if err := errors.Join(writeNote(dir, damage), os.MkdirAll(aside, 0o700)); err != nil {
		return err
	}
	_, again := readNote(aside)
	for _, name := range memberFiles {
		from := filepath.Join(dir, name)
		var err error
		if again { // what is there has more than a rebuild that never finished
			err = os.RemoveAll(from)
		} else {
			err = os.Rename(from, filepath.Join(aside, name))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := errors.Join(syncPath(aside), syncPath(dir)); err != nil {
		return err
	}
	if err := os.Rename(filepath.Join(dir, damageNote), filepath.Join(aside, damageNote)); err != nil {
		return err
	}
	return errors.Join(syncPath(aside), syncPath(dir))
}

var memberFiles = []string{identityFile, logFile, logFile + ".journal", stateDir}

// rebuildProblem is why a node that is being rebuilt is not ready.
func (n *Node) rebuildProblem() string {
	if n.lastLeader() != "" && n.leaderSilence() < noQuorumAfter {
		return "rebuilding from the other nodes, because " + n.Damage()
	}
	return "waiting for a quorum of sound nodes to rebuild from, because " + n.Damage() +
		": start the others or, if most are lost for good, run `wardrikd recover` on a sound one or restore a backup"
}

// finishRebuild removes the damaged files once the node has caught up.
func (n *Node) finishRebuild() {
	aside := filepath.Join(n.cfg.Dir, asideDir)
	for n.isRebuilding() && sleep(n.ctx, repairPoll, nil) {
		caughtUp := n.InTouch() && n.Roster().own != nil
		// A leader has all that was acknowledged, so the files may go early if the rebuild needs their room.
		needsRoom := n.term.Load().leader != "" && n.freeDisk.Load() < n.cfg.Tuning.MinFreeDisk
		if !caughtUp && !needsRoom {
			continue
		}
		var err error
		for _, name := range memberFiles {
			err = errors.Join(err, os.RemoveAll(filepath.Join(aside, name)))
		}
		if err == nil && caughtUp {
			err = errors.Join(os.RemoveAll(aside), syncPath(n.cfg.Dir))
		}
		if err != nil {
			n.log.Warn("remove the damaged files", "error", err)
			sleep(n.ctx, time.Minute, nil)
		} else if caughtUp {
			n.damage.rebuilding.Store(nil)
			n.log.Info("this node has been rebuilt, and its damaged files are removed")
		}
	}
}

// failDamaged stops the node for damage, and has its next start rebuild it.
func (n *Node) failDamaged(damage error) error {
	if !n.hasPeers() {
		return noPeersToRebuildFrom(damage)
	}
	if err := writeNote(n.cfg.Dir, damage); err != nil {
		n.log.Warn("record the damage", "error", err) // the next start or scrub finds it again
	}
	return fmt.Errorf("%w: %w", damage, ErrRebuild)
}

// stopForDamage is for a log that cannot be trusted. It is called from inside Raft.
func (n *Node) stopForDamage(damage error) {
	n.store.Stop(damage)
	n.fail(damage)
}
