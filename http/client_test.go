package httpapi

import (
	"context"
	"fmt"
	"iter"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/api"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

func say(content string) protocol.ReplyRequest {
	return protocol.ReplyRequest{Ask: protocol.Ask{Content: content}}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func errorType(_ any, err error) protocol.ErrorType { return protocol.TypeOf(err) }

func TestTheClientHasEveryOperationOfAScope(t *testing.T) {
	withoutClient := map[string]bool{"ServeWorker": true, "Metrics": true, "MayProfile": true,
		"EditDefinition": true,
		"FollowAnswer":   true, // ReplyEvents uses it to resume
		// These serve the protocols of package compat.
		"Addressable": true, "AnswerEvents": true, "Answering": true, "Seeding": true,
		"Has": true, "Principal": true, "Reaches": true}
	for want := range reflect.ValueOf(&api.Scope{}).Methods() {
		got := reflect.ValueOf(&client.Client{}).MethodByName(want.Name)
		if !withoutClient[want.Name] &&
			(!got.IsValid() || got.Type() != reflect.ValueOf(&api.Scope{}).MethodByName(want.Name).Type()) {
			t.Errorf("the client lacks %s %s", want.Name, want.Type)
		}
	}
}

func TestClientOnAgents(t *testing.T) {
	a := start(t, 1)
	c, ctx := a.client(a.token), t.Context()
	target := protocol.Target{Agent: "acme/messages", Conversation: "a b/c"}
	only := protocol.Selection{Agents: []protocol.AgentID{target.Agent}}
	must.Get(c.Define(ctx, target.Agent, protocol.Definition{
		Model: "test:echo", MaxIterations: new(protocol.Infinity),
	}))(t)
	equal(t, "definition", *must.Get(c.Definition(ctx, target.Agent))(t).Definition.MaxIterations, protocol.Infinity)
	equal(t, "resolved", must.Get(c.Resolved(ctx, target.Agent))(t).Agent, target.Agent)
	equal(t, "runtime", must.Get(c.Runtime(ctx, target.Agent))(t).Node, "a")

	completions := protocol.EventQuery{Types: []protocol.EventType{protocol.EventRunCompleted}}
	one, all := must.Get(c.Follow(ctx, target, completions))(t), must.Get(c.FollowAll(ctx, only, completions))(t)
	first := must.Get(c.Reply(ctx, target, say("<one>")))(t)
	equal(t, "reply", first.Text, "<one>")
	for _, stream := range []iter.Seq2[protocol.Event, error]{one, all} {
		for event, err := range stream {
			equal(t, "followed run", must.Get(event, err)(t).TraceID(), first.Run)
			break
		}
	}
	var last protocol.Event
	for event, err := range must.Get(c.ReplyEvents(ctx, target, say("two")))(t) {
		last = must.Get(event, err)(t)
	}
	equal(t, "last event", last.Type, protocol.EventRunCompleted)
	equal(t, "events", len(must.Get(c.Events(ctx, target, completions))(t).Events), 2)
	equal(t, "all events", len(must.Get(c.AllEvents(ctx, only, completions))(t).Events), 2)
	newest := must.Get(c.Runs(ctx, target, protocol.PageBack{Limit: 1}))(t)
	equal(t, "older run", must.Get(c.Runs(ctx, target, protocol.PageBack{Before: *newest.Next}))(t).Runs[0].ID,
		first.Run)
	equal(t, "timeline", len(must.Get(c.Timeline(ctx, target, protocol.PageBack{}))(t).Items), 4)
	must.Get(c.Clear(ctx, target))(t)
	equal(t, "cleared timeline", len(must.Get(c.Timeline(ctx, target, protocol.PageBack{}))(t).Items), 0)

	const endless = "/slow 60000\na b"
	hurried := say(endless)
	hurried.Timeout = new(protocol.Seconds(0.2))
	equal(t, "silent reply", errorType(c.Reply(ctx, target, hurried)), "timeout")
	must.Get(c.Ask(ctx, target, protocol.Ask{Content: endless}))(t)
	must.Get(c.Ask(ctx, target, protocol.Ask{Content: endless}))(t)
	equal(t, "cancelled", len(must.Get(c.CancelAgents(ctx, only))(t).Cancelled), 1)
	must.Get(0, c.Cancel(ctx, target, true))(t)
	equal(t, "status", must.Get(c.Read(ctx, target))(t).Status, protocol.Idle)

	equal(t, "stopped", must.Get(c.Stop(ctx, protocol.Target{Agent: target.Agent}))(t).Status, protocol.Asleep)
	equal(t, "spawned", must.Get(c.Spawn(ctx, target.Agent))(t).Status, protocol.Idle)
	equal(
		t,
		"asleep",
		len(must.Get(c.Agents(ctx, protocol.AgentQuery{Selection: only, Status: protocol.Asleep}))(t).Agents),
		1,
	)
	equal(t, "move", errorType(c.Move(ctx, target, protocol.Move{Node: "z"})), protocol.InvalidRequest)
	equal(
		t,
		"trigger",
		must.Get(c.SetTrigger(ctx, target.Agent, protocol.Trigger{Name: "t 1", Prompt: "Hi.", Every: "1d"}))(t).Name,
		"t 1",
	)
	equal(t, "next runs", len(must.Get(c.Definition(ctx, target.Agent))(t).NextRuns), 1)
	equal(t, "removed trigger", must.Get(c.RemoveTrigger(ctx, target.Agent, "t 1"))(t).Every, "1d")
	equal(t, "no trigger", errorType(c.RemoveTrigger(ctx, target.Agent, "t 1")), protocol.NotFound)
	equal(t, "sign-in", errorType(c.Authorization(ctx, target, "call_1")), protocol.NotFound)
	equal(t, "forgotten", len(must.Get(c.ForgetAgents(ctx, only))(t).Forgotten), 1)
	equal(t, "forget", protocol.TypeOf(c.Forget(ctx, target.Agent)), protocol.NotFound)
	equal(t, "follow", errorType(c.Follow(ctx, target, protocol.EventQuery{After: first.Cursor})), protocol.NotFound)
}

func TestClientOnTheDeployment(t *testing.T) {
	a := start(t, 1)
	c, ctx := a.client(a.token), t.Context()
	a.as(protocol.Reader, "acme/*")
	equal(t, "revoked", must.Get(c.RevokeToken(ctx, must.Get(c.Tokens(ctx))(t)[1].ID))(t).Name, "test")
	must.Get(0, c.PutSecret(ctx, "acme/@maria", "KEY", "value"))(t)
	equal(t, "secret", must.Get(c.Secrets(ctx, "acme/@maria"))(t)[0].Name, "KEY")
	must.Get(0, c.DeleteSecret(ctx, "acme/@maria", "KEY"))(t)
	equal(t, "secrets", len(must.Get(c.Secrets(ctx, "acme/@maria"))(t)), 0)

	settings, old, err := c.Settings(ctx)
	settings.Defaults.Model = "test:echo"
	fresh := must.Get(c.PutSettings(ctx, settings, must.Get(old, err)(t)))(t)
	equal(t, "stale settings", errorType(c.PutSettings(ctx, settings, old)), protocol.Conflict)
	settings, version, err := c.Settings(ctx)
	equal(t, "settings", settings.Defaults.Model+must.Get(version, err)(t), "test:echo"+fresh)

	must.Get(0, c.Drain(ctx, "a"))(t)
	equal(t, "node", must.Get(c.Nodes(ctx))(t).Nodes[0].Status, "draining")
	must.Get(0, c.Undrain(ctx, "a"))(t)
	equal(t, "remove", protocol.TypeOf(c.RemoveNode(ctx, "a")), protocol.Conflict)
	equal(
		t,
		"audit",
		must.Get(must.Get(c.Audit(ctx, protocol.EventQuery{Limit: 1}))(t).Events[0].Decode())(t).By.ID,
		protocol.Deployment,
	)
}

func TestAWorkerAndAPerson(t *testing.T) {
	a := start(t, 1)
	c, ctx := a.client(a.token), t.Context()
	var refunds atomic.Int32
	hanging := make(chan string)
	a.work(
		client.NewTool("refund", "Refunds.", func(ctx context.Context, in struct {
			Order string `json:"order"`
		}) (string, error) {
			refunds.Add(1)
			client.CallOf(ctx).SetCost(0.5)
			return fmt.Sprintf("refunded %s for %s", in.Order, client.CallOf(ctx).Target.Agent), nil
		}),
		client.NewTool("hang", "Hangs.", func(ctx context.Context, _ struct{}) (string, error) {
			hanging <- client.CallOf(ctx).IdempotencyKey
			<-ctx.Done()
			close(hanging)
			return "", ctx.Err()
		}, client.ReadOnly),
	)
	request := say(strings.Repeat(`/call workers__refund {"order":"A1"}`+"\n", 3))
	request.ID = "m1"
	parked := must.Get(c.Reply(ctx, triage, request))(t)
	equal(t, "status", parked.Status, protocol.RunWaiting)
	equal(t, "behind it", must.Get(c.Reply(ctx, triage, say("next")))(t).Status, protocol.RunQueued)
	equal(t, "interrupts", len(must.Get(c.Interrupts(ctx, protocol.Selection{}, protocol.Page{}))(t).Interrupts), 3)
	equal(t, "denial", must.Get(c.Deny(ctx, triage, parked.Interrupts[0].ID, "too late"))(t)[0].Decision,
		protocol.Rejected)
	must.Get(c.Decide(ctx, triage, []protocol.Decision{{ID: parked.Interrupts[1].ID, Decision: protocol.Reject}}))(t)
	must.Get(c.Approve(ctx, triage, parked.Interrupts[2].ID, ""))(t)
	response{t: t, text: must.Get(c.Reply(ctx, triage, request))(t).Text}.has("too late", "refunded A1 for acme/triage")
	equal(t, "refunds", refunds.Load(), 1)
	equal(t, "cost", must.Get(c.Runs(ctx, triage, protocol.PageBack{}))(t).Totals.CostMicroUSD, 500_000)

	must.Get(c.Ask(ctx, triage, protocol.Ask{Content: "/call workers__hang {}"}))(t)
	call := <-hanging
	equal(t, "call", must.Get(c.Calls(ctx, triage))(t)[0].ID, call)
	must.Get(c.Read(ctx, triage))(t)
	must.Get(0, c.Kill(ctx, triage, call))(t)
	<-hanging
	must.Get(c.Timeline(ctx, triage, protocol.PageBack{}))(t)
	must.Get(c.Events(ctx, triage, protocol.EventQuery{}))(t)
}

func TestTheClientRidesOutTheLossOfEachNode(t *testing.T) {
	a := start(t, 3)
	c, ctx := a.client(a.token), t.Context()
	a.work(
		client.NewTool(
			"look",
			"Looks.",
			func(context.Context, struct{}) (string, error) { return "seen", nil },
			client.ReadOnly,
		),
	)
	followed := must.Get(c.Follow(ctx, triage, protocol.EventQuery{}))(t)
	for i, member := range a.cluster.Nodes {
		must.Get(c.Move(ctx, triage, protocol.Move{Node: member.Name}))(t)
		var got string
		for text, err := range c.Stream(ctx, triage, say("/slow 100\none two three four five six")) {
			got += must.Get(text, err)(t)
			if member.Running {
				a.kill(i)
			}
		}
		if !strings.HasSuffix(got, "one two three four five six") || strings.Count(got, "one") != 1 {
			t.Errorf("losing %s, the text is %q", member.Name, got)
		}
		must.Get(0, c.Cancel(ctx, triage, false))(t)
		a.cluster.Run(member)
		a.attach(i)
		a.cluster.WaitReady()
	}
	clustertest.Eventually(
		t,
		"the worker is back",
		func() bool { return len(must.Get(c.Definition(ctx, triage.Agent))(t).Missing) == 0 },
	)
	response{t: t, text: must.Get(c.Reply(ctx, triage, say("/call workers__look {}")))(t).Text}.has("seen")
	completed := 0
	for event, err := range followed {
		if must.Get(event, err)(t).Type == protocol.EventRunCompleted {
			completed++
			if completed == 4 {
				break
			}
		}
	}
	equal(t, "runs", must.Get(c.Runs(ctx, triage, protocol.PageBack{}))(t).Totals.Runs, 4)
}
