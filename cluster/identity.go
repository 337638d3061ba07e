package cluster

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/fsm"
)

const (
	identityFile   = "node.json"
	identityFormat = 1
	stateDir       = "state"
	logFile        = "raft.db"
)

// An identity ties a data directory to one member of one cluster. A wiped machine gets a new one.
type identity struct {
	Format  int      `json:"format"`
	ID      string   `json:"id"`
	Cluster string   `json:"cluster,omitempty"`
	Starts  uint64   `json:"starts"` // processes that have used the directory
	KeyIDs  []string `json:"key_ids"`
	// Former is the cluster that this node was recovered from. Recovering is set until that has been done.
	Former     string `json:"former,omitempty"`
	Recovering bool   `json:"recovering,omitempty"`
}

func randomID() string { return strings.ToLower(rand.Text()[:20]) }

// claimIdentity reads or creates the directory's identity, and records a new process. The directory must be locked.
func claimIdentity(dir string, hasLog bool, keyIDs []string) (identity, error) {
	id, err := readIdentity(dir, hasLog, keyIDs)
	if err != nil {
		return id, err
	}
	if id.Recovering {
		return id, fmt.Errorf("the recovery of %s was cut short: run `wardrikd recover` again", dir)
	}
	id.Starts++
	id.KeyIDs = keyIDs
	return id, id.save(dir)
}

func readIdentity(dir string, hasLog bool, keyIDs []string) (identity, error) {
	id := identity{Format: identityFormat, ID: randomID()}
	path := filepath.Join(dir, identityFile)
	data, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !hasLog:
	case err != nil:
		return id, fsm.Damaged(path, err)
	case json.Unmarshal(data, &id) != nil || !checksumHolds(data):
		return id, fsm.Damaged(path, errors.New("it is not as it was written"))
	case id.Format != identityFormat:
		return id, fmt.Errorf("%s has format version %d, which this release does not know: run a newer wardrikd",
			path, id.Format)
	case !hasLog:
		id.Cluster = "" // it has neither voted nor stored an entry, so it is free to join any
	case !slices.ContainsFunc(keyIDs, func(k string) bool { return slices.Contains(id.KeyIDs, k) }):
		return id, fmt.Errorf(
			"WARDRIK_KEY is not the key that %s was last used with (ID %s): set that key, or add it to the list if it has been rotated",
			dir, strings.Join(id.KeyIDs, " or "))
	}
	return id, nil
}

// checkLogPresent refuses an identity whose log is gone: the node would vote having forgotten what it acknowledged.
func checkLogPresent(dir string) error {
	_, identityErr := os.Stat(filepath.Join(dir, identityFile))
	info, err := os.Stat(filepath.Join(dir, logFile))
	lost := errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 // Bolt takes an empty file for a new one
	if identityErr == nil && lost {
		return fsm.Damaged(dir, fmt.Errorf("it has lost its %s", logFile))
	}
	return nil
}

// The file's first field is a checksum of all that follows it. The first release neither writes it nor minds it.
const checksumField = `{"checksum":"%08x",`

func withChecksum(rest []byte) []byte {
	return append(fmt.Appendf(nil, checksumField, crc32.ChecksumIEEE(rest)), rest...)
}

func checksumHolds(data []byte) bool {
	_, rest, _ := bytes.Cut(data, []byte(","))
	return !bytes.HasPrefix(data, []byte(`{"checksum"`)) || bytes.Equal(data, withChecksum(rest))
}

func (id identity) save(dir string) error {
	data, err := json.Marshal(id)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, identityFile)
	for _, step := range []func() error{
		func() error { return os.WriteFile(path+".new", withChecksum(append(data[1:], '\n')), 0o600) },
		func() error { return syncPath(path + ".new") },
		func() error { return os.Rename(path+".new", path) },
		func() error { return syncPath(dir) },
	} {
		if err := step(); err != nil {
			return fmt.Errorf("save this node's identity: %w", err)
		}
	}
	return nil
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
