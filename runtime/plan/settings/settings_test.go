package settings

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
)

func parse(t *testing.T, members string) (s protocol.Settings) {
	t.Helper()
	if err := json.Unmarshal([]byte("{"+members+"}"), &s); err != nil {
		t.Fatal(err)
	}
	return s
}

const good = `
	"defaults": {"model": "local:qwen3:8b"},
	"endpoints": {"local": {"api": "openai", "base_url": "http://127.0.0.1:11434/v1", "key": "${LOCAL_KEY}"}},
	"prices": {"local:qwen3:8b": {"input": 0, "output": 0, "window": 32768}, "local:small": {"window": 4096}},
	"policies": {"careful": {"ask": ["*"]}},
	"imposed": [{"policy": "careful", "resources": ["acme/*", "deployment/agent/agt_1"]}, {"policy": {"default": "deny"}}],
	"servers": {
		"linear": {"url": "https://mcp.example.com/mcp", "oauth": "github", "headers": {"X-Team": "core"}},
		"keyed": {"url": "https://${HOST}:${PORT}/mcp?api_key=${KEY}", "headers": {"Authorization": "Bearer ${KEY}"}},
		"docs": {"command": ["npx", "some-server"], "env": {"API_TOKEN": "${KEY}", "MAX_TOKENS": "9"}, "trusted": true}},
	"notify": {"oncall": {"url": "${HOOK_URL}", "secret": "${ONCALL_HOOK}"}},
	"oauth": {"page": "https://agents.example.com/oauth", "providers": {
		"github": {"issuer": "https://github.com/login/oauth", "client_id": "abc", "client_secret": "${GH}", "scopes": ["repo"], "flow": "device"}}},
	"retention_days": 0.5`

func TestGoodDocuments(t *testing.T) {
	for members, retention := range map[string]time.Duration{"": 30 * 24 * time.Hour, good: 12 * time.Hour} {
		s := parse(t, members)
		if problems := Check(s); len(problems) > 0 || Retention(s) != retention {
			t.Errorf("got %q, and a retention of %v", problems, Retention(s))
		}
	}
}

func TestCheckNamesEveryProblemAndNoSecret(t *testing.T) {
	for members, paths := range map[string]string{
		`"defaults": {"model": "haiku"}, "retention_days": 0`: `defaults.model retention_days`,
		`"defaults": {"model": "nowhere:m"}`:                  `defaults.model`,
		`"endpoints": {"openai": {"api": "x", "base_url": "localhost:1", "key": "hunter2"}, "a:b": {"api": "openai", "base_url": "http://u:hunter2@h"}}`: `
			endpoints.a:b endpoints.a:b.base_url endpoints.openai endpoints.openai.api endpoints.openai.base_url endpoints.openai.key`,
		`"prices": {"openai:m": {"input": -1, "window": -1}, "x:m": {"input": 1}}`: `prices.openai:m.input prices.openai:m.window prices.x:m prices.x:m`,
		`"policies": {"": {}, "a": "b", "c": {"deny": ["x"]}}`:                     `policies[""] policies.a policies.c.deny[0]`,
		`"imposed": [{"policy": "gone", "resources": ["acme/triage", ""]}, {}, {"policy": {"default": "x"}}]`: `
			imposed[0].policy imposed[0].resources[0] imposed[0].resources[1] imposed[1].policy imposed[2].policy.default`,
		`"servers": {"files": {"command": ["x"]}, "workers": {"command": [""]}, "a__b": {}, "a\n": {"url": "http://h"}}`: `
			servers["a\n"] servers.a__b servers.a__b servers.files servers.workers servers.workers.command[0]`,
		`"servers": {"s": {"url": "http://h/?token=hunter2", "oauth": "x", "headers": {"A": "${hunter2", "B": "a\nb", "X-Api-Key": "hunter2", "authorization": "Bearer hunter2"}}}`: `
			servers.s.url servers.s.headers.A servers.s.headers.B servers.s.headers.X-Api-Key servers.s.headers.authorization
			servers.s.oauth servers.s.headers.authorization`,
		`"servers": {"s": {"command": ["x"], "headers": {"A": "b"}, "env": {"1": "", "GH_TOKEN": "hunter2"}}}`: `servers.s.headers servers.s.env.1 servers.s.env.GH_TOKEN`,
		`"notify": {"n": {"url": "http://u:hunter2@h/%zz", "secret": "${A}hunter2"}, "o": {}}`:                 `notify.n.url notify.n.secret notify.o.url`,
		`"oauth": {"providers": {"p": {"client_secret": "hunter2", "flow": "x", "token_endpoint": "${U}", "scopes": ["a b"]}}}`: `
			oauth.page oauth.providers.p.client_id oauth.providers.p.client_secret oauth.providers.p.flow
			oauth.providers.p.token_endpoint oauth.providers.p oauth.providers.p.scopes[0]`,
	} {
		problems := Check(parse(t, members))
		if !slices.EqualFunc(problems, strings.Fields(paths), func(problem, path string) bool {
			return strings.HasPrefix(problem, path+": ") && !strings.Contains(problem, "hunter2")
		}) {
			t.Errorf("%s: got\n%s", members, strings.Join(problems, "\n"))
		}
	}
}

func TestImposed(t *testing.T) {
	s := parse(t, good)
	for agent, want := range map[protocol.AgentID]string{
		"acme/@maria/notes": `[{"ask":["*"]},{"default":"deny"}]`,
		"agt_1":             `[{"ask":["*"]},{"default":"deny"}]`,
		"other/triage":      `[{"default":"deny"}]`,
	} {
		if got, _ := json.Marshal(Imposed(s, agent)); string(got) != want {
			t.Errorf("%s: got %s", agent, got)
		}
	}
	s.Policies = nil
	if _, err := policy.Compile(Imposed(s, "agt_1")...); err == nil {
		t.Error("a missing policy was passed over")
	}
}

func TestExpandServer(t *testing.T) {
	missing := errors.New("no such secret")
	secrets := map[string]string{"HOST": "h", "PORT": "1", "KEY": "$1${HOST}"}
	lookup := func(name string) (string, error) {
		if value, ok := secrets[name]; ok {
			return value, nil
		}
		return "", missing
	}
	servers := parse(t, good).Servers
	got, err := ExpandServer(servers["keyed"], lookup)
	if err != nil || got.URL != "https://h:1/mcp?api_key=$1${HOST}" || got.Headers["Authorization"] != "Bearer $1${HOST}" {
		t.Errorf("got %+v, %v", got, err)
	}
	if servers["keyed"].Headers["Authorization"] != "Bearer ${KEY}" {
		t.Error("the secret got into Settings")
	}
	delete(secrets, "KEY")
	if _, err := ExpandServer(servers["docs"], lookup); !errors.Is(err, missing) || !strings.HasPrefix(err.Error(), "env.API_TOKEN: ${KEY}: ") {
		t.Errorf("got %v", err)
	}
}

func TestSecretName(t *testing.T) {
	for text, want := range map[string]string{"${A_1}": "A_1", "${my-key}": "my-key", "A": "", "${}": "", "${A}${B}": "", "${a/b}": "", "${..}": "", "${A}\n": ""} {
		if got, ok := SecretName(text); got != want || ok != (want != "") {
			t.Errorf("%q: got %q, %v", text, got, ok)
		}
	}
}
