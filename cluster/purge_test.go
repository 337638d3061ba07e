package cluster_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
)

// eachFile visits the content of every file that a node has. One may go meanwhile.
func eachFile(n *node, visit func(path string, content []byte)) {
	_ = filepath.WalkDir(n.Config.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			content, _ := os.ReadFile(path)
			visit(path, content)
		}
		return nil
	})
}

// filesWith names the files that hold a piece of a random value, which no compression hides.
func filesWith(n *node, value []byte) (paths []string) {
	eachFile(n, func(path string, content []byte) {
		if bytes.Contains(content, value[100:124]) || bytes.Contains(content, value[200:224]) {
			paths = append(paths, filepath.Base(path))
		}
	})
	return paths
}

func noise(size int) []byte {
	value := make([]byte, size)
	_, _ = rand.Read(value)
	return value
}

func commitEdit(t *testing.T, n *node, edit func(*fsm.Command)) fsm.Position {
	t.Helper()
	var cmd fsm.Command
	edit(&cmd)
	result, err := n.Commit(t.Context(), &cmd)
	if err != nil {
		t.Fatal(err)
	}
	return result.Position
}

func TestPurgeLeavesNoTraceInAnyFile(t *testing.T) {
	c := start(t, 3, options{})
	deleted, overwritten, kept := noise(4096), noise(4096), noise(4096)
	purgeAll := func(through fsm.Position) {
		for _, n := range c.Nodes {
			if err := n.Purge(t.Context(), through); err != nil || n.Purged() < through {
				t.Fatalf("%s has purged through %v of %v: %v", n.Name, n.Purged(), through, err)
			}
		}
	}
	write := func(cmd *fsm.Command) {
		cmd.Put("deleted", deleted)
		cmd.Put("overwritten", overwritten)
		cmd.Put("kept", kept)
	}
	purgeAll(commitEdit(t, c.Leader(), write)) // now they are in tables and snapshots
	commitEdit(t, c.Leader(), write)           // and in the log and the journal
	through := commitEdit(t, c.Leader(), func(cmd *fsm.Command) {
		cmd.Delete("deleted")
		cmd.Put("overwritten", []byte("v"))
	})
	if found := filesWith(c.Leader(), deleted); len(found) < 3 {
		t.Fatalf("before the purge the value is only in %v", found)
	}
	purgeAll(through)
	for _, n := range c.Nodes {
		if found := append(filesWith(n, deleted), filesWith(n, overwritten)...); len(found) > 0 {
			t.Errorf("%s still has a value in %v", n.Name, found)
		}
	}

	put(t, c.Leader(), "later", "v")
	for _, n := range c.Nodes {
		c.Kill(n)
	}
	for _, n := range c.Nodes {
		c.Run(n)
	}
	c.WaitReady()
	expectEverywhere(t, c, "kept", string(kept))
	expectEverywhere(t, c, "overwritten", "v")
	expectEverywhere(t, c, "later", "v")
}

func TestDeletingGivesSpaceBack(t *testing.T) {
	for name, mark := range map[string]uint64{"with room": 1, "while low": math.MaxUint64} {
		t.Run(name, func(t *testing.T) {
			c := start(t, 1, options{Configure: func(cfg *cluster.Config) { cfg.Tuning.MinFreeDisk = mark }})
			n := c.Nodes[0]
			used := func() (total int) { // files are made larger than what is written to them
				eachFile(n, func(_ string, content []byte) { total += len(content) - bytes.Count(content, []byte{0}) })
				return total
			}
			for i := range 24 {
				commitEdit(t, n, func(cmd *fsm.Command) {
					for j := range 32 {
						cmd.Put(fmt.Sprint("row/", i, "/", j), noise(16<<10))
					}
				})
			}
			full := used()
			commitEdit(t, n, func(cmd *fsm.Command) { cmd.DeletePrefix("row/") })
			eventually(t, "three quarters to come back", func() bool { return n.Purged() != 0 && used() < full/4 })
		})
	}
}

func TestLeaderThatIsLowOnDiskHandsOver(t *testing.T) {
	first := true
	c := start(t, 1, options{Configure: func(cfg *cluster.Config) {
		if first {
			cfg.Tuning.MinFreeDisk, first = math.MaxUint64, false
		}
	}})
	low := c.Nodes[0]
	if problem := low.Health().Problem; problem != "" {
		t.Errorf("with nowhere else to send deletes, the node is not ready: %s", problem)
	}
	for range 2 {
		c.Run(c.Define())
	}
	eventually(t, "the others to take work", func() bool {
		return !low.IsLeader() && c.Nodes[1].InTouch() && !c.Nodes[1].LowOnDisk() && !c.Nodes[2].LowOnDisk()
	})
	eventually(t, "the node to say so", func() bool { return strings.Contains(low.Health().Problem, "low on disk") })
	put(t, c.Nodes[1], "k", "v")
	expectEverywhere(t, c, "k", "v")
}

func TestACalmClusterLeavesLittleToReplay(t *testing.T) {
	c := start(t, 3, options{})
	for range 9 {
		put(t, c.Leader(), "large", string(noise(1<<20)))
	}
	for _, n := range c.Nodes {
		eventually(t, n.Name+" to take a snapshot", func() bool { return n.Store().Stats().Snapshots > 0 })
	}
}
