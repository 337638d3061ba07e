package cli

import (
	"context"
	"encoding/json"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wardrikd/wardrik"
	"github.com/wardrikd/wardrik/cmd/wardrikd/serve"
	"github.com/wardrikd/wardrik/protocol"
)

func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "WARDRIK_") {
			os.Unsetenv(name)
		}
	}
	m.Run()
}

// shell runs command lines against one node, as a person on its machine would.
type shell struct {
	t     *testing.T
	ctx   context.Context
	node  *wardrik.Node
	root  *wardrik.Scope
	url   string
	data  string
	input string
}

func newShell(t *testing.T) shell {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	sh := shell{t: t, ctx: ctx, data: t.TempDir()}
	var err error
	sh.node, err = wardrik.Open(wardrik.Config{
		Name: "a", DataDir: sh.data, Key: wardrik.NewKey(), RPC: "127.0.0.1:0", Gossip: "127.0.0.1:0",
		Getenv: func(string) string { return "" },
	})
	check(t, err)
	server := httptest.NewServer(sh.node.Handler())
	t.Cleanup(server.Close)
	t.Cleanup(func() { sh.node.Close() })
	check(t, sh.node.WaitReady(ctx))
	token, err := sh.node.CreateRootToken(ctx, "test")
	check(t, err)
	check(t, serve.DataDir(sh.data).Create(serve.TokenFile, token+"\n"))
	sh.url, sh.root = server.URL, sh.node.As(protocol.Deployment, []protocol.Role{protocol.Owner}, []string{"*"})
	return sh
}

// test runs a case on the same node.
func (sh shell) test(name string, body func(t *testing.T, sh shell)) {
	sh.t.Run(name, func(t *testing.T) {
		sh.t = t
		body(t, sh)
	})
}

// typing gives the next command its standard input.
func (sh shell) typing(input string) shell {
	sh.input = input
	return sh
}

func (sh shell) file(name, text string) string {
	path := filepath.Join(sh.t.TempDir(), name)
	check(sh.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// printed is what a command wrote to standard output and to standard error.
type printed struct {
	t        *testing.T
	out, log string
}

// exits runs a command, and checks its exit code and that nothing in it could steer a terminal.
func (sh shell) exits(code int, args ...string) printed {
	sh.t.Helper()
	var out, log strings.Builder
	line := slices.Concat(args, []string{"--url", sh.url, "--data", sh.data})
	got := run(sh.ctx, line, newConsole(strings.NewReader(sh.input), &out, &log))
	if got != code || strings.ContainsAny(out.String()+log.String(), "\x1b\a\r\b\x7f\u009b\u202e") {
		sh.t.Fatalf("%q exited with %d, want %d and plain text:\n%q\n%q", args, got, code, &out, &log)
	}
	return printed{sh.t, out.String(), log.String()}
}

func (sh shell) ok(args ...string) printed {
	sh.t.Helper()
	return sh.exits(0, args...)
}

// shows looks in standard output, where any run of white space counts as one space.
func (p printed) shows(wanted ...string) printed {
	p.t.Helper()
	contains(p.t, strings.Join(strings.Fields(p.out), " "), wanted...)
	return p
}

// says looks in standard error.
func (p printed) says(wanted ...string) printed {
	p.t.Helper()
	contains(p.t, p.log, wanted...)
	return p
}

func decoded[T any](p printed) (value T) {
	p.t.Helper()
	check(p.t, json.Unmarshal([]byte(p.out), &value))
	return value
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Fatalf("%q is not in:\n%s", want, text)
		}
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
