package cluster_test

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/cluster/keyring"
)

func parseKeys(t *testing.T, keys ...string) keyring.Keyring {
	t.Helper()
	k, err := keyring.Parse(strings.Join(keys, ","))
	if err != nil {
		t.Fatal(err)
	}
	return k
}

// pin makes a node listen on its present addresses when it next starts.
func pin(n *node) { n.Config.RPCAddr, n.Config.GossipAddr = n.RPCAddr(), n.GossipAddr() }

// ownHost moves a node to a loopback address on which no other test listens, where the system has several,
// so that nothing takes its ports while it is stopped.
func ownHost(n *node, host string) {
	if l, err := net.Listen("tcp", host+":0"); err == nil {
		l.Close()
		n.Config.RPCAddr, n.Config.GossipAddr = host+":0", host+":0"
	}
}

func startOn(t *testing.T, host string, size int) *clustertest.Cluster {
	c := clustertest.New(t, options{})
	for range size {
		n := c.Define()
		ownHost(n, host)
		n.Config.Expect = size
		c.Run(n)
		pin(n)
	}
	c.WaitReady()
	awaitSurvey(t, c.Nodes[0], "all to vote", func(s cluster.Survey) bool { return voters(s) == size })
	return c
}

func TestNodesStartedAtOnceFormOneCluster(t *testing.T) {
	for name, test := range map[string]struct {
		host          string
		nodes, expect int
	}{"expect one": {"127.0.1.1", 3, 1}, "twice as many as expected": {"127.0.1.2", 6, 3}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := clustertest.New(t, options{})
			var join []string
			for range test.nodes { // opened once only to learn some free addresses
				n := c.Define()
				ownHost(n, test.host)
				c.Open(n)
				pin(n)
				join = append(join, n.GossipAddr())
			}
			for _, n := range c.Nodes {
				c.Stop(n)
			}
			for _, n := range c.Nodes {
				n.Config.Join, n.Config.Expect = join, test.expect
				c.Run(n)
			}
			c.WaitReady()
			for _, n := range c.Nodes {
				if n.ClusterID() != c.Nodes[0].ClusterID() {
					t.Fatalf("%s is in another cluster", n.Name)
				}
			}
			awaitSurvey(t, c.Nodes[0], "up to five voters", func(s cluster.Survey) bool {
				return len(s.Members) == test.nodes && voters(s) == min(test.nodes, 5)
			})
		})
	}
}

func TestAllRestartOnNewAddresses(t *testing.T) {
	c := start(t, 3, options{})
	id := c.Nodes[0].ClusterID()
	put(t, c.Nodes[0], "k", "v")
	for _, n := range c.Nodes {
		c.Kill(n)
	}
	for _, n := range c.Nodes {
		c.Run(n)
	}
	c.WaitReady()
	expectEverywhere(t, c, "k", "v")
	for _, n := range c.Nodes {
		if m, _ := c.Nodes[0].Roster().Named(n.Name); m.RPC != n.RPCAddr() || n.ClusterID() != id {
			t.Errorf("%s at %s in cluster %s is listed as %+v", n.Name, n.RPCAddr(), n.ClusterID(), m)
		}
	}
}

func TestWipedNodeDoesNotVoteAsItsOldSelf(t *testing.T) {
	t.Parallel()
	c := startOn(t, "127.0.1.3", 3)
	stale, holder, wiped := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	oldID := wiped.ID()
	c.Kill(stale)
	put(t, holder, "k", "acknowledged")
	c.Kill(holder)
	c.Kill(wiped)
	c.Wipe(wiped)

	// With the wiped node's vote, the stale one would win, and the write would be lost.
	c.Run(stale)
	c.Run(wiped)
	eventually(t, "the wiped node to find the cluster", func() bool { return wiped.ClusterID() == stale.ClusterID() })
	if err := wiped.Barrier(patient(t)); !errors.Is(err, cluster.ErrNoQuorum) || stale.IsLeader() {
		t.Fatalf("barrier = %v, stale node leads = %v", err, stale.IsLeader())
	}

	c.Run(holder)
	c.WaitReady()
	expectEverywhere(t, c, "k", "acknowledged")
	awaitSurvey(t, stale, "the newcomer to take the old seat", func(s cluster.Survey) bool {
		return len(s.Members) == 3 && voters(s) == 3 && s.FailuresTolerated == 1 && s.Members[2].ID != oldID
	})
}

func TestTwoWipedNodesDoNotFormBesideASurvivor(t *testing.T) {
	c := start(t, 3, options{})
	survivor, wiped := c.Nodes[0], c.Nodes[1:]
	for _, n := range wiped {
		c.Kill(n)
		c.Wipe(n)
	}
	for _, n := range wiped {
		n.Config.Expect = 2
		c.Run(n)
	}
	for _, n := range wiped {
		eventually(t, "a cluster ID", func() bool { return n.ClusterID() != "" })
		if err := n.Barrier(patient(t)); !errors.Is(err, cluster.ErrNoQuorum) || n.ClusterID() != survivor.ClusterID() {
			t.Fatalf("%s: barrier = %v in cluster %s", n.Name, err, n.ClusterID())
		}
	}
}

func TestStrangersAreRefused(t *testing.T) {
	c := start(t, 1, options{})
	a := c.Nodes[0]
	refused := func(n *node, words string) {
		t.Helper()
		c.Run(n)
		expectFailure(t, n, words)
		c.Stop(n)
	}

	wrongKey := c.Define()
	wrongKey.Config.Keys = parseKeys(t, keyring.Generate())
	refused(wrongKey, "WARDRIK_KEY")
	_, err := cluster.CallAddress(patient(t), wrongKey.Config.Keys, a.RPCAddr(), "any", nil)
	expectSentence(t, err, "WARDRIK_KEY")

	foreign := c.Define()
	foreign.Config.Join = []string{}
	c.Run(foreign)
	incarnation(t, foreign)
	c.Stop(foreign)
	foreign.Config.Join = nil
	refused(foreign, "another cluster")

	member := c.Add()
	for _, name := range []string{a.Name, member.Name} {
		twin := c.Define()
		twin.Config.Name = name
		refused(twin, "another --name")
	}
	c.WaitReady()
	if members := a.Roster().Members(); len(members) != 2 {
		t.Fatalf("members = %+v", members)
	}
}

func TestNewNodesWithOneNameDoNotForm(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t, options{})
	for range 2 {
		n := c.Define()
		n.Config.Name, n.Config.Expect = "same", 2
		c.Run(n)
	}
	select {
	case err := <-c.Nodes[0].Failed():
		expectSentence(t, err, "another --name")
	case err := <-c.Nodes[1].Failed():
		expectSentence(t, err, "another --name")
	case <-patient(t).Done():
		t.Fatal("neither failed")
	}
}

func TestOpenSaysWhatToDo(t *testing.T) {
	c := start(t, 1, options{})
	a := c.Nodes[0]
	expectRefusal := func(words string, change func(*cluster.Config)) {
		t.Helper()
		cfg := c.Define().Config
		change(&cfg)
		n, err := cluster.Open(cfg)
		if err == nil {
			n.Close()
		}
		expectSentence(t, err, words)
	}
	expectRefusal("another process is using", func(cfg *cluster.Config) { cfg.Dir = a.Config.Dir })
	expectRefusal("--rpc", func(cfg *cluster.Config) { cfg.RPCAddr = a.RPCAddr() })
	expectRefusal("--gossip", func(cfg *cluster.Config) { cfg.GossipAddr = a.GossipAddr() })
	expectRefusal("--name", func(cfg *cluster.Config) { cfg.Name = "a b" })
	expectRefusal("--join", func(cfg *cluster.Config) { cfg.Join = []string{"host:port"} })
	// Open contacts nobody, and this node is never started.
	expectRefusal("--bind", func(cfg *cluster.Config) { cfg.Join = []string{"192.0.2.77:4749"} })

	c.Stop(a)
	expectRefusal("WARDRIK_KEY", func(cfg *cluster.Config) {
		cfg.Dir, cfg.Keys = a.Config.Dir, parseKeys(t, keyring.Generate())
	})
	if err := os.WriteFile(filepath.Join(a.Config.Dir, "node.json"), []byte(`{"format":99}`), 0o600); err != nil {
		t.Fatal(err)
	}
	expectRefusal("format version 99", func(cfg *cluster.Config) { cfg.Dir = a.Config.Dir })
	if err := os.Remove(filepath.Join(a.Config.Dir, "raft.db")); err != nil {
		t.Fatal(err)
	}
	expectRefusal("lost its raft.db", func(cfg *cluster.Config) { cfg.Dir = a.Config.Dir })
}

func TestKeyRotatesInThreeRollingRestarts(t *testing.T) {
	old, next := keyring.Generate(), keyring.Generate()
	keys := parseKeys(t, old)
	c := start(t, 3, options{Configure: func(cfg *cluster.Config) { cfg.Keys = keys }})
	for round, list := range [][]string{{old, next}, {next, old}, {next}} {
		keys = parseKeys(t, list...)
		for i, n := range c.Nodes {
			c.Stop(n)
			c.Run(n)
			c.WaitReady()
			if got, want := n.Roster().SealsWith(parseKeys(t, next).IDs()[0]), round == 2 ||
				round == 1 && i == 2; got != want {
				t.Errorf("after restart %d of round %d, resealing may begin: %v", i+1, round+1, got)
			}
		}
		awaitSurvey(t, c.Nodes[0], "the key list to show", func(s cluster.Survey) bool {
			return strings.Join(s.Members[2].KeyIDs, ",") == strings.Join(keys.IDs(), ",")
		})
	}
	_, err := cluster.CallAddress(patient(t), parseKeys(t, old), c.Nodes[0].RPCAddr(), "any", nil)
	expectSentence(t, err, "WARDRIK_KEY")
}
