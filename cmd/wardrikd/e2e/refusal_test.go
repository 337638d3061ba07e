package e2e

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik"
	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/loopback"
	"github.com/wardrikd/wardrik/protocol"
)

// refuses checks that cmd fails by itself, and prints one sentence that has all of the words.
func refuses(t *testing.T, cmd *exec.Cmd, words ...string) {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() <= 0 {
		t.Fatalf("%v ended with %v, after printing:\n%s", cmd.Args[1:], err, out)
	}
	said := strings.TrimSuffix(string(out), "\n")
	if !strings.HasPrefix(said, "wardrikd: ") || strings.Contains(said, "\n") || strings.Contains(said, ". ") {
		t.Errorf("%v printed more than one sentence:\n%s", cmd.Args[1:], said)
	}
	t.Log(said)
	contains(t, "the refusal", said, words...)
}

func (c *cluster) command(key string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(c.ctx, patience)
	c.t.Cleanup(cancel)
	return loopback.Command(ctx, []string{"WARDRIK_KEY=" + key}, wardrikd, args...)
}

// serve is the command that runs n, logging only errors. A flag given here replaces n's own.
func (c *cluster) serve(n *node, key string, flags ...string) *exec.Cmd {
	return c.command(key, slices.Concat([]string{"serve", "--log-level=error"}, n.Flags(), flags)...)
}

func TestBadNodesExitWithOneSentence(t *testing.T) {
	c := newCluster(t).form()
	a := c.Node("a")
	agent := c.define("acme/notes", protocol.Definition{Model: echo}, a)
	otherKey := wardrik.NewKey()

	refuses(t, c.serve(c.add("wrong-key"), otherKey, "--join", a.Gossip), "WARDRIK_KEY")
	refuses(t, c.serve(c.add("twin"), c.Key, "--join", a.Gossip, "--name", "b"), `"b"`, "--name")
	refuses(t, c.serve(c.add("squatter"), c.Key, "--name", a.Name, "--data", a.Data), a.Data, "--data")
	refuses(t, c.command(otherKey, "token", "bootstrap", "--rpc", a.RPC), "WARDRIK_KEY")

	stranger := c.add("stranger")
	check(t, stranger.Serve([]string{"WARDRIK_KEY=" + c.Key}))
	c.awaitReady(stranger)
	stranger.Kill()
	refuses(t, c.serve(stranger, c.Key, "--join", a.Gossip), "another cluster")
	refuses(t, c.serve(stranger, otherKey), "WARDRIK_KEY")
	refuses(t, c.serve(stranger, ""), "WARDRIK_KEY")
	_, err := os.Stat(filepath.Join(stranger.Data, "key"))
	equal(t, "a key was made up for a node that has one", err == nil, false)

	members, err := c.on(a).Nodes(c.ctx)
	check(t, err)
	equal(t, "members", len(members.Nodes), 3)
	c.echoes(c.Node("b"), agent)
}

func TestBadFlagsExitWithOneSentence(t *testing.T) {
	c := newCluster(t)
	running, n := c.add("running"), c.add("a")
	c.serveAlone(running)
	file := filepath.Join(running.Data, "token")

	refuses(t, c.serve(n, "", "--join", running.Gossip), "WARDRIK_KEY")
	refuses(t, c.serve(n, "", "--expect=3"), "WARDRIK_KEY")
	refuses(t, c.serve(n, "not-a-key"), "WARDRIK_KEY", "keygen")
	refuses(t, c.serve(n, c.Key, "--expect=-1"), "--expect")
	refuses(t, c.serve(n, c.Key, "--join=127.0.0.1:http"), "--join")
	refuses(t, c.serve(n, c.Key, "--http=4747"), "--http", "HOST:PORT")
	refuses(t, c.serve(n, c.Key, "--bind=127.0.0.1:80"), "--bind")
	refuses(t, c.serve(n, c.Key, "--http", running.HTTP), running.HTTP, "--http")
	refuses(t, c.serve(n, c.Key, "--rpc", running.RPC), running.RPC, "--rpc")
	refuses(t, c.serve(n, c.Key, "--gossip", running.Gossip), running.Gossip, "--gossip")
	refuses(t, c.serve(n, c.Key, "--data", file), file)
	refuses(t, c.serve(n, c.Key, "--tls-cert", file), "--tls-key")
	refuses(t, c.serve(n, c.Key, "--tls-cert", file, "--tls-key", file), "PEM")
	refuses(t, c.serve(n, c.Key, "--cors-origin=app.example"), "app.example", "https://")
	refuses(t, c.serve(n, c.Key, "--log-level=loud"), "--log-level")
	refuses(t, c.serve(n, c.Key, "--nonsense"), "--nonsense")
	refuses(t, c.command("", "token", "bootstrap", "--rpc", n.RPC, "--data", t.TempDir()), "WARDRIK_KEY")
	refuses(t, c.command(c.Key, "token", "bootstrap", "--rpc", n.RPC), n.RPC, "--rpc")
}

func TestKeygenAndVersion(t *testing.T) {
	c := newCluster(t)
	var err error
	c.Key, err = loopback.Output(c.ctx, nil, wardrikd, "keygen")
	check(t, err)
	c.token, err = c.Form(c.ctx, "a")
	check(t, err)
	members, err := c.on(c.Nodes...).Nodes(c.ctx)
	check(t, err)
	version, err := loopback.Output(c.ctx, nil, wardrikd, "version")
	check(t, err)
	contains(t, "the version", version, "wardrikd "+members.Nodes[0].Version+" ")
}
