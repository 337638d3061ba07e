//go:build linux

package lab

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// Journal is the file that has a node's newest entries.
const Journal = "raft.db.journal"

// fileKinds has a pattern for each kind of file that a node keeps.
var fileKinds = []string{
	"raft.db", Journal, "node.json", "state/marker.*",
	"state/state-*/*.sst", "state/state-*/MANIFEST-*", "state/state-*/OPTIONS-*", "state/state-*/marker.*",
	"state/snapshots/*/meta.json", "state/snapshots/*/files/*.sst", "state/snapshots/*/files/[MOm]*",
}

// A Damage is done to one file, and says what it did.
type Damage func(path string, r *rand.Rand) (string, error)

// Damage harms one of the node's files, each kind as often as another. It reports "" if there is none to harm.
func (m *Machine) Damage(damage Damage, r *rand.Rand) (string, error) {
	for _, kind := range r.Perm(len(fileKinds)) {
		if what, err := m.DamageFile(fileKinds[kind], damage, r); what != "" || err != nil {
			return what, err
		}
	}
	return "", nil
}

// DamageFile harms a file that matches a pattern. It reports "" if there is none to harm.
func (m *Machine) DamageFile(pattern string, damage Damage, r *rand.Rand) (string, error) {
	paths, _ := filepath.Glob(filepath.Join(m.data, pattern)) // the patterns are sound
	if len(paths) == 0 {
		return "", nil
	}
	path := paths[r.IntN(len(paths))]
	what, err := damage(path, r)
	if what == "" || errors.Is(err, os.ErrNotExist) { // a running node may have removed it
		return "", nil
	}
	return fmt.Sprintf("%s %s", path[len(m.lab.Dir)+1:], what), err
}

// FlipBit prefers a byte that is not zero, since much of some files is unused.
func FlipBit(path string, r *rand.Rand) (string, error) {
	content, err := os.ReadFile(path)
	if len(content) == 0 {
		return "", err
	}
	at := r.IntN(len(content))
	for tries := 0; content[at] == 0 && tries < 1000; tries++ {
		at = r.IntN(len(content))
	}
	return FlipBitAt(int64(at))(path, r)
}

// FlipBitAt changes one bit of one byte, in place.
func FlipBitAt(at int64) Damage {
	return func(path string, r *rand.Rand) (string, error) {
		file, err := os.OpenFile(path, os.O_RDWR, 0)
		if err != nil {
			return "", err
		}
		b, bit := make([]byte, 1), r.IntN(8)
		if _, err = file.ReadAt(b, at); err == nil {
			b[0] ^= 1 << bit
			_, err = file.WriteAt(b, at)
		}
		return fmt.Sprintf("has bit %d of byte %d flipped", bit, at), errors.Join(err, file.Close())
	}
}

// Truncate leaves a file anything from nothing to all but a byte.
func Truncate(path string, r *rand.Rand) (string, error) {
	info, err := os.Stat(path)
	if err != nil || info.Size() == 0 {
		return "", err
	}
	size := r.Int64N(info.Size()) >> (4 * r.IntN(4))
	return fmt.Sprintf("is cut from %d bytes to %d", info.Size(), size), os.Truncate(path, size)
}

// Delete removes a file.
func Delete(path string, _ *rand.Rand) (string, error) { return "is deleted", os.Remove(path) }
