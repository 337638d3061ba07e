// Package runtimetest runs a runtime on each node of an in-process cluster, with
// real Raft, real sockets and the real model adapters.
//
// It is internal to Wardrik and may change in any release.
package runtimetest

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime"
	"github.com/wardrikd/wardrik/runtime/admit"
	"github.com/wardrikd/wardrik/runtime/api"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
	"github.com/wardrikd/wardrik/runtime/model/providers"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

// Options customize a cluster.
type Options struct {
	// Env is each node's environment, as NAME=value, such as a fake provider's.
	Env []string
	// Cluster and Runtime are called each time that a node starts.
	Cluster func(*cluster.Config)
	Runtime func(*runtime.Config)
}

// Cluster is a clustertest.Cluster whose nodes run agents.
type Cluster struct {
	*clustertest.Cluster
	t        testing.TB
	runtimes *sync.Map // by the node's name
}

// Start forms a cluster of size nodes, which stops when the test ends.
func Start(t testing.TB, size int, opts Options) *Cluster {
	t.Helper()
	c := &Cluster{t: t, runtimes: &sync.Map{}}
	client := &http.Client{Transport: &http.Transport{DialContext: adapter.Paced(new(net.Dialer).DialContext)}}
	t.Cleanup(client.CloseIdleConnections)
	c.Cluster = clustertest.Start(t, size,
		clustertest.Options{Configure: opts.Cluster, Setup: func(n *clustertest.Node) {
			cfg := runtime.Config{
				Keys:      n.Config.Keys,
				Logger:    slog.New(slog.NewTextHandler(t.Output(), nil)).With("node", n.Name),
				Getenv:    func(name string) string { return lookup(opts.Env, name) },
				Providers: providers.All(client),
			}
			// On a slow machine a test's burst should wait, not be refused.
			cfg.Limits = admit.ForProcess()
			cfg.Limits.Patience = clustertest.Patience
			if opts.Runtime != nil {
				opts.Runtime(&cfg)
			}
			rt := runtime.New(n.Node, cfg)
			rt.Start()
			c.runtimes.Store(n.Name, rt)
			n.OnStop = rt.Close
		}})
	return c
}

// In is the same cluster for a subtest, to which its waits, sockets and failures then belong.
func (c *Cluster) In(t testing.TB) *Cluster {
	return &Cluster{Cluster: c.Cluster, t: t, runtimes: c.runtimes}
}

func lookup(env []string, name string) string {
	for _, pair := range env {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

// Runtime is the one that a node has had since it last started.
func (c *Cluster) Runtime(n *clustertest.Node) *runtime.Runtime {
	rt, _ := c.runtimes.Load(n.Name)
	return rt.(*runtime.Runtime)
}

// Root is the operations of a caller who may do everything, through a node.
func (c *Cluster) Root(n *clustertest.Node) *api.Scope { return c.Runtime(n).As(access.Root()) }

// Context ends with the test, or when a wait has taken too long.
func (c *Cluster) Context() context.Context {
	ctx, cancel := context.WithTimeout(c.t.Context(), clustertest.Patience)
	c.t.Cleanup(cancel)
	return ctx
}

// Read returns a conversation's snapshot, once a running node can give it.
func (c *Cluster) Read(target protocol.Target) (snapshot protocol.Snapshot) {
	c.t.Helper()
	clustertest.Eventually(c.t, "a node answers", func() bool {
		var err error
		snapshot, err = c.Root(c.Running()[0]).Read(c.t.Context(), target)
		if err != nil && protocol.TypeOf(err) != protocol.Unavailable {
			c.t.Fatalf("read %v: %v", target, err)
		}
		return err == nil
	})
	return snapshot
}

// Owner waits until a conversation is awake on a running node, and returns that node.
func (c *Cluster) Owner(target protocol.Target) (owner *clustertest.Node) {
	c.t.Helper()
	clustertest.Eventually(c.t, "the conversation is awake", func() bool {
		name := c.Read(target).Node
		for _, n := range c.Running() {
			if name != nil && n.Name == *name {
				owner = n
			}
		}
		return owner != nil
	})
	return owner
}

// Connect opens a socket from a worker to a node, for every agent. Its tools may take a moment to be offered.
func (c *Cluster) Connect(worker *tooltest.Worker, n *clustertest.Node) *tooltest.Socket {
	c.t.Helper()
	return c.ConnectFor("*", worker, n)
}

// ConnectFor is Connect for the agents that a resource pattern reaches.
func (c *Cluster) ConnectFor(resources string, worker *tooltest.Worker, n *clustertest.Node) *tooltest.Socket {
	c.t.Helper()
	scope := c.Runtime(n).As(access.Grant{
		Principal: protocol.Deployment, Roles: []protocol.Role{protocol.Worker}, Resources: []string{resources},
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := scope.ServeWorker(r.Context(), func() (*websocket.Conn, error) {
			return websocket.Accept(w, r, nil)
		}); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	}))
	c.t.Cleanup(server.Close)
	return worker.Dial(c.t, server.URL, "")
}

// AwaitTools waits until every tool pattern of an agent's definition matches a tool.
func (c *Cluster) AwaitTools(agent protocol.AgentID) {
	c.t.Helper()
	clustertest.Eventually(c.t, "the agent's tools are offered", func() bool {
		view, err := c.Root(c.Running()[0]).Definition(c.t.Context(), agent)
		return err == nil && len(view.Missing) == 0
	})
}

// Events returns a conversation's whole log, as a node has it.
func (c *Cluster) Events(n *clustertest.Node, target protocol.Target) (events []protocol.Event) {
	c.t.Helper()
	for query := (protocol.EventQuery{}); ; {
		page, err := c.Root(n).Events(c.Context(), target, query)
		if err != nil {
			c.t.Fatalf("events of %v on %s: %v", target, n.Name, err)
		}
		if len(page.Events) == 0 {
			return events
		}
		events, query.After = append(events, page.Events...), page.Next
	}
}

// Names is the events' types without their prefix, joined by spaces.
func Names(events []protocol.Event) string {
	names := make([]string, len(events))
	for i, event := range events {
		names[i] = strings.TrimPrefix(string(event.Type), "wardrik.")
	}
	return strings.Join(names, " ")
}
