package cli

import (
	"path/filepath"
	"testing"
)

func TestRecordCommands(t *testing.T) {
	sh, file := newShell(t), filepath.Join(t.TempDir(), "a.tar")
	sh.typing("{model: 'test:echo', instructions: Be brief.}").ok("template", "save", "acme/base", "-")
	sh.typing("template: acme/base").ok("agent", "define", "acme/a", "-")
	sh.exits(exitNotFound, "replay", "--template", "acme/base").says("no completed run")
	sh.ok("agent", "ask", "acme/a", "hello")
	sh.ok("agent", "requests", "acme/a").shows("instructions: Be brief.", "user: hello")
	sh.ok("replay", "--template", "acme/base").shows("same", "Replayed 1 turn")
	sh.typing("{model: 'test:echo', output: {schema: {type: object, required: [x]}}}").
		ok("template", "save", "acme/base", "-", "--draft")
	sh.exits(exitDiffers, "replay", "acme/a", "--version", "2").says("differs")

	sh.ok("agent", "fork", "acme/a", "--to-conversation", "side").shows("side")
	sh.ok("agent", "export", "acme/a", file)
	sh.ok("agent", "import", "acme/b", file).says("triggers were left out")
	sh.ok("agent", "conversations", "acme/b").shows("side")
	sh.exits(exitFailed, "agent", "import", "acme/b", file).says("exists")
}
