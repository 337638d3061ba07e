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
	withoutClient := map[string]bool{"ServeWorker": true, "Metrics": true, "MayProfile": true}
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
	must(c.Define(ctx, target.Agent, protocol.Definition{Model: "test:echo", MaxIterations: new(protocol.Infinity)}))
	equal(t, "definition", *must(c.Definition(ctx, target.Agent)).Definition.MaxIterations, protocol.Infinity)
	equal(t, "resolved", must(c.Resolved(ctx, target.Agent)).Agent, target.Agent)
	equal(t, "runtime", must(c.Runtime(ctx, target.Agent)).Node, "a")

	completions := protocol.EventQuery{Types: []protocol.EventType{protocol.EventRunCompleted}}
	one, all := must(c.Follow(ctx, target, completions)), must(c.FollowAll(ctx, only, completions))
	first := must(c.Reply(ctx, target, say("<one>")))
	equal(t, "reply", first.Text, "<one>")
	for _, stream := range []iter.Seq2[protocol.Event, error]{one, all} {
		for event, err := range stream {
			equal(t, "followed run", must(event, err).TraceID(), first.Run)
			break
		}
	}
	var last protocol.Event
	for event, err := range must(c.ReplyEvents(ctx, target, say("two"))) {
		last = must(event, err)
	}
	equal(t, "last event", last.Type, protocol.EventRunCompleted)
	equal(t, "events", len(must(c.Events(ctx, target, completions)).Events), 2)
	equal(t, "all events", len(must(c.AllEvents(ctx, only, completions)).Events), 2)
	newest := must(c.Runs(ctx, target, protocol.PageBack{Limit: 1}))
	equal(t, "older run", must(c.Runs(ctx, target, protocol.PageBack{Before: *newest.Next})).Runs[0].ID, first.Run)
	equal(t, "timeline", len(must(c.Timeline(ctx, target, protocol.PageBack{})).Items), 4)
	must(c.Clear(ctx, target))
	equal(t, "cleared timeline", len(must(c.Timeline(ctx, target, protocol.PageBack{})).Items), 0)

	const endless = "/slow 60000\na b"
	hurried := say(endless)
	hurried.Timeout = new(protocol.Seconds(0.2))
	equal(t, "silent reply", errorType(c.Reply(ctx, target, hurried)), "timeout")
	must(c.Ask(ctx, target, protocol.Ask{Content: endless}))
	must(c.Ask(ctx, target, protocol.Ask{Content: endless}))
	equal(t, "cancelled", len(must(c.CancelAgents(ctx, only)).Cancelled), 1)
	must(0, c.Cancel(ctx, target, true))
	equal(t, "status", must(c.Read(ctx, target)).Status, protocol.Idle)

	equal(t, "stopped", must(c.Stop(ctx, protocol.Target{Agent: target.Agent})).Status, protocol.Asleep)
	equal(t, "spawned", must(c.Spawn(ctx, target.Agent)).Status, protocol.Idle)
	equal(
		t,
		"asleep",
		len(must(c.Agents(ctx, protocol.AgentQuery{Selection: only, Status: protocol.Asleep})).Agents),
		1,
	)
	equal(t, "move", errorType(c.Move(ctx, target, protocol.Move{Node: "z"})), protocol.InvalidRequest)
	equal(
		t,
		"trigger",
		must(c.SetTrigger(ctx, target.Agent, protocol.Trigger{Name: "t 1", Prompt: "Hi.", Every: "1d"})).Name,
		"t 1",
	)
	equal(t, "next runs", len(must(c.Definition(ctx, target.Agent)).NextRuns), 1)
	equal(t, "removed trigger", must(c.RemoveTrigger(ctx, target.Agent, "t 1")).Every, "1d")
	equal(t, "no trigger", errorType(c.RemoveTrigger(ctx, target.Agent, "t 1")), protocol.NotFound)
	equal(t, "sign-in", errorType(c.Authorization(ctx, target, "call_1")), protocol.NotFound)
	equal(t, "forgotten", len(must(c.ForgetAgents(ctx, only)).Forgotten), 1)
	equal(t, "forget", protocol.TypeOf(c.Forget(ctx, target.Agent)), protocol.NotFound)
	equal(t, "follow", errorType(c.Follow(ctx, target, protocol.EventQuery{After: first.Cursor})), protocol.NotFound)
}

func TestClientOnTheDeployment(t *testing.T) {
	a := start(t, 1)
	c, ctx := a.client(a.token), t.Context()
	a.as(protocol.Reader, "acme/*")
	equal(t, "revoked", must(c.RevokeToken(ctx, must(c.Tokens(ctx))[1].ID)).Name, "test")
	must(0, c.PutSecret(ctx, "acme/@maria", "KEY", "value"))
	equal(t, "secret", must(c.Secrets(ctx, "acme/@maria"))[0].Name, "KEY")
	must(0, c.DeleteSecret(ctx, "acme/@maria", "KEY"))
	equal(t, "secrets", len(must(c.Secrets(ctx, "acme/@maria"))), 0)

	settings, old, err := c.Settings(ctx)
	settings.Defaults.Model = "test:echo"
	fresh := must(c.PutSettings(ctx, settings, must(old, err)))
	equal(t, "stale settings", errorType(c.PutSettings(ctx, settings, old)), protocol.Conflict)
	settings, version, err := c.Settings(ctx)
	equal(t, "settings", settings.Defaults.Model+must(version, err), "test:echo"+fresh)

	must(0, c.Drain(ctx, "a"))
	equal(t, "node", must(c.Nodes(ctx)).Nodes[0].Status, "draining")
	must(0, c.Undrain(ctx, "a"))
	equal(t, "remove", protocol.TypeOf(c.RemoveNode(ctx, "a")), protocol.Conflict)
	equal(
		t,
		"audit",
		must(must(c.Audit(ctx, protocol.EventQuery{Limit: 1})).Events[0].Decode()).By.ID,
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
	parked := must(c.Reply(ctx, triage, request))
	equal(t, "status", parked.Status, protocol.RunWaiting)
	equal(t, "behind it", must(c.Reply(ctx, triage, say("next"))).Status, protocol.RunQueued)
	equal(t, "interrupts", len(must(c.Interrupts(ctx, protocol.Selection{}, protocol.Page{})).Interrupts), 3)
	equal(t, "denial", must(c.Deny(ctx, triage, parked.Interrupts[0].ID, "too late"))[0].Decision, protocol.Rejected)
	must(c.Decide(ctx, triage, []protocol.Decision{{ID: parked.Interrupts[1].ID, Decision: protocol.Reject}}))
	must(c.Approve(ctx, triage, parked.Interrupts[2].ID, ""))
	response{t: t, text: must(c.Reply(ctx, triage, request)).Text}.has("too late", "refunded A1 for acme/triage")
	equal(t, "refunds", refunds.Load(), 1)
	equal(t, "cost", must(c.Runs(ctx, triage, protocol.PageBack{})).Totals.CostMicroUSD, 500_000)

	must(c.Ask(ctx, triage, protocol.Ask{Content: "/call workers__hang {}"}))
	call := <-hanging
	equal(t, "call", must(c.Calls(ctx, triage))[0].ID, call)
	must(c.Read(ctx, triage))
	must(0, c.Kill(ctx, triage, call))
	<-hanging
	must(c.Timeline(ctx, triage, protocol.PageBack{}))
	must(c.Events(ctx, triage, protocol.EventQuery{}))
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
	followed := must(c.Follow(ctx, triage, protocol.EventQuery{}))
	for i, member := range a.cluster.Nodes {
		must(c.Move(ctx, triage, protocol.Move{Node: member.Name}))
		var got string
		for text, err := range c.Stream(ctx, triage, say("/slow 100\none two three four five six")) {
			if got += must(text, err); member.Running {
				a.kill(i)
			}
		}
		if !strings.HasSuffix(got, "one two three four five six") || strings.Count(got, "one") != 1 {
			t.Errorf("losing %s, the text is %q", member.Name, got)
		}
		must(0, c.Cancel(ctx, triage, false))
		a.cluster.Run(member)
		a.attach(i)
		a.cluster.WaitReady()
	}
	clustertest.Eventually(
		t,
		"the worker is back",
		func() bool { return len(must(c.Definition(ctx, triage.Agent)).Missing) == 0 },
	)
	response{t: t, text: must(c.Reply(ctx, triage, say("/call workers__look {}"))).Text}.has("seen")
	completed := 0
	for event, err := range followed {
		if must(event, err).Type == protocol.EventRunCompleted {
			if completed++; completed == 4 {
				break
			}
		}
	}
	equal(t, "runs", must(c.Runs(ctx, triage, protocol.PageBack{})).Totals.Runs, 4)
}
