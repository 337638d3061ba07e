package e2e

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/oauth/oauthtest"
)

var specimenName = flag.String("specimen", "", "record this build's stored formats as "+specimens+"/`NAME`.zip")

// TestRecordSpecimen stores every kind of row, but for those of a restore under way.
func TestRecordSpecimen(t *testing.T) {
	if *specimenName == "" {
		t.Skip("it runs only with -specimen NAME")
	}
	c := newCluster(t)
	c.Flags = []string{"--snapshot-threshold=40"}
	var err error
	c.token, err = c.Form(c.ctx, "a")
	check(t, err)
	n, dir := c.Nodes[0], t.TempDir()
	c.leaveMarksOfRetention(n)
	c.storeSettings(n)
	c.storeAgents(n)
	c.storeSignIns(n)

	s := specimen{Key: c.Key, Token: c.token, Answers: map[string]any{}}
	for _, path := range []string{
		"/v1/tokens", "/v1/secrets", "/v1/secrets?owner=acme", "/v1/connections", "/v1/interrupts",
		"/v1/deployment/settings", "/v1/deployment/audit", "/v1/events?limit=500",
		"/v1/agents/acme/hooked/definition", "/v1/agents/acme/hooked/files", "/v1/agents/acme/hooked/files/plan.md",
	} {
		s.Answers[path] = c.getJSON(n, path)
	}
	for _, conversation := range []string{"old", "acme/shop", "acme/hooked", "acme/@maria/notes",
		"acme/@maria/notes/conversations/side"} {
		for _, suffix := range []string{"/events?limit=500", "/timeline", "/runs"} {
			s.Answers["/v1/agents/"+conversation+suffix] = c.getJSON(n, "/v1/agents/"+conversation+suffix)
		}
	}
	c.put(n, "/v1/agents/gone", `{"model": "test:echo"}`)
	check(t, c.on(n).Forget(c.ctx, "gone"))
	var backup bytes.Buffer
	check(t, c.on(n).Backup(c.ctx, &backup))
	n.Kill()

	text, err := json.MarshalIndent(s, "", " ")
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "specimen.json"), text, 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "backup"), backup.Bytes(), 0o600))
	check(t, os.Rename(n.Data, filepath.Join(dir, "data")))
	file, err := os.OpenFile(filepath.Join(specimens, *specimenName+".zip"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	check(t, err)
	archive := zip.NewWriter(file)
	check(t, archive.AddFS(os.DirFS(dir)))
	check(t, archive.Close())
	check(t, file.Close())
}

func (c *cluster) leaveMarksOfRetention(n *node) {
	old := protocol.Target{Agent: "old"}
	c.put(n, pathOf(old), `{"model": "test:echo"}`)
	c.echoes(n, old)
	_, err := c.on(n).Stop(c.ctx, old)
	check(c.t, err)
	c.put(n, "/v1/deployment/settings", `{"retention_days": 0.000001}`)
	eventually(c.t, "retention", func() bool { return len(c.log(n, old)) == 0 })
	c.put(n, "/v1/deployment/settings", `{"retention_days": 36500}`)
}

func (c *cluster) storeSettings(n *node) {
	refusing := httptest.NewServer(http.NotFoundHandler())
	c.t.Cleanup(refusing.Close)
	c.put(n, "/v1/secrets/HOOK?owner=acme", `{"value": %q}`, hookSecret)
	c.put(n, "/v1/secrets/ONCALL", `{"value": "whsec_c2FtcGxlLW5vdGljZS1zZWNyZXQtMDEyMw=="}`)
	c.put(n, "/v1/deployment/settings", `{"retention_days": 36500, "policies": {"careful": {"ask": ["*"], "approval_timeout": 3e9}},
		"notify": {"oncall": {"url": %q, "secret": "${ONCALL}"}}}`, refusing.URL)
	_, err := c.on(n).CreateToken(c.ctx, protocol.TokenRequest{
		Name: "viewer", Roles: []protocol.Role{protocol.Reader}, Resources: []string{"acme/*"},
		ExpiresIn: new(protocol.Seconds(3e9)),
	})
	check(c.t, err)
}

func (c *cluster) storeAgents(n *node) {
	t, api := c.t, c.on(n)
	send := func(to protocol.Target, id, text string) protocol.Reply {
		reply, err := api.Reply(c.ctx, to, protocol.ReplyRequest{Ask: protocol.Ask{ID: id, Content: text}})
		check(t, err)
		return reply
	}
	approve := func(to protocol.Target, parked protocol.Reply) {
		_, err := api.Approve(c.ctx, to, parked.Interrupts[0].ID, "Fine.")
		check(t, err)
		c.settledLog(to, n)
	}
	c.put(n, pathOf(parkedAgent),
		`{"model": "test:echo", "tools": ["workers/*"], "policy": "careful", "notify": "oncall"}`)
	c.connectShop(n)
	approve(parkedAgent, send(parkedAgent, "first", `/call workers__refund {"order": "A1"}`))
	send(parkedAgent, "second", `/call workers__refund {"order": "A2"}`)
	equal(t, "the third message", send(parkedAgent, "behind", "Thanks.").Status, protocol.RunQueued)
	// Its notices stay in their outbox, and without this can go nowhere.
	check(t, api.DeleteSecret(c.ctx, protocol.Deployment, "ONCALL"))

	c.put(n, pathOf(chattyAgent), `{"model": "test:echo", "policy": {"budget": {"tokens": 1, "per": "total"}}}`)
	send(chattyAgent, "", "This spends the budget.")
	approve(chattyAgent, send(chattyAgent, "", "This needs a grant."))
	c.put(n, pathOf(chattyAgent), `{"model": "test:echo", "compaction": {"window": 1000}}`)
	for c.log(n, chattyAgent).count(protocol.EventConversationCompacted) == 0 {
		send(chattyAgent, "", strings.Repeat("Many words. ", 40))
	}
	send(protocol.Target{Agent: chattyAgent.Agent, Conversation: "side"}, "", "An aside, with ünïcödé.")

	c.put(n, "/v1/agents/acme/hooked", `{"model": "test:echo", "tools": ["files"], "workspace": {"shared": {"shop": {"agent": "acme/shop", "mode": "read"}}},
		"triggers": [{"name": "in", "prompt": "Look.", "webhook": {"secret": "${HOOK}"}}, {"name": "far", "prompt": "Wake.", "at": "2199-01-01T00:00:00Z"}]}`)
	c.put(n, "/v1/agents/acme/hooked/files/plan.md", "# The plan")
	c.deliverHook(n, "recorded")
	c.settledLog(protocol.Target{Agent: "acme/hooked"}, n)

	c.put(n, pathOf(busyAgent), `{"model": "test:echo"}`)
	c.ask(n, busyAgent, "/slow 3600000\nThis is never finished.")
}

// storeSignIns leaves a grant, and a call that waits for another.
func (c *cluster) storeSignIns(n *node) {
	github, browser := oauthtest.NewGitHub(c.t), oauthtest.NewBrowser(c.t)
	settings := c.getJSON(n, "/v1/deployment/settings")
	text, err := json.Marshal(settings)
	check(c.t, err)
	c.put(n, "/v1/secrets/GH", `{"value": %q}`, github.ClientSecret)
	provider := `{"issuer": "` + github.URL +
		`/login/oauth", "client_id": "Iv1.wardrik", "client_secret": "${GH}", "scopes": ["repo"]}`
	c.put(n, "/v1/deployment/settings", `{"servers": {"issues": {"url": "%s/mcp", "oauth": "waiting"}},
		"oauth": {"page": "%s/oauth", "providers": {"connected": %[3]s, "waiting": %[3]s}}, %s`, github.URL, n.URL(), provider, text[1:])
	connection, err := c.on(n).Connect(c.ctx, "connected")
	check(c.t, err)
	contains(c.t, "the last page", browser.Open(browser.Approve(connection.Authorization.URL, "maria")).Text,
		"Connected")
	c.put(n, "/v1/agents/triage", `{"model": "test:echo", "tools": ["issues/*"]}`)
	c.parkForSignIn(n, protocol.Target{Agent: "triage"}, "connect")
}
