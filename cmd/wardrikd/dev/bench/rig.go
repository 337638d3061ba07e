package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/loopback"
	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

// patience bounds each wait for something that should happen, so that a row fails and does not hang.
const patience = 3 * time.Minute

// rig is a running cluster. It is closed when its row ends, if not before.
type rig struct {
	*loopback.Cluster
	bench *bench
	token string
	// admin is for what is not timed.
	admin *client.Client
	close func()
}

// prepare returns a rig with no nodes.
func (b *bench) prepare(env ...string) (*rig, error) {
	dir, err := os.MkdirTemp(b.dir, "")
	if err != nil {
		return nil, err
	}
	c, err := loopback.New(b.binary, dir)
	if err != nil {
		return nil, err
	}
	c.Env = slices.Concat(b.provider.env, env)
	r := &rig{Cluster: c, bench: b, close: sync.OnceFunc(c.Close)}
	b.rigs = append(b.rigs, r)
	return r, nil
}

// start forms a cluster, and returns once each of its nodes votes.
func (b *bench) start(ctx context.Context, size int, env ...string) (*rig, error) {
	r, err := b.prepare(env...)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var names []string
	for i := range size {
		names = append(names, fmt.Sprint("n", i+1))
	}
	if r.token, err = r.Form(ctx, names...); err != nil {
		return nil, err
	}
	return r, r.awaitVoters(ctx)
}

// startSweeping is start for a cluster that keeps events for two seconds, so that it removes them as fast as it
// makes them, like one that has run for longer than its retention.
func (b *bench) startSweeping(ctx context.Context, size int) (*rig, error) {
	r, err := b.start(ctx, size)
	if err != nil {
		return nil, err
	}
	_, err = r.admin.PutSettings(ctx, protocol.Settings{RetentionDays: new(2.0 / 86400)}, "")
	return r, err
}

func (r *rig) awaitVoters(ctx context.Context) (err error) {
	var urls []string
	for _, n := range r.Nodes {
		urls = append(urls, n.URL())
	}
	if r.admin, err = client.New(client.Options{URLs: urls, Token: r.token}); err != nil {
		return err
	}
	return r.awaitNodes(ctx, "every node to vote", func(view protocol.Nodes) bool {
		return len(view.Nodes) == len(r.Nodes) &&
			!slices.ContainsFunc(view.Nodes, func(n protocol.Node) bool {
				return n.Role == "nonvoter" || n.Status != "alive"
			})
	})
}

// connect returns a connection to a node, counting round the cluster. It ends with ctx.
func (r *rig) connect(ctx context.Context, node int) *conn {
	return &conn{ctx: ctx, address: r.Nodes[node%len(r.Nodes)].HTTP, token: r.token, patience: time.Minute}
}

func (r *rig) index(name string) int {
	return slices.IndexFunc(r.Nodes, func(n *loopback.Node) bool { return n.Name == name })
}

func (r *rig) awaitNodes(ctx context.Context, what string, holds func(protocol.Nodes) bool) error {
	return await(ctx, what, func() (bool, error) {
		view, err := r.admin.Nodes(ctx)
		return err == nil && holds(view), err
	})
}

func await(ctx context.Context, what string, holds func() (bool, error)) error {
	for began := time.Now(); time.Since(began) < patience; {
		if done, err := holds(); done || err != nil {
			return err
		}
		if err := pause(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
	return fmt.Errorf("waited %v for %s", patience, what)
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// complaints is the last few lines that each node logged about leaders, or above the level info.
func (r *rig) complaints() (text string) {
	for _, n := range r.Nodes {
		lines := slices.DeleteFunc(slices.Collect(strings.Lines(n.Log())), func(l string) bool {
			return strings.Contains(l, "INFO") && !strings.Contains(l, "leader")
		})
		for _, l := range lines[max(len(lines)-5, 0):] {
			text += fmt.Sprintf("\n  %s: %s", n.Name, strings.TrimSpace(l))
		}
	}
	return text
}
