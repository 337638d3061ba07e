// Package clustertest runs clusters inside a test, on real sockets and disks, with ways to break them.
//
// It is internal to Wardrik and may change in any release.
package clustertest

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/cluster/keyring"
	"github.com/wardrikd/wardrik/fsm/capability"
)

const (
	// Patience is how long a wait may take. It suits a machine that is very busy.
	Patience = 90 * time.Second
	poll     = 10 * time.Millisecond
	anyPort  = "127.0.0.1:0"
)

// Options customizes a cluster. Both functions are called each time that a node starts.
type Options struct {
	Configure func(*cluster.Config) // before Open
	Setup     func(*Node)           // between Open and Start: the place to register handlers
}

// HoldAt configures nodes to pass for a build that supports no higher level, which keeps their cluster there.
// [Cluster.Upgrade] lifts it.
func HoldAt(level capability.Level) func(*cluster.Config) {
	return func(cfg *cluster.Config) { cfg.Tuning.MaxLevel = cmp.Or(cfg.Tuning.MaxLevel, level) }
}

// A Cluster is a set of nodes named a, b, c and so on. Its methods belong to the test's goroutine.
type Cluster struct {
	Nodes   []*Node // running or not
	Keys    keyring.Keyring
	Network Network

	t    testing.TB
	opts Options
}

// A Node is one machine. Its embedded node is replaced at each start.
type Node struct {
	*cluster.Node
	Config  cluster.Config // for its next start
	Name    string
	Running bool

	// OnStop, if Setup sets it, is called before the node closes: to stop whatever Setup started.
	OnStop func()
}

// New returns a cluster with no nodes, which stops when the test ends.
func New(t testing.TB, opts Options) *Cluster {
	keys, err := keyring.Parse(keyring.Generate())
	if err != nil {
		t.Fatal(err)
	}
	c := &Cluster{t: t, opts: opts, Keys: keys}
	t.TempDir() // registers its removal now, so that it comes after the nodes have stopped
	t.Cleanup(func() {
		for _, n := range c.Running() {
			c.Network.Kill(n.Name)
		}
		for _, n := range c.Running() {
			c.Stop(n)
		}
	})
	return c
}

// Start forms a cluster of size nodes, and waits until all are ready.
func Start(t testing.TB, size int, opts Options) *Cluster {
	t.Helper()
	c := New(t, opts)
	for range size {
		n := c.Define()
		n.Config.Expect = size
		c.Run(n)
	}
	c.WaitReady()
	return c
}

// Define adds a machine with an empty directory, and does not start it.
func (c *Cluster) Define() *Node {
	name := string(rune('a' + len(c.Nodes)))
	level := slog.LevelInfo
	if os.Getenv("WARDRIK_TEST_DEBUG") != "" {
		level = slog.LevelDebug
	}
	n := &Node{Name: name, Config: cluster.Config{
		Name: name, Dir: c.t.TempDir(), Keys: c.Keys, RPCAddr: anyPort, GossipAddr: anyPort, Version: "test",
		Logger: slog.New(slog.NewTextHandler(c.t.Output(), &slog.HandlerOptions{Level: level})).With("node", name),
		Tuning: cluster.Tuning{Dial: c.Network.Dialer(name), MinFreeDisk: 1},
	}}
	c.Nodes = append(c.Nodes, n)
	return n
}

// Add starts a new node that joins the running ones, and waits until all are ready.
func (c *Cluster) Add() *Node {
	c.t.Helper()
	n := c.Define()
	c.Run(n)
	c.WaitReady()
	return n
}

// Run starts or restarts a node, and does not wait for it. Unless its Config says otherwise it listens on new ports
// and joins the running nodes.
func (c *Cluster) Run(n *Node) {
	c.t.Helper()
	c.Open(n)
	n.Start()
}

// Open is Run without the node's Start.
func (c *Cluster) Open(n *Node) {
	c.t.Helper()
	cfg := n.Config
	if cfg.Join == nil {
		for _, other := range c.Running() {
			cfg.Join = append(cfg.Join, other.GossipAddr())
		}
	}
	if c.opts.Configure != nil {
		c.opts.Configure(&cfg)
	}
	node, err := cluster.Open(cfg)
	if err != nil {
		c.t.Fatalf("open %s: %v", n.Name, err)
	}
	n.Node, n.Running = node, true
	c.Network.Register(n.Name, n.RPCAddr())
	if c.opts.Setup != nil {
		c.opts.Setup(n)
	}
}

// Stop closes a node in good order.
func (c *Cluster) Stop(n *Node) {
	c.t.Helper()
	if n.OnStop != nil {
		n.OnStop()
	}
	n.Running, n.OnStop = false, nil
	if err := n.Close(); err != nil {
		c.t.Errorf("close %s: %v", n.Name, err)
	}
}

// Kill stops a node as its peers would see a crash: its connections drop, and it hands over nothing.
func (c *Cluster) Kill(n *Node) {
	c.t.Helper()
	c.Network.Kill(n.Name)
	c.Stop(n)
}

// Upgrade restarts each running node in turn as this build, and waits until all know the newest capability level.
func (c *Cluster) Upgrade() {
	c.t.Helper()
	for _, n := range c.Running() {
		c.Stop(n)
		n.Config.Tuning.MaxLevel = capability.Newest
		c.Run(n)
		c.WaitReady()
	}
	Eventually(c.t, "the level to rise", func() bool {
		return !slices.ContainsFunc(c.Running(), func(n *Node) bool { return n.Level() < capability.Newest })
	})
}

// Wipe gives a stopped node an empty directory.
func (c *Cluster) Wipe(n *Node) { n.Config.Dir = c.t.TempDir() }

// CutOff holds up all traffic between a node and the others, until Heal.
func (c *Cluster) CutOff(n *Node) {
	for _, other := range c.Nodes {
		c.Network.Cut(n.Name, other.Name)
	}
}

// Heal ends every cut.
func (c *Cluster) Heal() { c.Network.Heal() }

// Running returns the nodes that are running, but for those given.
func (c *Cluster) Running(except ...*Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool {
		return !n.Running || slices.Contains(except, n)
	})
}

// Leader waits until a running node, other than those given, leads.
func (c *Cluster) Leader(except ...*Node) (leader *Node) {
	c.t.Helper()
	Eventually(c.t, "a leader", func() bool {
		for _, leader = range c.Running(except...) {
			if leader.IsLeader() && leader.InTouch() {
				return true
			}
		}
		return false
	})
	return leader
}

// Follower returns a running node that is not the leader.
func (c *Cluster) Follower() *Node {
	c.t.Helper()
	return c.Running(c.Leader())[0]
}

// WaitReady waits until every running node is in touch, and has every other's current incarnation in its roster.
func (c *Cluster) WaitReady() {
	c.t.Helper()
	now, cancel := context.WithCancel(context.Background())
	cancel()
	Eventually(c.t, "every node to be ready", func() bool {
		for _, n := range c.Running() {
			select {
			case err := <-n.Failed():
				c.t.Fatalf("%s failed: %v", n.Name, err)
			default:
			}
			self, _, err := n.Incarnation(now)
			if err != nil || !n.InTouch() {
				return false
			}
			for _, other := range c.Running() {
				if _, ok := other.Roster().Live(self.Incarnation); !ok {
					return false
				}
			}
		}
		return true
	})
}

// Eventually waits for a condition, and fails the test if Patience runs out.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(poll) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
