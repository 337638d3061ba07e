package cli

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/wardrikd/wardrik/cmd/wardrikd/serve"
	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

const callRefund = `/call workers__refund {"order":"A1"}`

// serveRefunds offers a tool that needs approval, and counts its calls.
func (sh shell) serveRefunds() *atomic.Int64 {
	token, err := serve.DataDir(sh.data).Read(serve.TokenFile)
	check(sh.t, err)
	api, err := client.New(client.Options{URLs: []string{sh.url}, Token: token})
	check(sh.t, err)
	var calls atomic.Int64
	refund := client.NewTool("refund", "Refunds an order.", func(_ context.Context, in struct {
		Order string `json:"order"`
	},
	) (string, error) {
		calls.Add(1)
		return "refunded " + in.Order, nil
	})
	ctx, stop := context.WithCancel(sh.ctx)
	var serving sync.WaitGroup
	serving.Go(func() { _ = api.Serve(ctx, refund) })
	sh.t.Cleanup(func() { stop(); serving.Wait() })
	return &calls
}

func (sh shell) defineRefunder(agent string) {
	sh.typing("model: test:echo\ntools: [workers/*]\n").ok("agent", "define", agent, "-")
	for sh.ctx.Err() == nil && strings.Contains(sh.ok("agent", "show", agent).out, "Missing tools") {
	}
}

func (sh shell) onlyInterrupt(agent string) string {
	sh.t.Helper()
	waiting := decoded[protocol.Interrupts](sh.ok("approvals", agent, "--json")).Interrupts
	equal(sh.t, "interrupts", len(waiting), 1)
	return waiting[0].Interrupt.ID
}

func TestAgentCommands(t *testing.T) {
	sh := newShell(t)
	refunds := sh.serveRefunds()

	sh.test("from define to forget", func(t *testing.T, sh shell) {
		const agent = "acme/@maria/notes"
		sh.ok("agent", "define", agent,
			sh.file("a.yaml", "\ufeffmodel: test:echo\r\ninstructions: |\r\n  Be\r\n  brief.\r\n")).shows("Defined")
		equal(t, "the answer", sh.ok("agent", "ask", agent, "two", "words").out, "two words\n")
		equal(t, "the piped answer", sh.typing("piped\r\n").ok("agent", "ask", agent, "-c", "side").out, "piped\n")
		first := decoded[protocol.Reply](sh.ok("agent", "ask", agent, "once", "--id", "m1", "--json"))
		equal(t, "a repeat", sh.ok("agent", "ask", agent, "once", "--id", "m1").out, first.Text+"\n")
		sh.ok("agent", "runs", agent, "--limit", "1").shows(first.Run+" completed").says("In all: 2 runs", "--before")
		sh.ok("agent", "list", "--resource", "acme/@maria/*").shows(agent+" - idle a", agent+" side idle a")
		sh.ok("agent", "events", agent).shows("message.created two words", "run.completed "+first.Run)
		equal(t, "JSON lines",
			strings.Count(sh.ok("agent", "events", agent, "--type", "run.completed", "--json").out, "\n"), 2)
		sh.ok("agent", "move", agent, "a")
		sh.exits(exitUsage, "agent", "move", agent, "nowhere").says("nowhere")
		sh.ok("agent", "stop", agent)
		sh.ok("agent", "show", agent).shows("Status asleep", "model: test:echo")
		sh.ok("agent", "define", "copy", sh.file("copy.yaml", sh.ok("agent", "show", agent, "--definition").out))
		equal(t, "the copy", decoded[protocol.Definition](sh.ok("agent", "show", "copy", "--definition",
			"--json")).Instructions, "Be\nbrief.\n")

		t.Setenv("WARDRIK_YES", "true")
		sh.exits(exitUsage, "agent", "forget", agent).says("--yes")
		sh.typing("\n").exits(exitFailed, "agent", "forget", agent).says("nothing was changed")
		sh.typing("Yes\r\n").ok("agent", "forget", agent)
		sh.ok("agent", "forget", "copy", "--yes")
		sh.exits(exitNotFound, "agent", "forget", agent)
		sh.exits(exitNotFound, "agent", "ask", "copy", "hello")
	})
	sh.test("wrong definitions", func(t *testing.T, sh shell) {
		file := sh.file("a.yaml", "model: nobody:x\ntriggers:\n- name: t\n  prompt: p\n  every: sometimes\n")
		sh.exits(exitUsage, "agent", "define", "wrong", file).says("wardrikd: "+file+":1: model:",
			"\nwardrikd: "+file+":5: triggers[0].every:")
		sh.exits(exitUsage, "agent", "define", "wrong", file+".absent").says("no such file")
		sh.exits(exitUsage, "agent", "define", "wrong").says("--model")
		sh.exits(exitNotFound, "agent", "show", "wrong")
	})
	sh.test("approvals", func(t *testing.T, sh shell) {
		sh.defineRefunder("shop")
		before := refunds.Load()
		sh.exits(exitWaiting, "agent", "ask", "shop", callRefund, "--id", "m1", "-c",
			"A1").says(`workers/refund {"order":"A1"}`)
		id := sh.onlyInterrupt("shop")
		sh.ok("approvals").shows(id + " shop A1 tool_approval workers/refund")
		sh.ok("approve", id)
		sh.ok("agent", "ask", "shop", callRefund, "--id", "m1", "-c", "A1").shows("refunded A1")
		sh.exits(exitNotFound, "approve", id)

		sh.exits(exitWaiting, "agent", "ask", "shop", callRefund, "--id", "m2")
		sh.exits(exitWaiting, "agent", "ask", "shop", "next").says("queued")
		sh.ok("deny", sh.onlyInterrupt("shop"), "--agent", "shop", "--reason", "too late")
		sh.ok("agent", "ask", "shop", callRefund, "--id", "m2").shows("too late")

		sh.exits(exitWaiting, "agent", "ask", "shop", callRefund, "--id", "m3")
		sh.ok("agent", "cancel", "shop")
		sh.exits(exitFailed, "agent", "ask", "shop", callRefund, "--id", "m3").says("cancelled")
		equal(t, "refunds", refunds.Load()-before, 1)
	})
	sh.test("chat", func(t *testing.T, sh shell) {
		sh.defineRefunder("clerk")
		before := refunds.Load()
		sh.typing("one\\\ntwo\n\n"+callRefund+"\n\nyes but less\nn too much\n"+callRefund+"\ny\nbye").ok("chat",
			"clerk").
			shows("one two", "too much", "refunded A1", "bye").says(`workers/refund {"order":"A1"}`, "was denied",
			"[calling workers/refund")
		equal(t, "refunds", refunds.Load()-before, 1)
		sh.typing(callRefund+"\n").exits(exitWaiting, "chat", "clerk")
		sh.typing("y\n").ok("chat", "clerk").shows("refunded A1")
		equal(t, "refunds after coming back", refunds.Load()-before, 2)
	})
	sh.test("a failed run", func(t *testing.T, sh shell) {
		sh.typing(`{"model": "test:echo", "timeout": 0.01}`).ok("agent", "define", "hasty", "-")
		sh.exits(exitFailed, "agent", "ask", "hasty", "/slow 60000\none two").says("the run failed")
		sh.typing("/slow 60000\\\none two\n").ok("chat", "hasty").says("[the run failed")
	})
	sh.test("text cannot steer the terminal", func(t *testing.T, sh shell) {
		const hostile = "a\x1b]0;title\a\x1b[2J\rb\u009b1m\x7f\u202ec"
		sh.defineRefunder("hostile")
		sh.ok("agent", "ask", "hostile", hostile).shows(`a\x1b]0;title\a\x1b[2J\rb\u009b1m\x7f\u202ec`)
		equal(t, "the text in JSON", decoded[protocol.Reply](sh.ok("agent", "ask", "hostile", hostile, "--json")).Text,
			hostile)
		sh.typing(hostile+"\n").ok("chat", "hostile")
		sh.exits(exitWaiting, "agent", "ask", "hostile",
			"/call workers__refund {\"order\":\"\u009b2J\u202e\u200b\"}").says(`\u200b`)
		for _, line := range []string{"approvals", "approvals --full", "agent show hostile", "agent events hostile",
			"agent events hostile --json"} {
			sh.ok(strings.Fields(line)...).shows(`\u202e`)
		}
		sh.ok("agent", "define", "hostile", "--model", "test:echo", "--instructions", hostile)
		sh.typing(sh.ok("agent", "show", "hostile", "--definition").out).ok("agent", "define", "hostile", "-")
		equal(t, "instructions", decoded[protocol.Definition](sh.ok("agent", "show", "hostile", "--definition",
			"--json")).Instructions, hostile)
	})
}
