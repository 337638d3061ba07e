package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/loopback"
	"github.com/wardrikd/wardrik/protocol"
)

// npmProject is a folder with the installed packages, beside a cluster of one node.
type npmProject struct {
	*cluster
	dir string
}

func newNPMProject(t *testing.T) npmProject {
	packages := filepath.Join(interopFolder(t), "node_modules")
	p := npmProject{newCluster(t), t.TempDir()}
	check(t, os.Symlink(packages, filepath.Join(p.dir, "node_modules")))
	p.write("package.json", `{"type": "module"}`)
	var err error
	p.token, err = p.Form(p.ctx, "a")
	check(t, err)
	return p
}

func (p npmProject) write(name, text string) {
	p.t.Helper()
	check(p.t, os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o600))
}

func (p npmProject) node(args ...string) string {
	p.t.Helper()
	cmd := loopback.Command(p.ctx, nil, "node", args...)
	cmd.Dir = p.dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		p.t.Fatalf("%s: %v\n%s", args[0], err, out)
	}
	return string(out)
}

func TestGeneratedClientCompletesATurn(t *testing.T) {
	p := newNPMProject(t)
	program, err := os.ReadFile(filepath.Join(interopFolder(t), "generated", "turn.ts"))
	check(t, err)
	p.write("turn.ts", string(program))
	p.write("openapi.json", p.send(p.Node("a"), http.MethodGet, "/v1/openapi.json", "").body)

	p.node("node_modules/.bin/openapi-typescript", "openapi.json", "--output", "api.ts")
	p.node("node_modules/.bin/tsc", "--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2022",
		"turn.ts")
	equal(t, "the program's output", p.node("turn.js", p.Node("a").URL(), p.token),
		"not_found\nacme/@maria/notes\ncompleted Hello.\nwardrik.run.started wardrik.run.completed\n")
}

func TestTheManualsWorkerOutlastsARestart(t *testing.T) {
	p := newNPMProject(t)
	a, log := p.Node("a"), filepath.Join(p.dir, "worker.log")
	page, err := os.ReadFile("../../../docs/guides/workers.md")
	check(t, err)
	program := string(regexp.MustCompile("(?s)```js\n(.*?)```").FindSubmatch(page)[1])
	contains(t, "the worker", program, "localhost:4747")
	p.write("worker.mjs", strings.ReplaceAll(program, "localhost:4747", a.HTTP))
	worker, err := loopback.Start(log, []string{"WARDRIK_TOKEN=" + p.token}, "node", filepath.Join(p.dir, "worker.mjs"))
	check(t, err)
	defer worker.Kill()

	api, shop := p.on(a), p.define("acme/shop", protocol.Definition{Model: echo, Tools: []string{"workers/*"}}, a)
	eventually(t, "the worker's tools", func() bool {
		view, err := api.Definition(p.ctx, shop.Agent)
		return err == nil && len(view.Missing) == 0
	})
	request := protocol.ReplyRequest{Ask: protocol.Ask{
		ID: "ticket-7", Content: `/call workers__refund {"order": "B2", "amount": 900}`,
	}}
	parked, err := api.Reply(p.ctx, shop, request)
	check(t, err)
	equal(t, "the run", parked.Status, protocol.RunWaiting)

	p.killAll()
	p.start(a)
	_, err = api.Approve(p.ctx, shop, parked.Interrupts[0].ID, "")
	check(t, err)
	reply, err := api.Reply(p.ctx, shop, request)
	check(t, err)
	equal(t, "the answer", reply.Text, "Refunded $900 on B2.")
	printed, err := os.ReadFile(log)
	check(t, err)
	equal(t, "refunds", strings.Count(string(printed), "refunding B2 under the key "+parked.Interrupts[0].ID), 1)
}
