package cli

import (
	"os"
	"path/filepath"
	"testing"
)

func TestFleetCommands(t *testing.T) {
	sh, dir := newShell(t), t.TempDir()
	write := func(name, text string) {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	sh.exits(exitUsage, "apply", dir, "--prune", "--yes").says("nothing to apply")
	write("templates/acme/base.yaml", "model: test:echo\ninstructions: For {{who}}.\n")
	write("agents/acme/a.yml", "template: acme/base\nvars: {who: A}\nsubagents: {z: {agent: acme/z}}\n")
	write("agents/acme/z.json", `{"model": "test:echo", "tools": []}`)
	write("agents/acme/wrong.yaml", "model: test:echo\ntimeout: -1\n")
	sh.exits(exitUsage, "apply", dir).says("wrong.yaml:2: timeout")
	check(t, os.Remove(filepath.Join(dir, "agents/acme/wrong.yaml")))

	sh.ok("apply", dir, "--dry-run").shows("create template acme/base", "+ model: test:echo", "3 changes")
	sh.exits(exitNotFound, "template", "show", "acme/base")
	sh.ok("apply", dir).shows("Made 3 changes")
	for _, agent := range []string{"acme/stray", "=other/kept"} {
		sh.ok("agent", "define", agent, "--model", "test:echo")
		sh.ok("agent", "ask", agent, "hello")
	}
	sh.ok("apply", dir).shows("already matches")
	sh.exits(exitUsage, "apply", dir, "--prune").says("acme/stray has no file")
	sh.ok("apply", dir, "--prune", "--yes").shows("delete agent acme/stray", "Made 1 change.")
	sh.ok("usage", "--by", "agent", "--csv").shows("agent,runs,tokens,usd '=other/kept,1,", " acme/stray,1,")

	sh.typing("vars: {who: B}\nsubagents: null\n").ok("agent", "patch", "acme/a", "-")
	sh.ok("apply", dir, "--dry-run").shows("update agent acme/a", "vars: - who: B + who: A")
	sh.ok("agent", "versions", "acme/a").shows("subagents,vars")
	sh.ok("agent", "restore", "acme/a", "1")
	sh.ok("apply", dir).shows("already matches")

	sh.typing("model: test:echo\n").ok("template", "save", "acme/base", "-", "--draft").shows("version 2")
	sh.ok("template", "rollout", "acme/base", "2", "--percent", "10").shows("10% of the agents")
	sh.ok("template", "show", "acme/base").shows("2@10%", "COST-PER-RUN", "{{who}}")
	sh.ok("template", "rollout", "acme/base", "2")
	sh.ok("template", "show", "acme/base").shows("Was live 1")
	sh.typing("{model: 'test:echo', instructions: 'In {{language}}.'}").
		ok("template", "save", "acme/base", "-", "--draft").says("needs the var language, which 1 of its 1 agents lack")
	sh.ok("template", "rollout", "acme/base", "1").shows("Every agent")
	sh.exits(exitFailed, "template", "delete", "acme/base", "--yes").says("in use")

	sh.typing("imposed: [{shared: true, policy: {budget: {tokens: 9000}}}]").ok("settings", "apply", "-")
	sh.typing("retention_days: 1").ok("settings", "apply", "-")
	sh.ok("settings", "versions").shows("imposed,retention_days")
	sh.ok("settings", "restore", "0")
	sh.ok("settings", "restore", "1")
	sh.ok("budgets").shows("9000")
	sh.ok("agent", "ask", "acme/a", "-c", "C1", "hello")
	sh.ok("agent", "conversations", "acme/a").shows("C1")

	write("templates/acme/base.yaml", "model: test:echo\ninstructions: For {{whom}}.\n")
	sh.ok("apply", dir).says("needs the var whom")
}
