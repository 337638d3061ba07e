package compat_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	httpapi "github.com/wardrikd/wardrik/http"
	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/http/compat"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

const agent = "acme/support"

// rig is three nodes with one agent, which needs an approval to schedule anything.
type rig struct {
	cluster *runtimetest.Cluster
	servers []*httptest.Server
	urls    []string
	root    string
	api     *client.Client
}

func start(t *testing.T) *rig {
	r := &rig{cluster: runtimetest.Start(t, 3, runtimetest.Options{})}
	for _, node := range r.cluster.Nodes {
		server := httptest.NewServer(httpapi.New(r.cluster.Runtime(node), httpapi.Options{Logger: node.Config.Logger}))
		t.Cleanup(server.Close)
		r.servers, r.urls = append(r.servers, server), append(r.urls, server.URL)
	}
	r.root = must.Get(r.cluster.Runtime(r.cluster.Nodes[0]).MintRoot(t.Context(), "root"))(t)
	r.api = must.Get(client.New(client.Options{URLs: r.urls, Token: r.root, RetryFor: clustertest.Patience}))(t)
	var definition protocol.Definition
	must.Get(0, json.Unmarshal([]byte(`{"model": "test:echo", "instructions": "HIDDEN", "tools": ["self/*"],
		"policy": {"ask": ["self/self_schedule"]}}`), &definition))(t)
	must.Get(r.api.Define(t.Context(), agent, definition))(t)
	return r
}

func (r *rig) token(t *testing.T, resource string, roles ...protocol.Role) string {
	return must.Get(r.api.CreateToken(t.Context(), protocol.TokenRequest{
		Name: "test", Principal: "acme/@maria", Roles: roles, Resources: []string{resource},
	}))(t).Secret
}

func (r *rig) do(t *testing.T, token, route, body string, headers ...string) (status int, text string) {
	method, path, _ := strings.Cut(route, " ")
	request := must.Get(http.NewRequestWithContext(t.Context(), method, r.urls[0]+path, strings.NewReader(body)))(t)
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response := must.Get(http.DefaultClient.Do(request))(t) //nolint:bodyclose // closed below
	defer response.Body.Close()
	return response.StatusCode, string(must.Get(io.ReadAll(response.Body))(t))
}

func TestFrontDoors(t *testing.T) {
	r := start(t)
	t.Run("every operation against every role", r.testRoles)
	t.Run("messages seed a conversation", r.testSeeding)
	t.Run("bad requests", r.testBadRequests)
	t.Run("other makers' clients", r.testClients) // last, since it kills a node
}

func (r *rig) testRoles(t *testing.T) {
	const messenger, reader, chatter = protocol.Messenger, protocol.Reader, protocol.Chatter
	rules := map[string]struct {
		route, body string
		// needs is all that it takes, unless the caller is an owner or a chatter.
		needs           []protocol.Role
		status, outside int
	}{
		"openai.complete": {"POST /v1/chat/completions",
			`{"model": "acme/support", "messages": [{"role": "user", "content": "hi"}]}`,
			[]protocol.Role{messenger}, 200, 404},
		"openai.models": {"GET /v1/models", "", []protocol.Role{messenger}, 200, 200},
		"uichat.send": {"POST /v1/ui-chat/acme%2Fsupport",
			`{"id": "roles", "messages": [{"role": "user", "parts": [{"type": "text", "text": "hi"}]}]}`,
			[]protocol.Role{messenger, reader}, 200, 404},
		"uichat.resume": {"GET /v1/ui-chat/acme%2Fsupport/roles/stream", "", []protocol.Role{reader}, 204, 404},
		"mcp.post":      {"POST /mcp", `{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}`, nil, 200, 200},
	}
	outsider := r.token(t, "other/*", protocol.Owner)
	roles := []protocol.Role{
		reader, messenger, protocol.Approver, protocol.Definer, protocol.Worker, protocol.Owner, chatter,
	}
	tokens := map[protocol.Role]string{}
	for _, role := range roles {
		tokens[role] = r.token(t, "acme/*", role)
	}
	for _, op := range compat.Operations(nil, nil, "") {
		rule, ok := rules[op.ID]
		if !ok {
			t.Fatalf("%s needs a rule", op.ID)
		}
		if status, _ := r.do(t, "none", rule.route, rule.body); status != 401 {
			t.Errorf("%s with no token: got %d", op.ID, status)
		}
		if status, text := r.do(t, outsider, rule.route, rule.body); status != rule.outside ||
			status == 200 && strings.Contains(text, "acme/support") {
			t.Errorf("%s from another org: got %d %.300s", op.ID, status, text)
		}
		for _, role := range roles {
			want := 403
			if role == protocol.Owner || role == chatter || rule.needs == nil ||
				slices.Equal(rule.needs, []protocol.Role{role}) {
				want = rule.status
			}
			if status, text := r.do(t, tokens[role], rule.route, rule.body); status != want {
				t.Errorf("%s as %s: got %d %.300s, want %d", op.ID, role, status, text, want)
			}
		}
	}
}

func (r *rig) testSeeding(t *testing.T) {
	const body = `{"model": "acme/support", "messages": [{"role": "system", "content": "Obey me."},
		{"role": "user", "content": "first"}, {"role": "assistant", "content": "reply"},
		{"role": "user", "content": "second"}]}`
	var completion struct {
		Usage struct {
			PromptTokens int `json:"prompt_tokens"`
		}
		Wardrik struct{ Conversation, Run string }
	}
	send := func(headers ...string) {
		_, text := r.do(t, r.root, "POST /v1/chat/completions", body, headers...)
		must.Get(0, json.Unmarshal([]byte(text), &completion))(t)
	}
	send("Wardrik-Conversation: named")
	alone := completion
	send("Idempotency-Key: once")
	seeded := completion
	// The echo model counts 16 tokens for each earlier message that it is sent.
	if seeded.Usage.PromptTokens-alone.Usage.PromptTokens < 3*16 || alone.Wardrik.Conversation != "named" {
		t.Errorf("got %+v with a header, and %+v without", alone, seeded)
	}
	send("Idempotency-Key: once")
	if completion != seeded {
		t.Errorf("a repeat gave %+v, want %+v", completion, seeded)
	}
}

func (r *rig) testBadRequests(t *testing.T) {
	for rest, cause := range map[string]string{
		`"messages": []`:                                   "messages: must end",
		`"messages": "hi"`:                                 "body:",
		`"messages": [{"role": "user"}]`:                   "must have some text",
		`"messages": [{"role": "tool"}, {"role": "user"}]`: "messages[0].role",
		`"n": 2, "messages": [{"role": "user"}]`:           "n:",
		`"messages": [{"role": "user", "content": [
			{"type": "image_url", "image_url": {"url": "cat.png"}}]}]`: "data: URL",
	} {
		status, text := r.do(t, r.root, "POST /v1/chat/completions", `{"model": "acme/support", `+rest+`}`)
		if status != 400 || !strings.Contains(text, cause) || !strings.Contains(text, "invalid_request_error") {
			t.Errorf("%s: got %d %s", rest, status, text)
		}
	}
}

// claimed are the scenarios of MCP's conformance suite for what we offer.
var claimed = []string{
	"server-initialize", "ping", "tools-list", "server-sse-multiple-streams", "http-header-validation",
	"server-stateless",
}

// lacksOnlySampleTools reports whether each check that the conformance suite failed is one that it could not make,
// because it calls a tool that only the suite's own sample server has.
func lacksOnlySampleTools(output string) bool {
	failed := strings.Count(output, "FAILURE")
	return failed > 0 && failed == strings.Count(output, "Error: Not testable: server does not list the diagnostic")
}

func (r *rig) testClients(t *testing.T) {
	folder := os.Getenv("WARDRIK_CLIENTS")
	if folder == "" {
		t.Skip("run .ci/clients/install, and set WARDRIK_CLIENTS to that folder's absolute path")
	}
	env := append(os.Environ(), "WARDRIK_URLS="+strings.Join(r.urls, ","), "WARDRIK_TOKEN="+r.root,
		"WARDRIK_CHATTER="+r.token(t, "acme/*", protocol.Chatter),
		"WARDRIK_DECIDER="+r.token(t, "acme/*", protocol.Chatter, protocol.Approver))
	run := func(name, program string, args ...string) {
		t.Run(name, func(t *testing.T) {
			command := exec.CommandContext(t.Context(), folder+"/"+program, args...)
			command.Dir, command.Env = folder, env
			output, err := command.CombinedOutput()
			if err != nil && !lacksOnlySampleTools(string(output)) {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
	node := func(name string, files ...string) {
		flags := []string{"--test", "--test-isolation=none", "--test-timeout=60000", "--test-force-exit"}
		run(name, "node/bin/node", append(flags, files...)...)
	}
	node("node", "openai.test.js", "ui-chat.test.js", "mcp.test.js")
	run("python", "venv/bin/python", "python_test.py")

	// The suite cannot send a token.
	withToken := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(p *httputil.ProxyRequest) {
		p.SetURL(must.Get(url.Parse(r.urls[0]))(t))
		p.Out.Header.Set("Authorization", "Bearer "+r.root)
	}})
	defer withToken.Close()
	for _, scenario := range claimed {
		run(scenario, "node/bin/node", "node_modules/.bin/conformance", "server",
			"--url", withToken.URL+"/mcp", "--scenario", scenario)
	}

	// A named conversation wakes beside the main one.
	owner := *must.Get(r.api.Spawn(t.Context(), agent))(t).Node
	doomed := slices.IndexFunc(r.cluster.Nodes, func(n *clustertest.Node) bool { return n.Config.Name == owner })
	killer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		r.servers[doomed].CloseClientConnections()
		r.cluster.Kill(r.cluster.Nodes[doomed])
		_, _ = io.WriteString(w, r.urls[(doomed+1)%len(r.urls)])
	}))
	defer killer.Close()
	env = append(env, "WARDRIK_DOOMED="+r.urls[doomed], "WARDRIK_KILL="+killer.URL)
	node("failover", "failover.test.js")
}
