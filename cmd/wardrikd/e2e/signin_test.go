package e2e

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/oauth/oauthtest"
)

func TestSignInAtAnotherMakersProviderOutlivesTheNodeThatBeganIt(t *testing.T) {
	folder := os.Getenv("WARDRIK_INTEROP")
	if folder == "" {
		t.Skip("set WARDRIK_INTEROP to the absolute path of .ci/interop, after npm ci there, with chromium on PATH")
	}
	chromium, err := exec.LookPath("chromium")
	check(t, err)
	c := newCluster(t).form()

	// One address stands before the nodes, as a load balancer would.
	var serving atomic.Pointer[node]
	front := httptest.NewServer(http.StripPrefix("/agents",
		&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", serving.Load().HTTP
		}}))
	t.Cleanup(front.Close)
	page, secret := front.URL+"/agents/oauth", rand.Text()
	issuer := startProvider(t, folder, page+"/callback", secret)
	var refuseOnce atomic.Bool
	issues := httptest.NewServer(oauthtest.MCP(func(token string) string {
		if refuseOnce.Swap(false) {
			return ""
		}
		return userAt(t, issuer, token)
	}))
	t.Cleanup(issues.Close)
	check(t, c.on(c.Nodes...).PutSecret(c.ctx, protocol.Deployment, "OIDC", secret))

	for _, flow := range []string{"browser", "device"} {
		began, agent := c.leader(), protocol.Target{Agent: protocol.AgentID("acme/" + flow)}
		serving.Store(began)
		c.put(began, "/v1/deployment/settings", `{"servers": {"issues": {"url": %q, "oauth": %[2]q}}, "oauth": {"page": %[3]q, "providers":
			{%[2]q: {"issuer": %[4]q, "flow": %[2]q, "client_id": "wardrik", "client_secret": "${OIDC}", "scopes": ["openid", "offline_access"]}}}}`,
			issues.URL, flow, page, issuer)
		c.put(began, pathOf(agent), `{"model": "test:echo", "tools": ["issues/*"]}`)
		_, err := c.on(began).Move(c.ctx, agent, protocol.Move{Node: began.Name})
		check(t, err)
		link := c.parkForSignIn(began, agent, "connect")

		person := exec.CommandContext(c.ctx, "node", filepath.Join(folder, "sign-in.js"), chromium, link.URL, "maria")
		person.Stderr = t.Output()
		goOn, err := person.StdinPipe()
		check(t, err)
		out, err := person.StdoutPipe()
		check(t, err)
		check(t, person.Start())
		t.Cleanup(func() { goOn.Close() }) // which ends the script, and its browser
		lines := bufio.NewScanner(out)
		lines.Scan()
		equal(t, "the browser", lines.Text(), "midway")

		rest := c.except(began)
		serving.Store(rest[0])
		began.Kill()
		c.awaitMember(rest[0], began.Name, "dead", func(m protocol.Node) bool { return m.Status != "alive" })
		_, err = io.WriteString(goOn, "\n")
		check(t, err)
		lines.Scan()
		equal(t, "the last page", lines.Text(), "Connected")
		check(t, person.Wait())

		c.awaitAnswer(rest[1], agent, "Connected to issues")
		for range 2 { // each refusal has it spend a refresh token
			equal(t, "the answer", c.callIssues(rest[1], agent, "whoami").Text, "you are maria")
			refuseOnce.Store(true)
		}
		equal(t, "the answer", c.callIssues(rest[0], agent, "whoami").Text, "you are maria")
		c.start(began)
	}
}

func startProvider(t *testing.T, folder, callback, secret string) (issuer string) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	defer listener.Close()
	socket, err := listener.File()
	check(t, err)
	defer socket.Close()
	issuer = "http://" + listener.Addr().String()
	provider := exec.Command("node", filepath.Join(folder, "oauth-provider.js"), issuer, callback, secret)
	provider.ExtraFiles, provider.Stderr = []*os.File{socket}, t.Output()
	check(t, provider.Start())
	t.Cleanup(func() { _, _ = provider.Process.Kill(), provider.Wait() })
	userAt(t, issuer, "") // which is answered once it has started
	return issuer
}

// userAt asks the provider whose token this is.
func userAt(t *testing.T, issuer, token string) string {
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, issuer+"/me", nil)
	request.Header.Set("Authorization", "Bearer "+token)
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return ""
	}
	defer answer.Body.Close()
	var user struct{ Sub string }
	_ = json.NewDecoder(answer.Body).Decode(&user)
	return user.Sub
}

func (c *cluster) put(via *node, path, format string, args ...any) {
	c.t.Helper()
	if got := c.send(via, http.MethodPut, path, fmt.Sprintf(format, args...)); got.status/100 != 2 {
		c.t.Fatalf("PUT %s: %d %s", path, got.status, got.body)
	}
}

func (c *cluster) callIssues(via *node, agent protocol.Target, tool string) protocol.Reply {
	c.t.Helper()
	reply, err := c.on(via).Reply(c.ctx, agent,
		protocol.ReplyRequest{Ask: protocol.Ask{Content: "/call issues__" + tool + " {}"}})
	check(c.t, err)
	return reply
}

func (c *cluster) parkForSignIn(via *node, agent protocol.Target, tool string) protocol.Authorization {
	c.t.Helper()
	reply := c.callIssues(via, agent, tool)
	equal(c.t, "interrupts after "+reply.Text, len(reply.Interrupts), 1)
	link, err := c.on(via).Authorization(c.ctx, agent, reply.Interrupts[0].ID)
	check(c.t, err)
	return link
}

// awaitAnswer checks the words with which the agent's first run completes.
func (c *cluster) awaitAnswer(via *node, agent protocol.Target, words string) {
	c.t.Helper()
	first, err := c.on(via).Events(c.ctx, agent, protocol.EventQuery{Limit: 1})
	check(c.t, err)
	seen := c.follow(via, agent, first.Next).until(protocol.EventRunCompleted)
	contains(c.t, "the answer", string(seen[len(seen)-1].Data), words)
}
