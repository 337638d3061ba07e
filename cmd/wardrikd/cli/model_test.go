package cli

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
)

// able does what each check asks.
func able(request modeltest.Request) modeltest.Reply {
	last := request.Messages[len(request.Messages)-1]
	switch {
	case strings.Contains(last.Text, "The code is"):
		return modeltest.Reply{Text: last.Text}
	case strings.Contains(last.Text, "read_file"):
		return modeltest.Reply{Calls: []modeltest.Call{{Name: "read_file", Arguments: `{"path": "code.txt"}`}}}
	case strings.Contains(last.Text, "even"):
		return modeltest.Reply{Text: `{"even": true}`}
	}
	return modeltest.Reply{Text: "Hello."}
}

// serveModel makes the endpoint local, which only acme's agents may use, with a key from the cluster's secrets.
func (sh shell) serveModel(respond modeltest.Responder, key string) *modeltest.Server {
	fake := modeltest.New(sh.t, respond, modeltest.WithKey("sk-right"))
	sh.typing(key).ok("secret", "set", "LOCAL_KEY")
	_, err := sh.root.PutSettings(sh.ctx, protocol.Settings{
		Endpoints: map[string]protocol.Endpoint{
			"local": {API: "openai", BaseURL: fake.BaseURL(modeltest.OpenAI), Key: "${LOCAL_KEY}", Resources: []string{"acme/*"}},
		},
		Prices: map[string]protocol.Price{"local:priced": {Input: new(1.0), Output: new(2.0)}},
	}, "")
	check(sh.t, err)
	return fake
}

// checkModel returns the four results, and what was said of them. No agent may be left.
func (sh shell) checkModel(code int, args ...string) (results, details string) {
	sh.t.Helper()
	printed := sh.exits(code, append([]string{"model", "check", "--json", "--owner", "acme"}, args...)...)
	for _, found := range decoded[struct{ Checks []finding }](printed).Checks {
		results, details = results+" "+found.Result, details+found.Detail+"\n"
	}
	sh.hasNoAgents()
	return strings.TrimSpace(results), details
}

func (sh shell) hasNoAgents() {
	sh.t.Helper()
	left, err := sh.root.Agents(sh.ctx, protocol.AgentQuery{})
	check(sh.t, err)
	equal(sh.t, "agents left", len(left.Agents), 0)
}

func TestModelCheck(t *testing.T) {
	sh := newShell(t)
	sh.test("an able model", func(t *testing.T, sh shell) {
		fake := sh.serveModel(able, "sk-right")
		results, details := sh.checkModel(0, "local:priced")
		equal(t, "results", results, "ok ok ok ok")
		contains(t, details, "over 4 calls", "priced by the settings")
		equal(t, "model calls", len(fake.Requests()), 4)
		sh.ok("model", "check", "local:other", "--owner", "acme").shows("metering", "unpriced")
	})
	sh.test("a wrong key", func(t *testing.T, sh shell) {
		fake := sh.serveModel(able, "sk-wrong")
		results, details := sh.checkModel(exitFailed, "local:priced")
		equal(t, "results", results, "failed skipped skipped skipped")
		contains(t, details, "unauthorized", "LOCAL_KEY")
		equal(t, "model calls", len(fake.Requests()), 1)
	})
	sh.test("a server that refuses tools", func(t *testing.T, sh shell) {
		sh.serveModel(func(request modeltest.Request) modeltest.Reply {
			if len(request.Tools) > 0 {
				return modeltest.Reply{Status: http.StatusBadRequest, Error: "this model does not support tools"}
			}
			return able(request)
		}, "sk-right")
		results, details := sh.checkModel(exitFailed, "local:priced")
		equal(t, "results", results, "ok failed ok ok")
		contains(t, details, "this model does not support tools")
	})
	sh.test("a model that only chats", func(t *testing.T, sh shell) {
		sh.serveModel(func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: "Gladly!"} }, "sk-right")
		results, details := sh.checkModel(exitFailed, "local:priced")
		equal(t, "results", results, "ok failed failed ok")
		contains(t, details, "made no call", "invalid_output", "over 5 calls")
	})
	sh.test("a model that stalls", func(t *testing.T, sh shell) {
		sh.serveModel(modeltest.Script(modeltest.Reply{Text: "Never done.", Hold: modeltest.NewGate()}), "sk-right")
		_, details := sh.checkModel(exitFailed, "local:priced", "--timeout", "200ms")
		contains(t, details, "within 200ms")
	})
	sh.test("an interrupt", func(t *testing.T, sh shell) {
		interrupted := sh
		ctx, interrupt := context.WithCancel(sh.ctx)
		defer interrupt()
		interrupted.ctx = ctx
		sh.serveModel(func(modeltest.Request) modeltest.Reply {
			interrupt()
			return modeltest.Reply{Text: "Never done.", Hold: modeltest.NewGate()}
		}, "sk-right")
		interrupted.exits(exitInterrupted, "model", "check", "local:priced", "--owner", "acme")
		sh.hasNoAgents()
	})
	sh.test("an endpoint of others", func(t *testing.T, sh shell) {
		sh.serveModel(able, "sk-right")
		sh.exits(exitUsage, "model", "check", "local:priced", "--owner", "globex").says("local")
		sh.hasNoAgents()
	})
}
