package runtime_test

import (
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

func TestAnAgentAnswersThroughEveryNode(t *testing.T) {
	c := runtimetest.Start(t, 3, runtimetest.Options{})
	ctx, target := c.Context(), protocol.Target{Agent: "acme/triage"}
	must.Get(c.Root(c.Nodes[0]).Define(ctx, target.Agent, protocol.Definition{Model: "test:echo"}))(t)
	for _, n := range c.Nodes {
		if reply := must.Get(c.Root(n).Reply(ctx, target,
			runtimetest.Say("hello from "+n.Name)))(t); reply.Text != "hello from "+n.Name {
			t.Fatalf("reply through %s: %+v", n.Name, reply)
		}
	}
	want := "agent.started" +
		strings.Repeat(" message.created run.started message.started message.completed run.completed", 3)
	for _, n := range c.Nodes {
		if got := runtimetest.Names(c.Events(n, target)); got != want {
			t.Errorf("log on %s: %s", n.Name, got)
		}
	}
}

func TestAStreamOutlivesItsOwner(t *testing.T) {
	c := runtimetest.Start(t, 3, runtimetest.Options{})
	ctx, target := c.Context(), protocol.Target{Agent: "agt_1"}
	must.Get(c.Root(c.Nodes[0]).Define(ctx, target.Agent, protocol.Definition{Model: "test:echo"}))(t)
	owner := c.Owner(target)
	message := "/slow 50\n" + strings.Repeat("word ", 60)

	text, attempts := "", 0
	for event, err := range must.Get(c.Root(c.Running(owner)[0]).ReplyEvents(ctx, target,
		runtimetest.Say(message)))(t) {
		switch data := must.Get(must.Get(event, err)(t).Decode())(t); event.Type {
		case protocol.EventMessageStarted:
			text, attempts = "", attempts+1
		case protocol.EventMessageDelta:
			text += data.Delta
			if owner.Running {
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
	must.Get(root.Define(ctx, target.Agent, protocol.Definition{Model: "test:echo", Tools: []string{"workers/*"}}))(t)
	c.AwaitTools(target.Agent)

	request := runtimetest.Say(`/call workers__refund {"order": "A1"}`)
	request.ID = "m1"
	parked := must.Get(root.Reply(ctx, target, request))(t)
	if parked.Status != protocol.RunWaiting {
		t.Fatalf("reply: %+v", parked)
	}
	to := c.Running(c.Owner(target))[0]
	if moved := must.Get(root.Move(ctx, target,
		protocol.Move{Node: to.Name, Live: true}))(t); *moved.Node != to.Name || moved.Status != protocol.Parked {
		t.Fatalf("moved: %+v", moved)
	}
	must.Get(c.Root(c.Nodes[2]).Approve(ctx, target, parked.Interrupts[0].ID, ""))(t)
	if done := must.Get(root.Reply(ctx, target, request))(t); done.Run != parked.Run || done.Text != "refunded" ||
		len(worker.Calls()) != 1 {
		t.Errorf("after %d calls: %+v", len(worker.Calls()), done)
	}
}
