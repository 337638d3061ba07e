package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/loopback"
	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

// patience is how long a test waits for anything, on however loaded a machine.
const patience = 90 * time.Second

// wardrikd is the path of the binary: WARDRIK_TEST_DAEMON, or else one that TestMain builds.
var wardrikd = os.Getenv("WARDRIK_TEST_DAEMON")

func TestMain(m *testing.M) {
	if err := runTests(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// runTests fails if any process that the tests started reported a data race, even one that was then killed.
func runTests(m *testing.M) error {
	dir, err := os.MkdirTemp("", "wardrik-e2e-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if wardrikd == "" {
		wardrikd = filepath.Join(dir, "wardrikd")
		if err := loopback.Build(wardrikd, "cmd/wardrikd"); err != nil {
			return err
		}
	}
	races := filepath.Join(dir, "race")
	if err := os.Setenv("GORACE", "atexit_sleep_ms=0 log_path="+races); err != nil {
		return err
	}
	m.Run()
	reports, err := filepath.Glob(races + ".*")
	for _, report := range reports {
		text, readErr := os.ReadFile(report)
		err = errors.Join(err, readErr, fmt.Errorf("a daemon had a data race:\n%s", text))
	}
	return err
}

type node = loopback.Node

// cluster is daemons that end with their test, and show their logs if it fails.
type cluster struct {
	*loopback.Cluster
	t     *testing.T
	ctx   context.Context
	token string
}

// newCluster has no nodes yet. Its test runs in parallel with others.
func newCluster(t *testing.T) *cluster {
	t.Helper()
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	t.Cleanup(cancel)
	machines, err := loopback.New(wardrikd, t.TempDir())
	check(t, err)
	t.Cleanup(func() {
		machines.Close()
		for _, n := range machines.Nodes {
			log := n.Log()
			if strings.Contains(log, "\ngoroutine ") || strings.Contains(log, machines.Key) {
				t.Errorf("node %s crashed or printed the key", n.Name)
			}
			if t.Failed() {
				t.Logf("node %s:\n%s", n.Name, log[max(0, len(log)-20_000):])
			}
		}
	})
	return &cluster{Cluster: machines, t: t, ctx: ctx}
}

// form starts the nodes a, b and c.
func (c *cluster) form() *cluster {
	c.t.Helper()
	var err error
	c.token, err = c.Form(c.ctx, "a", "b", "c")
	check(c.t, err)
	return c
}

func (c *cluster) add(name string) *node {
	c.t.Helper()
	n, err := c.Add(name)
	check(c.t, err)
	return n
}

// start starts all of the nodes, and then waits for each to be ready.
func (c *cluster) start(nodes ...*node) {
	c.t.Helper()
	for _, n := range nodes {
		check(c.t, n.Start())
	}
	c.awaitReady(nodes...)
}

func (c *cluster) awaitReady(nodes ...*node) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.ctx, patience)
	defer cancel()
	for _, n := range nodes {
		check(c.t, n.AwaitReady(ctx))
	}
}

func (c *cluster) signal(sig syscall.Signal, nodes ...*node) {
	c.t.Helper()
	for _, n := range nodes {
		check(c.t, n.Signal(sig))
		if sig == syscall.SIGSTOP { // its threads run on until the kernel has stopped each
			_, err := syscall.Wait4(n.PID(), nil, syscall.WUNTRACED, nil)
			check(c.t, err)
		}
	}
}

// killAll is a power cut: no node outlives another long enough to react.
func (c *cluster) killAll() {
	c.t.Helper()
	c.signal(syscall.SIGKILL, c.Nodes...)
	for _, n := range c.Nodes {
		await(c.t, "node "+n.Name+" to die", n.Done())
	}
}

// on returns a client that holds the root token and uses only these nodes.
func (c *cluster) on(nodes ...*node) *client.Client {
	c.t.Helper()
	var urls []string
	for _, n := range nodes {
		urls = append(urls, n.URL())
	}
	api, err := client.New(client.Options{
		URLs: urls, Token: c.token, RetryFor: patience, HTTPClient: http.DefaultClient,
	})
	check(c.t, err)
	return api
}

func (c *cluster) except(gone ...*node) []*node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *node) bool { return slices.Contains(gone, n) })
}

func (c *cluster) leader() (leader *node) {
	c.t.Helper()
	eventually(c.t, "a leader", func() bool {
		members, _ := c.on(c.Nodes...).Nodes(c.ctx)
		leader = c.Node(members.Leader)
		return leader != nil
	})
	return leader
}

// awaitMember waits until via sees a member of that name in a state that satisfies ok.
func (c *cluster) awaitMember(via *node, name, state string, ok func(protocol.Node) bool) {
	c.t.Helper()
	eventually(c.t, "node "+name+" to be "+state, func() bool {
		members, _ := c.on(via).Nodes(c.ctx)
		return slices.ContainsFunc(members.Nodes, func(m protocol.Node) bool { return m.Name == name && ok(m) })
	})
}

func (c *cluster) awaitVoter(via, n *node) {
	c.t.Helper()
	c.awaitMember(via, n.Name, "a live voter", func(m protocol.Node) bool {
		return m.Status == "alive" && m.Role != "nonvoter" && m.RPC == n.RPC
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, what, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Fatalf("%s does not have %q:\n%s", what, want, text)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for limit := time.Now().Add(patience); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func await[T any](t *testing.T, what string, ch <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-ch:
	case <-time.After(patience):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}
