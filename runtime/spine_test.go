package runtime_test

import (
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

// must fails the test, by a panic, on an error that it is not about.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func say(content string) protocol.ReplyRequest {
	return protocol.ReplyRequest{Ask: protocol.Ask{Content: content}}
}

func TestAnAgentAnswersThroughEveryNode(t *testing.T) {
	c := runtimetest.Start(t, 3, runtimetest.Options{})
	ctx, target := c.Context(), protocol.Target{Agent: "acme/triage"}
	must(c.Root(c.Nodes[0]).Define(ctx, target.Agent, protocol.Definition{Model: "test:echo"}))
	for _, n := range c.Nodes {
		if reply := must(c.Root(n).Reply(ctx, target, say("hello from "+n.Name))); reply.Text != "hello from "+n.Name {
			t.Fatalf("reply through %s: %+v", n.Name, reply)
		}
	}
	want := "agent.started" + strings.Repeat(" message.created run.started message.started message.completed run.completed", 3)
	for _, n := range c.Nodes {
		if got := runtimetest.Names(c.Events(n, target)); got != want {
			t.Errorf("log on %s: %s", n.Name, got)
		}
	}
}

func TestAStreamOutlivesItsOwner(t *testing.T) {
	c := runtimetest.Start(t, 3, runtimetest.Options{})
	ctx, target := c.Context(), protocol.Target{Agent: "agt_1"}
	must(c.Root(c.Nodes[0]).Define(ctx, target.Agent, protocol.Definition{Model: "test:echo"}))
	owner := c.Owner(target)
	message := "/slow 50\n" + strings.Repeat("word ", 60)

	text, attempts := "", 0
	for event, err := range must(c.Root(c.Running(owner)[0]).ReplyEvents(ctx, target, say(message))) {
		switch data := must(must(event, err).Decode()); event.Type {
		case protocol.EventMessageStarted:
			text, attempts = "", attempts+1
		case protocol.EventMessageDelta:
			if text += data.Delta; owner.Running {
				c.Kill(owner)
			}
		}
	}
	if text != message || attempts < 2 {
		t.Errorf("after %d attempts the reader has %q", attempts, text)
	}
}

func TestAnApprovalFollowsALiveMove(t *testing.T) {
	c := runtimetest.Start(t, 3, runtimetest.Options{})
	ctx, target, root := c.Context(), protocol.Target{Agent: "acme/shop"}, c.Root(c.Nodes[0])
	worker := tooltest.NewWorker(tooltest.Tool{Name: "refund", Handle: tooltest.Answer("refunded")})
	c.Connect(worker, c.Nodes[1])
	must(root.Define(ctx, target.Agent, protocol.Definition{Model: "test:echo", Tools: []string{"workers/*"}}))
	c.AwaitTools(target.Agent)

	request := say(`/call workers__refund {"order": "A1"}`)
	request.ID = "m1"
	parked := must(root.Reply(ctx, target, request))
	if parked.Status != protocol.RunWaiting {
		t.Fatalf("reply: %+v", parked)
	}
	to := c.Running(c.Owner(target))[0]
	if moved := must(root.Move(ctx, target, protocol.Move{Node: to.Name, Live: true})); *moved.Node != to.Name || moved.Status != protocol.Parked {
		t.Fatalf("moved: %+v", moved)
	}
	must(c.Root(c.Nodes[2]).Approve(ctx, target, parked.Interrupts[0].ID, ""))
	if done := must(root.Reply(ctx, target, request)); done.Run != parked.Run || done.Text != "refunded" || len(worker.Calls()) != 1 {
		t.Errorf("after %d calls: %+v", len(worker.Calls()), done)
	}
}
