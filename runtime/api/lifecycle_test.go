package api_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

func TestLifecycle(t *testing.T) {
	t.Parallel()
	c := runtimetest.Start(t, 3, runtimetest.Options{})
	test := func(name string, test func(talk)) { onBothConversations(t, c, name, test) }

	test("messages wait their turn", func(k talk) {
		k.begin("m1")
		k.ask("m2", "two")
		k.ask("m3", "three")
		runtimetest.Equal(k, "pending", k.read().Pending, 2)
		runtimetest.Equal(k, "cancel", k.root.Cancel(k.ctx, k.target, false), nil)
		runtimetest.Equal(k, "the last answer", k.reply("m3", "three").Text, "three")
		runtimetest.Equal(k, "the runs", k.statuses(), "cancelled completed completed")
	})

	test("dropping the queue releases its senders", func(k talk) {
		k.begin("m1")
		k.ask("m2", "two")
		var waiting sync.WaitGroup
		waiting.Go(func() { runtimetest.Equal(k, "the reply", k.reply("m2", "two").Status, protocol.RunCancelled) })
		runtimetest.Equal(k, "cancel", k.root.Cancel(k.ctx, k.target, true), nil)
		waiting.Wait()
		runtimetest.Equal(k, "the runs", k.statuses(), "cancelled cancelled")
		runtimetest.Equal(k, "the next answer", k.reply("m3", "three").Text, "three")
	})

	test("cancelling nothing writes nothing", func(k talk) {
		before := k.log()
		runtimetest.Equal(k, "cancel", k.root.Cancel(k.ctx, k.target, true), nil)
		runtimetest.Equal(k, "the log", k.log(), before)
	})

	test("a repeated ID gives the first answer on every node", func(k talk) {
		var asking sync.WaitGroup
		accepted := make([]protocol.Accepted, len(c.Nodes))
		for i, n := range c.Nodes {
			asking.Go(func() {
				accepted[i] = must.Get(c.Root(n).Ask(k.ctx, k.target, protocol.Ask{ID: "m1", Content: "once"}))(k)
			})
		}
		asking.Wait()
		runtimetest.Equal(k, "the second answer", accepted[1], accepted[0])
		runtimetest.Equal(k, "the third answer", accepted[2], accepted[0])
		first := k.reply("m1", "once")
		must.Get(k.root.Clear(k.ctx, k.target))(k)
		must.Get(k.root.Stop(k.ctx, k.target))(k)
		again := k.reply("m1", "once")
		runtimetest.Equal(k, "the run", again.Run, first.Run)
		runtimetest.Equal(k, "the text after a clear", again.Text, "once")
		runtimetest.Equal(k, "the status after a repeat", k.read().Status, protocol.Asleep)
		runtimetest.Refused(k, runtimetest.ErrorOf(k.root.Ask(k.ctx, k.target,
			protocol.Ask{ID: "m1", Content: "other"})), protocol.Conflict, "m1")
		runtimetest.Equal(k, "the runs", k.statuses(), "completed")
	})

	test("a reply that times out cancels nothing", func(k talk) {
		request := runtimetest.Say(runtimetest.Endless)
		request.Timeout = new(protocol.Seconds(0.05))
		runtimetest.Equal(k, "the reply", must.Get(k.root.Reply(k.ctx, k.target, request))(k).Status,
			protocol.RunRunning)
		runtimetest.Equal(k, "the runs", k.statuses(), "running")
	})

	test("stop keeps the queue for the next waking", func(k talk) {
		k.begin("m1")
		k.ask("m2", "two")
		stopped := must.Get(k.root.Stop(k.ctx, k.target))(k)
		if stopped.Status != protocol.Asleep || stopped.Node != nil || stopped.Pending != 1 {
			k.Fatalf("stopped: %+v", stopped)
		}
		runtimetest.Refused(k, runtimetest.ErrorOf(k.root.Calls(k.ctx, k.target)), protocol.NotFound, "asleep")
		runtimetest.Refused(k, k.root.Kill(k.ctx, k.target, "call_1"), protocol.NotFound, "asleep")
		runtimetest.Equal(k, "the status after reads", k.read().Status, protocol.Asleep)
		k.reply("m3", "three")
		runtimetest.Equal(k, "the runs", k.statuses(), "cancelled completed completed")
	})

	test("an idle conversation sleeps and wakes with its history", func(k talk) {
		k.define(protocol.Definition{IdleTimeout: new(protocol.Limit(0.05))})
		k.reply("m1", "one")
		k.await(protocol.Asleep)
		k.reply("m2", "two")
		if log := k.log(); !strings.Contains(log, "run.completed agent.stopped agent.started message.created") {
			k.Errorf("log: %s", log)
		}
		runtimetest.Equal(k, "the items",
			len(must.Get(k.root.Timeline(k.ctx, k.target, protocol.PageBack{}))(k).Items), 4)
	})

	test("a queued message gets the new definition", func(k talk) {
		k.begin("m1")
		k.ask("m2", runtimetest.Endless)
		k.define(protocol.Definition{Timeout: new(protocol.Seconds(0.05))})
		runtimetest.Equal(k, "the runs", k.statuses(), "running")
		runtimetest.Equal(k, "cancel", k.root.Cancel(k.ctx, k.target, false), nil)
		if reply := k.reply("m2", runtimetest.Endless); reply.Error == nil || reply.Error.Type != "deadline_exceeded" {
			k.Errorf("reply: %+v", reply)
		}
		if log := k.log(); !strings.HasSuffix(log, "message.completed run.deadline_exceeded run.failed") {
			k.Errorf("log: %s", log)
		}
	})

	test("clear empties the timeline and keeps the runs", func(k talk) {
		k.begin("m1")
		runtimetest.Refused(k, runtimetest.ErrorOf(k.root.Clear(k.ctx, k.target)), protocol.Conflict)
		runtimetest.Equal(k, "cancel", k.root.Cancel(k.ctx, k.target, false), nil)
		must.Get(k.root.Clear(k.ctx, k.target))(k)
		k.reply("m2", "two")
		runtimetest.Equal(k, "the first item",
			must.Get(k.root.Timeline(k.ctx, k.target, protocol.PageBack{}))(k).Items[0].ID, "m2")
		runtimetest.Equal(k, "the runs", k.statuses(), "cancelled completed")
	})

	test("a move cancels the turn and brings the queue", func(k talk) {
		k.begin("m1")
		k.ask("m2", "two")
		from := c.Owner(k.target)
		runtimetest.Equal(k, "a move to its own node",
			must.Get(k.root.Move(k.ctx, k.target, protocol.Move{Node: from.Name}))(k).Status, protocol.Running)
		runtimetest.Refused(k, runtimetest.ErrorOf(k.root.Move(k.ctx, k.target, protocol.Move{Node: "nowhere"})),
			protocol.InvalidRequest, "nowhere")
		to := c.Running(from)[0]
		runtimetest.Equal(k, "the node",
			*must.Get(k.root.Move(k.ctx, k.target, protocol.Move{Node: to.Name}))(k).Node, to.Name)
		// Nothing but the move itself tells the new node of the queue.
		k.await(protocol.Idle)
		runtimetest.Equal(k, "the runs", k.statuses(), "cancelled completed")
	})

	test("forget ends the run and leaves nothing for the next life", func(k talk) {
		k.begin("m1")
		stream := must.Get(k.root.Follow(k.ctx, k.target, protocol.EventQuery{}))(k)
		runtimetest.Equal(k, "forget", k.root.Forget(k.ctx, k.target.Agent), nil)
		runtimetest.Equal(k, "the stream's end", runtimetest.ErrorOf(runtimetest.Drain(stream)), nil)
		for _, n := range c.Nodes {
			runtimetest.Refused(k, runtimetest.ErrorOf(c.Root(n).Read(k.ctx, k.target)), protocol.NotFound)
			runtimetest.Refused(k,
				runtimetest.ErrorOf(c.Root(n).Ask(k.ctx, k.target, protocol.Ask{Content: "hello"})), protocol.NotFound)
		}
		k.define(protocol.Definition{})
		runtimetest.Equal(k, "an ID from its last life", k.reply("m1", "new").Text, "new")
		runtimetest.Equal(k, "the runs", k.statuses(), "completed")
	})

	t.Run("an agent's conversations move and stop together", func(t *testing.T) {
		k := newTalk(t, c, "C1")
		main, later := k, k
		main.target.Conversation, later.target.Conversation = "", "C2"
		k.reply("m1", "one")
		to := c.Running(c.Owner(k.target))[0]
		must.Get(k.root.Move(k.ctx, main.target, protocol.Move{Node: to.Name}))(t)
		later.reply("m1", "one")
		for _, each := range []talk{main, k, later} {
			runtimetest.Equal(t, "the node", c.Owner(each.target), to)
		}
		runtimetest.Equal(t, "the goroutines", must.Get(k.root.Runtime(k.ctx, k.target.Agent))(t).Processes, 3)
		must.Get(k.root.Stop(k.ctx, main.target))(t)
		runtimetest.Refused(t, runtimetest.ErrorOf(k.root.Runtime(k.ctx, k.target.Agent)), protocol.NotFound, "asleep")
	})

	t.Run("agents are placed evenly", func(t *testing.T) {
		const agents = 150
		ctx, root := c.Context(), c.Root(c.Nodes[0])
		var defining sync.WaitGroup
		for i := range agents {
			defining.Go(func() {
				must.Get(root.Define(ctx, protocol.AgentID(fmt.Sprint("even/", i)),
					protocol.Definition{Model: "test:echo"}))(t)
			})
		}
		defining.Wait()
		for _, n := range c.Nodes {
			query := protocol.AgentQuery{Node: n.Name, Selection: protocol.Selection{Resources: []string{"even/*"}}}
			// The share is random around 50, and falls below 20 less than once in ten million.
			if there := len(must.Get(root.Agents(ctx, query))(t).Agents); there < 20 {
				t.Errorf("%s has %d of %d agents", n.Name, there, agents)
			}
		}
	})
}

func TestBadInputStoresNothing(t *testing.T) {
	t.Parallel()
	k := newTalk(t, runtimetest.Start(t, 1, runtimetest.Options{}), "")
	before := k.log()
	for field, ask := range map[string]protocol.Ask{
		"content: must have some text": {Content: " \n"},
		"content: is 1048577 bytes":    {Content: strings.Repeat("x", protocol.MaxMessageBytes+1)},
		"content: must be valid UTF-8": {Content: "\xff"},
		"not both":                     {Content: "a", Parts: []protocol.Part{{Type: protocol.TextPart, Content: "b"}}},
		"parts[0].type":                {Parts: []protocol.Part{{Type: "image", Content: "b"}}},
		"id: is 256 bytes":             {ID: strings.Repeat("i", 256), Content: "a"},
	} {
		runtimetest.Refused(t, runtimetest.ErrorOf(k.root.Ask(k.ctx, k.target, ask)), protocol.InvalidRequest, field)
	}
	bad := protocol.Definition{
		Model: "nobody:x", Timeout: new(protocol.Seconds(-1)), Policy: &protocol.Policy{Name: "absent"},
	}
	runtimetest.Refused(t, runtimetest.ErrorOf(k.root.Define(k.ctx, k.target.Agent, bad)), protocol.InvalidRequest,
		"model:", "timeout:", "policy:")
	runtimetest.Refused(t, runtimetest.ErrorOf(k.root.Define(k.ctx, "a//b", protocol.Definition{Model: "test:echo"})),
		protocol.InvalidRequest, "agent:")
	runtimetest.Refused(t, runtimetest.ErrorOf(k.root.Events(k.ctx, k.target,
		protocol.EventQuery{After: "bm90LWEtY3Vyc29y"})), protocol.InvalidRequest, "after:")
	runtimetest.Refused(t, runtimetest.ErrorOf(k.root.Events(k.ctx, k.target,
		protocol.EventQuery{Types: []protocol.EventType{"run.completed"}})), protocol.InvalidRequest, "types:")
	runtimetest.Refused(t, runtimetest.ErrorOf(k.root.Runs(k.ctx, k.target, protocol.PageBack{Limit: 501})),
		protocol.InvalidRequest, "limit:")
	runtimetest.Equal(t, "the log", k.log(), before)

	// JSON spells each of these bytes with six.
	largest := "x" + strings.Repeat("\x01", protocol.MaxMessageBytes-1)
	k.ask("largest", largest)
	k.await(protocol.Idle)
	plain := strings.Repeat("<", protocol.MaxMessageBytes)
	runtimetest.Equal(t, "the length of the largest answer", len(k.reply("plain", plain).Text), len(plain))
}

func TestAFullQueueRefusesMore(t *testing.T) {
	t.Parallel()
	k := newTalk(t, runtimetest.Start(t, 1, runtimetest.Options{}), "")
	k.begin("running")
	for i := range protocol.MaxPendingMessages {
		k.ask(fmt.Sprint(i), "waiting")
	}
	runtimetest.Refused(t, runtimetest.ErrorOf(k.root.Ask(k.ctx, k.target, protocol.Ask{Content: "one more"})),
		protocol.RateLimited, "1000")
	runtimetest.Equal(t, "a repeat", k.ask("7", "waiting").ID, "7")
	runtimetest.Equal(t, "cancel", k.root.Cancel(k.ctx, k.target, true), nil)
	runtimetest.Equal(t, "the runs", must.Get(k.root.Runs(k.ctx, k.target, protocol.PageBack{}))(t).Totals.Runs,
		protocol.MaxPendingMessages+1)
}

func TestFailoverResumesWorkThatNobodyAsksAbout(t *testing.T) {
	t.Parallel()
	c := runtimetest.Start(t, 3, runtimetest.Options{})
	k := newTalk(t, c, "")
	idle := k
	idle.target.Conversation = "idle"
	idle.reply("m1", "one")
	k.begin("m1")
	dead := c.Owner(k.target)
	c.Kill(dead)

	k.root = c.Root(c.Owner(k.target))
	idle.root = k.root
	if log := k.log(); !strings.HasSuffix(log, "message.started agent.moved message.completed message.started") {
		t.Errorf("log: %s", log)
	}
	runtimetest.Equal(t, "the idle conversation", idle.read().Status, protocol.Asleep)
	runtimetest.Refused(t, runtimetest.ErrorOf(k.root.Move(k.ctx, k.target, protocol.Move{Node: dead.Name})),
		protocol.Conflict, "dead")
	nodes := must.Get(k.root.Nodes(k.ctx))(t)
	runtimetest.Equal(t, "running and asleep", [2]int{nodes.Running, nodes.Asleep}, [2]int{1, 1})
}
