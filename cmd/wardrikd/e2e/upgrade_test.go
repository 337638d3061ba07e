package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/loopback"
	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
)

// newFeatures has a request for each feature that the first release lacks. Each must be refused while a node runs
// that release, and succeed afterwards. They are sent in order, and the agent acme/old exists.
var newFeatures = []struct{ name, method, path, body string }{
	{"subagents", "PUT", "/v1/agents/acme/new", `{"model": "test:echo", "subagents": {"old": {"agent": "acme/old"}}}`},
	{"follow-ups", "PUT", "/v1/agents/acme/new", `{"model": "test:echo", "tools": ["self/*"]}`},
	{"fallback", "PUT", "/v1/agents/acme/new", `{"model": "test:echo", "fallback": ["anthropic:claude-haiku-4-5"]}`},
	{"waiting", "PUT", "/v1/agents/acme/new", `{"model": "test:echo", "retries": {"on_exhausted": "wait"}}`},
	{"Gemini", "PUT", "/v1/agents/acme/new", `{"model": "google:gemini-2.5-flash"}`},
	{"typed output", "POST", "/v1/agents/acme/old/messages", `{"content": "1", "output": {"schema": {}}}`},
	{"templates", "PUT", "/v1/templates/acme/base", `{"model": "test:echo"}`},
	{"Responses", "PUT", "/v1/deployment/settings",
		`{"endpoints": {"local": {"api": "openai-responses", "base_url": "http://127.0.0.1:1"}}}`},
	{"attachments", "POST", "/v1/agents/acme/old/messages",
		`{"parts": [{"type": "blob", "mime_type": "text/plain", "content": "aGk="}]}`},
	{"registered clients", "PUT", "/v1/deployment/settings",
		`{"oauth": {"providers": {"local": {"issuer": "http://127.0.0.1:1", "flow": "device"}}}}`},
}

func TestUpgradeFromTheFirstRelease(t *testing.T) {
	release := buildRelease(t, firstRelease)
	c := newCluster(t)
	c.Binary = release
	c.form()
	first, second, last := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	c.define("acme/old", protocol.Definition{Model: echo}, first)
	load := c.startLoad(c.Nodes...)
	verifyRefunds := c.startRefunds()
	restartAs := func(binary string, n *node) {
		load.awaitMore(30)
		c.stop(n)
		c.Binary = binary
		c.start(n)
	}

	restartAs(wardrikd, first)
	c.checkHeldBack(first, "b, c")
	restartAs(wardrikd, second)
	c.checkHeldBack(second, "c")
	restartAs(release, first) // on a directory that this build has written
	restartAs(wardrikd, last)
	c.checkHeldBack(last, "a")
	c.checkBackupOpens(last, release, true)
	restartAs(wardrikd, first)

	load.awaitMore(30)
	verifyRefunds()
	load.verify(c.Nodes...)
	members, err := c.on(second).Nodes(c.ctx)
	check(t, err)
	equal(t, "the level", members.Level, int(capability.Newest))
	equal(t, "nodes that hold it back", len(members.HeldBackBy), 0)
	for _, feature := range newFeatures {
		if got := c.send(second, feature.method, feature.path, feature.body); got.status/100 != 2 {
			t.Errorf("%s answered %d after the upgrade: %s", feature.name, got.status, got.body)
		}
	}
	c.checkBackupOpens(second, release, false)

	last.Kill()
	keyed := []string{"WARDRIK_KEY=" + c.Key}
	onItsDirectory := loopback.Command(c.ctx, keyed, release, append([]string{"serve"}, last.Flags()...)...)
	refuses(t, onItsDirectory, "data directory has version 2", "newer")
	newcomer := c.add("d")
	c.Binary = release
	check(t, newcomer.Start())
	await(t, "the release to give up joining", newcomer.Done())
	equal(t, "exit code", newcomer.ExitCode(), 1)
	contains(t, "its log", newcomer.Log(), "the cluster is at capability level 2", "run a newer one")
}

// The member's directory is still at level 1, so it is the others that must stop the release.
func TestFirstReleaseStopsInAClusterThatRoseWithoutIt(t *testing.T) {
	release := buildRelease(t, firstRelease)
	c := newCluster(t)
	c.Binary = release
	c.form()
	absent, old := c.Nodes[0], c.Nodes[2]
	c.Binary = wardrikd
	for _, n := range c.except(old) {
		c.stop(n)
		c.start(n)
	}
	c.stop(absent)
	c.stop(old)
	c.start(old)

	c.Binary = release
	check(t, absent.Start())
	await(t, "the release to stop", absent.Done())
	equal(t, "exit code", absent.ExitCode(), 1)
	// It stops at whichever it gets first: the answer to its join, the list of members or a checksummed entry.
	if log := absent.Log(); !strings.Contains(log, "the cluster is at capability level 2") {
		contains(t, "its log", log, "format version")
	}
	contains(t, "its log", absent.Log(), "a newer")
	c.Binary = wardrikd
	c.start(absent)
}

// checkHeldBack checks all that an upgraded node says while others have yet to be.
func (c *cluster) checkHeldBack(via *node, by string) {
	t := c.t
	t.Helper()
	for _, feature := range newFeatures {
		var got response
		eventually(t, "a quorum", func() bool {
			got = c.send(via, feature.method, feature.path, feature.body)
			return !strings.Contains(got.body, `"unavailable"`)
		})
		equal(t, feature.name+": "+got.body, got.status, http.StatusServiceUnavailable)
		contains(t, feature.name, got.body, string(protocol.UpgradeNeeded), "these nodes: "+by+`"`)
	}
	_, err := c.on(via).Define(c.ctx, "acme/new", protocol.Definition{Model: echo, Fallback: []string{echo}})
	equal(t, "the client's error", protocol.TypeOf(err), protocol.UpgradeNeeded)

	old := protocol.Target{Agent: "acme/old"}
	_, err = c.on(via).Move(c.ctx, old, protocol.Move{Node: via.Name})
	check(t, err)
	equal(t, "a finish reason below its level", c.reply(via, old, "hello").FinishReason, "")

	// Its exit code tells of the cluster's health, which is not the subject here.
	env := []string{"WARDRIK_TOKEN=" + c.token}
	status, _ := loopback.Command(c.ctx, env, wardrikd, "status", "--url", via.URL()).Output()
	contains(t, "status", string(status), "stays at capability level 1", "remove "+by+".")
	contains(t, "the metrics", c.send(via, http.MethodGet, "/metrics", "").body,
		"wardrik_capability_level 1\n", fmt.Sprintf("wardrik_capability_level_supported %d\n", capability.Newest))
}

// checkBackupOpens takes a backup, and checks whether a binary accepts it.
func (c *cluster) checkBackupOpens(via *node, binary string, want bool) {
	c.t.Helper()
	var backup bytes.Buffer
	check(c.t, c.on(via).Backup(c.ctx, &backup))
	path := filepath.Join(c.t.TempDir(), "backup")
	check(c.t, os.WriteFile(path, backup.Bytes(), 0o600))
	_, err := loopback.Output(c.ctx, []string{"WARDRIK_KEY=" + c.Key}, binary, "backup", "verify", path)
	equal(c.t, fmt.Sprintf("the backup opens (%v)", err), err == nil, want)
}
