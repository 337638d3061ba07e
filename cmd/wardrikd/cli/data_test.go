package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
)

func TestDataCommands(t *testing.T) {
	sh := newShell(t)
	sh.ok("agent", "define", "acme/a", "--model", "test:echo")

	sh.test("files", func(t *testing.T, sh shell) {
		const picture = "\x89PNG\r\n\x1a\n\x00\xff"
		sh.ok("file", "list", "acme/a").says("no files")
		sh.ok("file", "put", "acme/a", "in/a.png", sh.file("a.png", picture)).shows("10 bytes")
		sh.typing("first").ok("file", "put", "acme/a", "note.md")
		sh.ok("file", "list", "acme/a").shows("in/a.png 10 image/png", "note.md 5 text/plain")
		sh.ok("file", "get", "acme/a", "note.md").shows("first")

		to := filepath.Join(t.TempDir(), "got")
		saved := decoded[struct{ Version string }](sh.ok("file", "get", "acme/a", "in/a.png", to, "--json"))
		if got, _ := os.ReadFile(to); string(got) != picture {
			t.Errorf("the saved file has %q", got)
		}
		sh.typing("second").exits(exitFailed, "file", "put", "acme/a", "note.md", "--if-version", saved.Version)
		sh.ok("file", "delete", "acme/a", "in/a.png", "--if-version", saved.Version)
		sh.exits(exitNotFound, "file", "get", "acme/a", "in/a.png")
		sh.exits(exitUsage, "file", "put", "acme/a", "b", to+".none").says("got.none")
	})

	sh.test("attachments", func(t *testing.T, sh shell) {
		sh.ok("agent", "ask", "acme/a", "read this", "--attach", sh.file("letter.txt", "Dear Sir")).shows("read this")
		sh.ok("agent", "requests", "acme/a").shows("letter.txt")
		sh.ok("agent", "ask", "acme/a", "hi", "--attach", sh.file("a.bin", "\x00\x01")).says("went without a.bin")
		large := sh.file("large.txt", "")
		check(t, os.Truncate(large, protocol.MaxAttachmentBytes+1))
		sh.exits(exitUsage, "agent", "ask", "acme/a", "hi", "--attach", large).says("larger than the limit")
	})

	sh.test("erasures", func(t *testing.T, sh shell) {
		sh.ok("erase", "--list").says("no erasures")
		sh.exits(exitUsage, "erase", "acme", "--list").says("one of these")
		sh.ok("export", "acme", filepath.Join(t.TempDir(), "acme.tar"))
		sh.ok("erase", "acme", "--yes").shows("Erased acme", "agents: 1")
		sh.ok("erase", "acme/@mraia", "--yes").shows("Found no tokens")
		sh.ok("erase", "--list").shows("era_", "acme", "done")
	})
}
