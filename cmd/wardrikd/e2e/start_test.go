package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/loopback"
	"github.com/wardrikd/wardrik/protocol"
)

// serveAlone starts n with no key and no one to join, and takes the token that it writes.
func (c *cluster) serveAlone(n *node, flags ...string) {
	c.t.Helper()
	printed := len(n.Log())
	check(c.t, n.Serve(nil, flags...))
	eventually(c.t, "the welcome", func() bool { return strings.Contains(n.Log()[printed:], "Hello, Wardrik.") })
	c.token = readSecret(c.t, filepath.Join(n.Data, "token"))
}

func readSecret(t *testing.T, path string) string {
	t.Helper()
	info, err := os.Stat(path)
	check(t, err)
	equal(t, "the mode of "+path, info.Mode().Perm(), 0o600)
	text, err := os.ReadFile(path)
	check(t, err)
	return strings.TrimSpace(string(text))
}

func TestBareServePrintsARequestThatWorksWhenPasted(t *testing.T) {
	c := newCluster(t)
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("the request is a curl command, and there is no curl")
	}
	n := c.add("a")
	n.Data += ` it's "$(false)"`
	c.serveAlone(n)
	contains(t, "the welcome", n.Log(), n.URL(), filepath.Join(n.Data, "token"))
	for _, secret := range []string{c.token, readSecret(t, filepath.Join(n.Data, "key"))} {
		equal(t, "a secret is printed", strings.Contains(n.Log(), secret), false)
	}

	pasted := strings.Join(regexp.MustCompile(`(?m)^  .*$`).FindAllString(n.Log(), -1), "\n")
	out, err := loopback.Output(c.ctx, []string{"PATH=" + os.Getenv("PATH")}, "sh", "-ec", pasted)
	check(t, err)
	contains(t, "the answer", out, `"status":"completed"`, `"text":"Hello, Wardrik."`)
}

func TestBareServeRestartsWithItsKeyAndToken(t *testing.T) {
	c := newCluster(t)
	n := c.add("a")
	c.serveAlone(n)
	key, token := readSecret(t, filepath.Join(n.Data, "key")), c.token
	agent := c.define("notes", protocol.Definition{Model: echo}, n)
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		c.signal(sig, n)
		await(t, "the node to exit", n.Done())
		c.serveAlone(n)
		equal(t, "the key is kept", readSecret(t, filepath.Join(n.Data, "key")) == key, true)
		equal(t, "the token is kept", c.token == token, true)
		c.echoes(n, agent)
	}
	tokens, err := c.on(n).Tokens(c.ctx)
	check(t, err)
	equal(t, "tokens", len(tokens), 1)
	equal(t, "the token lasts until revoked", tokens[0].Expires.IsZero(), true)

	// Other commands find the key, and another node can join with it.
	c.token, err = loopback.Output(c.ctx, nil, wardrikd, "token", "bootstrap", "--data", n.Data, "--rpc", n.RPC)
	check(t, err)
	c.Key = key
	b := c.add("b")
	c.start(b)
	c.echoes(b, agent)
}

func TestBareServeRestartsWithARevokedToken(t *testing.T) {
	c := newCluster(t)
	n := c.add("a")
	c.serveAlone(n)
	tokens, err := c.on(n).Tokens(c.ctx)
	check(t, err)
	_, err = c.on(n).RevokeToken(c.ctx, tokens[0].ID)
	check(t, err)

	n.Kill()
	check(t, n.Serve(nil))
	eventually(t, "a word on the token", func() bool { return strings.Contains(n.Log(), "is revoked") })
	equal(t, "the revoked token", c.send(n, http.MethodGet, "/v1/agents", "").status, http.StatusUnauthorized)

	n.Kill()
	check(t, os.Remove(filepath.Join(n.Data, "token")))
	c.serveAlone(n)
	equal(t, "the new token", c.send(n, http.MethodGet, "/v1/agents", "").status, http.StatusOK)
}

// Each round kills a first start once its directory has one more entry than in the round before.
func TestBareServeKilledDuringItsFirstStart(t *testing.T) {
	c := newCluster(t)
	n := c.add("a")
	for entries, finished := 1, false; !finished; entries++ {
		check(t, os.RemoveAll(n.Data))
		check(t, n.Serve(nil))
		for limit := time.Now().Add(patience); time.Now().Before(limit); time.Sleep(200 * time.Microsecond) {
			found, _ := os.ReadDir(n.Data)
			_, err := os.Stat(filepath.Join(n.Data, "token"))
			finished = err == nil
			if finished || len(found) >= entries {
				break
			}
		}
		n.Kill()
		c.serveAlone(n)
		c.echoes(n, c.define("notes", protocol.Definition{Model: echo}, n))
		n.Kill()
	}
}

func TestVariablesStandForFlags(t *testing.T) {
	c := newCluster(t)
	n, home := c.add("from-env"), t.TempDir()
	port := func(address string) string { return address[strings.IndexByte(address, ':'):] }
	env := []string{
		"XDG_DATA_HOME=" + home, "WARDRIK_NAME=" + n.Name, "WARDRIK_BIND=127.0.0.1",
		"WARDRIK_CORS_ORIGIN=https://app.example",
		"WARDRIK_HTTP=" + port(n.HTTP), "WARDRIK_RPC=" + port(n.RPC), "WARDRIK_GOSSIP=" + port(n.Gossip),
		"WARDRIK_EXPECT=",
	}
	var err error
	n.Process, err = loopback.Start(n.Data+".log", env, wardrikd, "serve")
	check(t, err)
	c.awaitReady(n)
	readSecret(t, filepath.Join(home, "wardrik", "key"))
	c.token, err = loopback.Output(c.ctx, env, wardrikd, "token", "bootstrap")
	check(t, err)

	members, err := c.on(n).Nodes(c.ctx)
	check(t, err)
	equal(t, "the name", members.Nodes[0].Name, n.Name)
	equal(t, "the HTTP address", members.Nodes[0].HTTP, n.HTTP)
	equal(t, "the RPC address", members.Nodes[0].RPC, n.RPC)

	req := c.request(c.ctx, n, http.MethodGet, "/v1/agents", "")
	req.Header.Set("Origin", "https://app.example")
	resp, err := http.DefaultClient.Do(req)
	check(t, err)
	resp.Body.Close()
	equal(t, "the allowed origin", resp.Header.Get("Access-Control-Allow-Origin"), "https://app.example")
}
