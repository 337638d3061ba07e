package e2e

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/oauth/oauthtest"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
)

func TestNoSecretIsLeftWhereItCanBeRead(t *testing.T) {
	c := newCluster(t)
	c.Env = append(c.Env, "WARDRIK_LOG_LEVEL=debug")
	a, b := c.form().Nodes[0], c.Nodes[1]
	seen := map[string]string{} // all that is searched, by where it is from

	github, notices := oauthtest.NewGitHub(t), make(chan string, 64)
	github.Expiring(28800)
	oncall := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		notices <- string(body)
	}))
	t.Cleanup(oncall.Close)
	stored := map[string]string{
		"GH": github.ClientSecret, "MODEL": rand.Text(), "DOCS": rand.Text(), "HOOK": rand.Text(),
		"ONCALL": "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text())),
	}
	secrets := []string{c.Key, c.token[len("wrk_123456789012_"):]}
	for name, value := range stored {
		c.put(a, "/v1/secrets/"+name, `{"value": %q}`, value)
		secrets = append(secrets, strings.TrimPrefix(value, "whsec_"))
	}
	model := modeltest.New(t, modeltest.Echo, modeltest.WithKey(stored["MODEL"]))
	c.put(a, "/v1/deployment/settings", `{
		"endpoints": {"fake": {"api": "openai", "base_url": %q, "key": "${MODEL}"}},
		"notify": {"oncall": {"url": %q, "secret": "${ONCALL}"}},
		"servers": {"issues": {"url": "%[3]s/mcp", "oauth": "browser"}, "docs": {"url": "%[3]s/mcp", "headers": {"Authorization": "Bearer ${DOCS}"}}},
		"oauth": {"page": "%[4]s/oauth", "providers": {
			"browser": {"issuer": "%[3]s/login/oauth", "client_id": "Iv1.wardrik", "client_secret": "${GH}", "scopes": ["repo"]},
			"device": {"issuer": "%[3]s/login/oauth", "client_id": "Iv1.wardrik", "flow": "device"}}}}`,
		model.BaseURL(modeltest.OpenAI), oncall.URL, github.URL, a.URL())

	// A webhook starts a turn on a model that takes a key.
	c.put(a, "/v1/agents/hooked",
		`{"model": "fake:m", "triggers": [{"name": "in", "prompt": "Look.", "webhook": {"secret": "${HOOK}"}}]}`)
	// olint:noctx // it has no API token
	resp, err := http.Post(b.URL()+"/v1/hooks/hooked/in?token="+stored["HOOK"], "", nil)
	check(t, err)
	resp.Body.Close()
	c.awaitAnswer(b, protocol.Target{Agent: "hooked"}, "Look.")

	// A person signs in by both flows, a notice tells of it, and a token is refreshed.
	agent, browser := protocol.Target{Agent: "triage"}, oauthtest.NewBrowser(t)
	c.put(a, pathOf(agent), `{"model": "test:echo", "tools": ["issues/*", "docs/*"], "notify": "oncall"}`)
	link := c.parkForSignIn(b, agent, "connect")
	seen["the notice"] = await(t, "a notice", notices)
	seen["the last page"] = browser.Open(browser.Approve(link.URL, "maria")).Text
	c.awaitAnswer(b, agent, "Connected to issues")
	device, err := c.on(b).Connect(c.ctx, "device")
	check(t, err)
	github.Enter(device.Authorization.Code, "maria")
	eventually(t, "the device's sign-in", func() bool {
		return strings.Contains(browser.Open(device.Authorization.URL).Text, "Connected")
	})
	secrets = append(secrets, path.Base(link.URL)[32:], path.Base(device.Authorization.URL)[32:],
		device.Authorization.Code)
	equal(t, "the answer", c.callIssues(b, agent, "whoami").Text, "you are maria")
	github.RevokeAccess()
	equal(t, "the answer after a refresh", c.callIssues(b, agent, "whoami").Text, "you are maria")

	// A node dies with a refresh on its way. The provider fails the test if that token is spent again.
	_, err = c.on(a).Move(c.ctx, agent, protocol.Move{Node: b.Name})
	check(t, err)
	// With the tools listed there, the refresh is the call's, and its run has the tool wherever it goes on.
	equal(t, "the answer after a move", c.callIssues(b, agent, "whoami").Text, "you are maria")
	github.RevokeAccess()
	github.Intercept(func(_ url.Values, serve func(http.ResponseWriter), w http.ResponseWriter) {
		b.Kill()
		serve(w)
	})
	c.parkForSignIn(a, agent, "whoami")
	equal(t, "refreshes", github.Requests("refresh_token"), 2)

	for _, route := range []string{
		"/v1/agents", "/v1/events?limit=500", "/v1/interrupts", "/v1/tokens", "/v1/secrets", "/v1/connections",
		"/metrics",
		"/v1/deployment/settings", "/v1/deployment/audit", "/v1/deployment/nodes", "/v1/deployment/backup",
		"/v1/agents/hooked/definition", "/v1/agents/hooked/timeline", "/v1/agents/hooked/resolved",
		"/v1/agents/triage", "/v1/agents/triage/timeline", "/v1/agents/triage/runs", "/v1/agents/triage/resolved",
	} {
		got := c.send(a, http.MethodGet, route, "")
		equal(t, route, got.status, http.StatusOK)
		seen[route] = got.body
	}
	c.signal(syscall.SIGKILL, c.except(b)...)
	for _, n := range c.Nodes {
		await(t, "the node to die", n.Done())
		seen["the log of "+n.Name] = n.Log()
		check(t, filepath.WalkDir(n.Data, func(file string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := os.ReadFile(file)
			seen[file] = string(data)
			return err
		}))
		seen[n.Data+", its log unpacked"] = string(bytes.Join(clustertest.ReadLog(t, n.Data), nil))
	}

	onDisk := false
	for place, text := range seen {
		onDisk = onDisk || strings.HasPrefix(place, a.Data) && strings.Contains(text, "you are maria")
		for _, secret := range append(github.Secrets(), secrets...) {
			for _, form := range spellings(secret) {
				if strings.Contains(text, form) {
					t.Errorf("%s holds %s, as %s", place, secret, form)
				}
			}
		}
	}
	equal(t, "the search can read what is stored in the clear", onDisk, true)
}

// spellings is a text as it is, in hex, and in base64 from each place at which a longer text could hold it.
func spellings(text string) []string {
	forms := []string{text, hex.EncodeToString([]byte(text))}
	for skip := range 3 {
		rest := text[skip:]
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(rest[:len(rest)/3*3])))
	}
	return forms
}
