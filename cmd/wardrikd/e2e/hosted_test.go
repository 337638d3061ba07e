package e2e

import (
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/cluster/keyring"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/oauth/oauthtest"
)

func TestARegisteredClientOutlivesKillsANewKeyAndItsCluster(t *testing.T) {
	folder := os.Getenv("WARDRIK_INTEROP")
	if folder == "" {
		t.Skip("set WARDRIK_INTEROP to the absolute path of .ci/interop, after npm ci there")
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	defer listener.Close()
	socket, err := listener.File()
	check(t, err)
	defer socket.Close()
	origin := "http://" + listener.Addr().String()
	hosted := exec.Command("node", filepath.Join(folder, "hosted-server.js"), origin)
	hosted.ExtraFiles, hosted.Stderr = []*os.File{socket}, t.Output()
	check(t, hosted.Start())
	t.Cleanup(func() { _, _ = hosted.Process.Kill(), hosted.Wait() })

	// The page's address stays the same when the cluster behind it does not.
	const page = "http://127.0.0.1/oauth"
	signIn := func(c *cluster, user string) {
		via := c.Node("a")
		equal(t, "signing out", c.send(via, http.MethodDelete, "/v1/connections/issues", "").status, http.StatusOK)
		agent := protocol.Target{Agent: protocol.AgentID("acme/" + user)}
		c.put(via, pathOf(agent), `{"model": "test:echo", "tools": ["issues/*"]}`)
		link := c.parkForSignIn(via, agent, "connect")
		contains(t, "the last page", browse(t, link.URL, origin, user, page, "http://"+via.HTTP+"/oauth"), "Connected")
		c.awaitAnswer(via, agent, "Connected to issues")
		equal(t, "the answer", c.callIssues(via, agent, "whoami").Text, "you are "+user+", after 1 registration")
	}

	c := newCluster(t).form()
	c.put(c.Node("a"), "/v1/deployment/settings", `{"servers": {"issues": {"url": %q}}, "oauth": {"page": %q}}`,
		origin+"/mcp", page)
	signIn(c, "maria")

	old, next := c.Key, keyring.Generate()
	c.killAll()
	c.Key = next + "," + old
	c.start(c.Nodes...)
	eventually(t, "the leader to reseal", func() bool {
		members, err := c.on(c.Nodes...).Nodes(c.ctx)
		return err == nil && members.SealedByOlderKey == 0
	})
	file := filepath.Join(t.TempDir(), "wardrik.backup")
	prints(t, c.atTheKeyboard(c.Node("a"), "", "backup", "save", file), 0, "Saved")
	c.killAll()

	c.Key = next
	heir := c.successor()
	prints(t, heir.atTheKeyboard(heir.Node("a"), "", "backup", "restore", file, "--yes"), 0, "Restored")
	heir.token = c.token
	heir.awaitReady(heir.Nodes...)
	refreshed := heir.callIssues(heir.Node("b"), protocol.Target{Agent: "acme/maria"}, "whoami")
	equal(t, "the answer", refreshed.Text, "you are maria, after 1 registration")
	signIn(heir, "tomas")
}

// browse follows a link through hosted-server.js and back, with page served at local. It returns the last page.
func browse(t *testing.T, link, origin, user, page, local string) string {
	browser, behindProxy := oauthtest.NewBrowser(t), strings.NewReplacer(page, local).Replace
	issuer, err := url.Parse(origin)
	check(t, err)
	for next := browser.Approve(behindProxy(link), user); ; {
		at, err := issuer.Parse(behindProxy(next))
		check(t, err)
		if strings.HasPrefix(at.Path, "/interaction/") {
			at.RawQuery = "login=" + user
		}
		shown := browser.Open(at.String())
		next = shown.Header.Get("Location")
		if next == "" {
			return shown.Text
		}
	}
}
