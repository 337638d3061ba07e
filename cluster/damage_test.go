package cluster_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/fsm"
)

const (
	snapshotTables = "state/snapshots/*/files/*.sst"
	// needle does not compress, so it can be found in a file.
	needle = "q7Zp1XvK9mWb3TyH"
)

// A harm is done to every file that matches a pattern.
type harm func(path string) error

func rewrite(change func([]byte)) harm {
	return func(path string) error {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		change(content)
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		_, err = file.Write(content)
		return errors.Join(err, file.Close())
	}
}

func flip(at int) harm { return rewrite(func(b []byte) { b[at] ^= 1 }) }

var flipNeedle = rewrite(func(b []byte) { copy(b, strings.ReplaceAll(string(b), needle, "p"+needle[1:])) })

func cutTo(size int64) harm { return func(path string) error { return os.Truncate(path, size) } }

func inflict(t *testing.T, n *node, pattern string, h harm) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(n.Config.Dir, pattern))
	if len(paths) == 0 {
		t.Fatalf("%s has no %s", n.Name, pattern)
	}
	for _, path := range paths {
		if err := h(path); err != nil {
			t.Fatal(err)
		}
	}
}

func hasFilesAside(n *node) bool {
	_, err := os.Stat(filepath.Join(n.Config.Dir, "damaged"))
	return err == nil
}

// awaitRebuilt waits until n votes as a new member, and its damaged files are gone.
func awaitRebuilt(t *testing.T, c *clustertest.Cluster, n *node, oldID string) {
	t.Helper()
	if n.ID() == oldID {
		t.Fatalf("%s came back as its old self", n.Name)
	}
	c.WaitReady()
	eventually(t, "the rebuild to end", func() bool {
		stats := n.Stats()
		return !stats.Damaged && !hasFilesAside(n) && stats.Voters == 3 && stats.FailuresTolerated == 1
	})
}

// restartDamaged does what the daemon does.
func restartDamaged(t *testing.T, c *clustertest.Cluster, n *node, words string) {
	t.Helper()
	oldID := n.ID()
	select {
	case err := <-n.Failed():
		expectSentence(t, err, words)
		if !errors.Is(err, cluster.ErrRebuild) {
			t.Fatalf("%v does not promise a rebuild", err)
		}
	case <-patient(t).Done():
		t.Fatalf("%s found no damage: %+v", n.Name, n.Health())
	}
	c.Stop(n)
	c.Run(n)
	awaitRebuilt(t, c, n, oldID)
}

// awaitSnapshots writes until each node has taken a snapshot.
func awaitSnapshots(t *testing.T, nodes ...*node) {
	t.Helper()
	for _, n := range nodes {
		eventually(t, "a snapshot", func() bool {
			put(t, n, "filler", "x")
			return n.Stats().Store.Snapshots > 0
		})
	}
}

func tuned(change func(*cluster.Tuning)) options {
	return options{Configure: func(cfg *cluster.Config) { change(&cfg.Tuning) }}
}

func TestANodeWithADamagedJournalElectsNobody(t *testing.T) {
	c := start(t, 3, options{})
	leader := c.Leader()
	behind, damaged := c.Running(leader)[0], c.Running(leader)[1]
	c.Kill(behind)
	for i := range 50 {
		put(t, leader, fmt.Sprint("message", i), map[bool]string{true: needle, false: "text"}[i == 20])
	}
	oldID := damaged.ID()
	c.Kill(damaged)
	c.Kill(leader)
	inflict(t, damaged, "raft.db.journal", flipNeedle)

	c.Run(behind)
	c.Run(damaged)
	if err := behind.Barrier(patient(t)); !errors.Is(err, cluster.ErrNoQuorum) {
		t.Fatalf("a node that is behind and one that is damaged served a read: %v", err)
	}
	if h := damaged.Health(); !strings.Contains(h.Problem, "quorum of sound nodes") ||
		!strings.Contains(h.Damage, "raft.db.journal") || !hasFilesAside(damaged) {
		t.Fatalf("the damaged node says %+v", h)
	}
	c.Run(leader)
	awaitRebuilt(t, c, damaged, oldID)
	expectEverywhere(t, c, "message20", needle)
	expectEverywhere(t, c, "message49", "text")
}

func TestALeaderSendsNoDamagedEntry(t *testing.T) {
	c := start(t, 3, options{})
	leader := c.Leader()
	behind := c.Running(leader)[0]
	c.Kill(behind)
	put(t, leader, "key", needle)
	// This moves the entry from the journal to raft.db, and out of Raft's cache.
	for range 140 {
		put(t, leader, "filler", randomText(9000))
	}
	leader = c.Leader()
	inflict(t, leader, "raft.db", flipNeedle)
	c.Run(behind)
	restartDamaged(t, c, leader, "raft.db is damaged")
	expectEverywhere(t, c, "key", needle)
}

func TestALeaderSendsNoDamagedSnapshot(t *testing.T) {
	c := start(t, 3, tuned(func(tuning *cluster.Tuning) { tuning.SnapshotThreshold, tuning.TrailingLogs = 60, 1 }))
	put(t, c.Leader(), "key", needle)
	awaitSnapshots(t, c.Nodes...)
	leader := c.Leader()
	inflict(t, leader, snapshotTables, flip(10))
	c.Run(c.Define()) // a fourth, so that the sound nodes keep their quorum
	expectFailure(t, leader, ".sst is damaged")
	c.Stop(leader)
	c.WaitReady()
	expectEverywhere(t, c, "key", needle)
}

func TestEachKindOfFileIsRepairedAtTheStart(t *testing.T) {
	c := start(t, 3, tuned(func(tuning *cluster.Tuning) { tuning.SnapshotThreshold, tuning.TrailingLogs = 40, 1 }))
	put(t, c.Leader(), "key", needle)
	for _, damage := range []struct {
		pattern string
		harm    harm
	}{
		{"raft.db", cutTo(3 * 4096)}, {"raft.db", os.Remove}, {"raft.db.journal", cutTo(100)},
		{"raft.db*", cutTo(0)},
		{"node.json", flip(42)}, {"node.json", os.Remove},
		{"state/snapshots/*/meta.json", flip(30)}, {"state/snapshots/*", os.RemoveAll}, {snapshotTables, os.Remove},
		{"state/state-*/*.sst", cutTo(10)}, {"state/state-*/MANIFEST-*", os.Remove},
	} {
		n := c.Follower()
		awaitSnapshots(t, n)
		oldID := n.ID()
		c.Stop(n)
		t.Log("damaging", damage.pattern)
		inflict(t, n, damage.pattern, damage.harm)
		c.Run(n)
		awaitRebuilt(t, c, n, oldID)
		expectEverywhere(t, c, "key", needle)
	}
}

func TestARunningNodeFindsItsOwnDamage(t *testing.T) {
	c := start(t, 3, tuned(func(tuning *cluster.Tuning) { tuning.ScrubInterval = 200 * time.Millisecond }))
	put(t, c.Leader(), "key", needle)

	n := c.Leader()
	inflict(t, n, "raft.db", cutTo(0))
	restartDamaged(t, c, n, "raft.db is damaged")

	// Every checksum holds on a replica that has applied something wrong.
	n = c.Follower()
	eventually(t, "hashes to be compared", func() bool { return n.Stats().HashComparisons > 0 })
	cmd := fsm.Command{ID: n.Store().NewID()}
	cmd.Put("key", []byte("wrong"))
	eventually(t, "a stray write", func() bool {
		n.Store().Apply(&raft.Log{
			Index: n.Store().Applied().Index() + 1, Data: fsm.EncodeEntry(time.Now(), [][]byte{cmd.Encode()}),
		})
		row, _ := n.Store().Get("key")
		return string(row.Value) == "wrong"
	})
	restartDamaged(t, c, n, "differs from that of 2 of 3 voters")
	expectEverywhere(t, c, "key", needle)

	// Damage that nothing has used waits until it costs no quorum.
	n = c.Leader()
	c.Stop(n) // which writes a table
	c.Run(n)
	c.WaitReady()
	down := c.Running(n)[0]
	c.Stop(down)
	inflict(t, n, "state/state-*/*.sst", func(path string) error {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		return flip(int(info.Size()) - 1)(path) // in the footer, which the open database has already read
	})
	awaitSurvey(t, n, "the damage to be reported", func(s cluster.Survey) bool {
		return s.Members[n.Name[0]-'a'].Damaged
	})
	put(t, n, "key", "written meanwhile")
	c.Run(down)
	restartDamaged(t, c, n, ".sst is damaged")
	expectEverywhere(t, c, "key", "written meanwhile")
}

func TestDamagedNodesFoundNoEmptyCluster(t *testing.T) {
	c := start(t, 2, options{})
	a, b := c.Nodes[0], c.Nodes[1]
	for _, n := range c.Nodes {
		c.Kill(n)
		inflict(t, n, "raft.db", cutTo(4096))
	}
	alone := a.Config
	alone.Join = nil
	_, err := cluster.Open(alone)
	expectSentence(t, err, "restore a backup")
	if hasFilesAside(a) {
		t.Fatal("a node with nobody to rebuild from moved its files")
	}
	a.Config.GossipAddr = a.GossipAddr()
	a.Config.Join = []string{a.Config.GossipAddr}
	c.Run(a)
	c.Run(b)
	for _, n := range c.Nodes {
		if err := n.Barrier(patient(t)); !errors.Is(err, cluster.ErrNoQuorum) || n.ClusterID() != "" {
			t.Fatalf("%s is in cluster %q: %v", n.Name, n.ClusterID(), err)
		}
		expectSentence(t, errors.New(n.Health().Problem), "restore a backup")
	}
}

func randomText(size int) string {
	b := make([]byte, size)
	_, _ = rand.Read(b)
	return string(b)
}
