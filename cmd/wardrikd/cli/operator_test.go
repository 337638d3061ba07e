package cli

import (
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
)

func TestOperatorCommands(t *testing.T) {
	sh := newShell(t)
	sh.ok("agent", "define", "acme/triage", "--model", "test:echo")

	sh.test("tokens", func(t *testing.T, sh shell) {
		secret := sh.ok("token", "create", "shop", "--role", "messenger", "--resource", "acme/*", "--expires-in",
			"2d").out
		file := sh.file("token", secret)
		sh.ok("agent", "ask", "acme/triage", "no reader", "--token-file", file).shows("no reader")
		sh.exits(exitDenied, "agent", "stop", "acme/triage", "--token-file", file)
		sh.ok("token", "list").shows("shop deployment messenger acme/*", "never")
		tokens, err := sh.root.Tokens(sh.ctx)
		check(t, err)
		for _, token := range tokens {
			if token.Name == "shop" {
				equal(t, "hours that it lasts", int(token.Expires.Sub(token.CreatedAt).Hours()+0.5), 48)
			}
		}
		sh.ok("token", "revoke", strings.TrimSpace(secret)).shows("(shop)")
		sh.exits(exitDenied, "agent", "ask", "acme/triage", "hello", "--token-file", file).says(file)
		sh.exits(exitUsage, "token", "create", "x", "--role", "admin", "--resource", "*").says("messenger")
		sh.exits(exitUsage, "token", "create", "x", "--role", "reader", "--resource", "*", "--expires-in",
			"30").says("30d")
	})
	sh.test("secrets", func(t *testing.T, sh shell) {
		sh.typing("\ufeffhook-value\r\n").ok("secret", "set", "HOOK", "--owner", "acme")
		sh.ok("secret", "list", "--owner", "acme").shows("HOOK acme")
		sh.ok("secret", "list").says("deployment has no secrets")
		sh.typing("model: test:echo\ntriggers: [{name: t, prompt: p, webhook: {secret: '${HOOK}'}}]").ok("agent",
			"define", "acme/hooked", "-")
		response, err := http.Post(sh.url+"/v1/hooks/acme/hooked/t?token=hook-value", "text/plain", nil)
		check(t, err)
		response.Body.Close()
		equal(t, "a hook with exactly that value", response.StatusCode, http.StatusAccepted)

		sh.typing("\n").exits(exitUsage, "secret", "set", "HOOK", "--owner", "acme").says("no value")
		for _, args := range [][]string{{"KEY=sk-123"}, {"KEY", "sk-123"}} {
			said := sh.exits(exitUsage, append([]string{"secret", "set"}, args...)...).says("standard input").log
			equal(t, "the value is repeated", strings.Contains(said, "sk-123"), false)
		}
		sh.exits(exitNotFound, "secret", "delete", "HOOK").says("--owner")
		sh.ok("secret", "delete", "HOOK", "--owner", "acme")
		sh.ok("secret", "list", "--owner", "acme").says("no secrets")
	})
	sh.test("settings", func(t *testing.T, sh shell) {
		got := sh.ok("settings", "get").out
		mine := sh.file("mine.yaml", got+"retention_days: 7\n")
		theirs := sh.file("theirs.yaml", got+"policies: {careful: {ask: ['workers/refund(amount > 100)']}}\n")
		sh.ok("settings", "apply", theirs).shows("added policies")
		sh.ok("settings", "apply", theirs).shows("already")
		sh.exits(exitFailed, "settings", "apply", mine).says("--force")
		sh.typing("retention_days: 7").exits(exitFailed, "settings", "apply", "-", "--if-version", "1")
		sh.typing("").exits(exitUsage, "settings", "apply", "-").says("is empty")
		sh.typing("prices:\n  'local:qwen2.5':\n    output: 1\n    input: -1\nendpoints:\n  local:\n    api: openai\n    base_url: ftp://x\n").
			exits(exitUsage, "settings", "apply", "-").says("standard input:4: prices", "standard input:8: endpoints")
		sh.ok("settings", "get", "--json").shows("amount > 100")
		sh.ok("settings", "apply", mine, "--force").shows("added retention_days, removed policies")
		equal(t, "retention", *decoded[protocol.Settings](sh.ok("settings", "get", "--json")).RetentionDays, 7)
	})
	sh.test("completion", func(t *testing.T, sh shell) {
		t.Setenv("WARDRIK_URL", sh.url)
		t.Setenv("WARDRIK_DATA", sh.data)
		for line, want := range map[string]string{
			"appro": "approvals approve", "comp": "completion", "node ": "list drain undrain remove",
			"node drain ": "a", "node drain a --no": "--no-wait",
			"agent move -c side --json acme/t": "acme/triage", "agent move acme/triage ": "a",
			"agent list --status=p": "--status=parked",
			"completion f":          "fish", "settings apply ": "",
		} {
			var out strings.Builder
			equal(t, "the exit code",
				run(sh.ctx, strings.Split("complete "+line, " "), newConsole(nil, &out, io.Discard)), 0)
			equal(t, line, strings.Join(strings.Fields(out.String()), " "), want)
		}
	})
	sh.test("a full disk", func(t *testing.T, sh shell) {
		closed, err := os.Open(sh.file("out", ""))
		check(t, err)
		closed.Close()
		equal(t, "the exit code", run(sh.ctx, []string{"settings", "get", "--url", sh.url, "--data", sh.data},
			newConsole(nil, closed, io.Discard)), exitFailed)
	})
	sh.test("the only node", func(t *testing.T, sh shell) {
		sh.ok("node", "list").shows("a alive leader")
		sh.exits(exitNotFound, "node", "remove", "b")
		sh.exits(exitFailed, "node", "remove", "a", "--yes")
		sh.ok("node", "drain", "a", "--no-wait")
		sh.exits(exitUnwell, "status").shows("No node takes agents")
		sh.ok("node", "undrain", "a")
		sh.ok("status")
	})
}
