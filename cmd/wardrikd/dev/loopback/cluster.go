// Package loopback runs clusters of real wardrikd processes on one machine, for the demo and for tests.
//
// It is internal to Wardrik and may change in any release.
package loopback

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/cluster/keyring"
)

// Cluster is a set of nodes that share a key. Its methods are for one goroutine.
type Cluster struct {
	Key    string
	Binary string   // what a node runs at its next start
	Env    []string // further variables for every node
	Flags  []string // further flags for every node
	Nodes  []*Node
	Ports  *Ports

	dir string
}

// Node is one machine of a Cluster. Its fields may be changed while it is down.
type Node struct {
	Name, Data string
	Addresses
	*Process // the latest, or nil before the first Start

	cluster *Cluster
	log     string
}

// New makes a cluster with no nodes, whose data and logs go under dir.
func New(binary, dir string) (*Cluster, error) {
	ports, err := ReservePorts()
	if err != nil {
		return nil, err
	}
	return &Cluster{Key: keyring.Generate(), Ports: ports, Binary: binary, dir: dir}, nil
}

// Add makes a node with addresses and a data directory of its own, and does not start it.
func (c *Cluster) Add(name string) (*Node, error) {
	addresses, err := c.Ports.Take()
	if err != nil {
		return nil, err
	}
	data := filepath.Join(c.dir, fmt.Sprintf("%d-%s", len(c.Nodes)+1, name))
	n := &Node{Name: name, Data: data, Addresses: addresses, cluster: c, log: data + ".log"}
	c.Nodes = append(c.Nodes, n)
	return n, nil
}

// Form adds and starts the first nodes, and returns a root token once all are ready.
func (c *Cluster) Form(ctx context.Context, names ...string) (token string, err error) {
	for _, name := range names {
		if _, err := c.Add(name); err != nil {
			return "", err
		}
	}
	c.Flags = append(c.Flags, fmt.Sprint("--expect=", len(names)))
	for _, n := range c.Nodes {
		if err := n.Start(); err != nil {
			return "", err
		}
	}
	for _, n := range c.Nodes {
		if err := n.AwaitReady(ctx); err != nil {
			return "", err
		}
	}
	return Output(ctx, []string{"WARDRIK_KEY=" + c.Key}, c.Binary, "token", "bootstrap", "--rpc", c.Nodes[0].RPC)
}

// Node returns the newest node of that name, or nil.
func (c *Cluster) Node(name string) *Node {
	for _, n := range slices.Backward(c.Nodes) {
		if n.Name == name {
			return n
		}
	}
	return nil
}

// Close kills every node.
func (c *Cluster) Close() {
	for _, n := range c.Nodes {
		if n.Process != nil {
			n.Kill()
		}
	}
	c.Ports.Close()
}

// Start runs the node with the cluster's key, and tells it to join every node.
func (n *Node) Start() error {
	c := n.cluster
	var seeds []string
	for _, other := range c.Nodes {
		seeds = append(seeds, other.Gossip)
	}
	return n.Serve(append([]string{"WARDRIK_KEY=" + c.Key}, c.Env...),
		append([]string{"--join", strings.Join(seeds, ",")}, c.Flags...)...)
}

// Flags gives the node's name, directory and addresses to `wardrikd serve`.
func (n *Node) Flags() []string {
	return []string{"--name", n.Name, "--data", n.Data, "--http", n.HTTP, "--rpc", n.RPC, "--gossip", n.Gossip}
}

// Serve runs the node with nothing but its own Flags and what is given here.
func (n *Node) Serve(env []string, flags ...string) error {
	process, err := Start(n.log, env, n.cluster.Binary, slices.Concat([]string{"serve"}, n.Flags(), flags)...)
	if err != nil {
		return fmt.Errorf("start node %s: %w", n.Name, err)
	}
	n.Process = process
	return nil
}

// URL is where the node serves the API.
func (n *Node) URL() string { return "http://" + n.HTTP }

// Log is all that the node has printed, over all of its starts.
func (n *Node) Log() string {
	text, _ := os.ReadFile(n.log) // there is none before the first start
	return string(text)
}

// AwaitReady returns once the node's /readyz answers 200.
func (n *Node) AwaitReady(ctx context.Context) error {
	for !n.isReady(ctx) {
		select {
		case <-time.After(25 * time.Millisecond):
		case <-n.Done():
			return fmt.Errorf("node %s exited:\n%s", n.Name, n.Log())
		case <-ctx.Done():
			return fmt.Errorf("wait for node %s to be ready: %w", n.Name, ctx.Err())
		}
	}
	return nil
}

func (n *Node) isReady(ctx context.Context) bool {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, n.URL()+"/readyz", nil)
	if err != nil {
		return false
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return false
	}
	resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}
