package oauth_test

import (
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/oauth/oauthtest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

// startHosted runs the official SDK's server behind oidc-provider, and returns their origin.
func startHosted(t *testing.T, folder string) string {
	listener := must.Get(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))(t)
	defer listener.Close()
	socket, origin := must.Get(listener.File())(t), "http://"+listener.Addr().String()
	defer socket.Close()
	node := exec.Command("node", filepath.Join(folder, "hosted-server.js"), origin)
	node.ExtraFiles, node.Stderr = []*os.File{socket}, t.Output()
	must.Get(0, node.Start())(t)
	t.Cleanup(func() { _, _ = node.Process.Kill(), node.Wait() })
	return origin
}

// follow signs in as user in a new browser, and returns the page on which that ends.
func (d *desk) follow(link, user string) oauthtest.Page {
	browser := oauthtest.NewBrowser(d)
	at := must.Get(url.Parse(d.settings.Servers["issues"].URL))(d)
	for next := browser.Approve(link, user); ; {
		at = must.Get(at.Parse(next))(d)
		if strings.HasPrefix(at.Path, "/interaction/") {
			at.RawQuery = "login=" + user
		}
		page := browser.Open(at.String())
		next = page.Header.Get("Location")
		if next == "" {
			return page
		}
	}
}

func TestAHostedServerNeedsOnlyItsURL(t *testing.T) {
	folder := os.Getenv("WARDRIK_INTEROP")
	if folder == "" {
		t.Skip("set WARDRIK_INTEROP to the absolute path of .ci/interop, after npm ci there")
	}
	openSite(t, 3, runtimetest.Options{}).run("oidc-provider", "browser", func(d *desk) {
		d.useOnlyURL(startHosted(d.T, folder) + "/mcp")
		for principal, user := range map[string]string{maria: "maria", tomas: "tomas"} {
			target := d.in(user)
			d.parked(d.call(principal, target, "connect"), protocol.NeedsSignIn)
			d.shows(d.follow(d.link(principal).URL, user), http.StatusOK, "Connected")
			d.answered(target, "Connected to issues")
			for range 3 { // each but the first refreshes
				d.call(principal, target, "whoami")
				d.answered(target, "you are "+user+", after 1 registration")
			}
			equal(d, "connected", d.connected(principal), true)
		}
	})
}
