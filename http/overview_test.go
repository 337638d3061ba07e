package httpapi

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

func TestWhatADashboardReads(t *testing.T) {
	a := start(t, 3)
	c, ctx := a.client(a.token), t.Context()
	a.work(
		client.NewTool("refund", "Pays back.", func(context.Context, struct{}) (string, error) { return "done", nil }),
	)
	definition := protocol.Definition{Model: "test:echo", Tools: []string{"workers/*"}}
	for _, id := range []protocol.AgentID{"acme/Idle", "acme/parked", "acme/running", "other/asleep"} {
		must.Get(c.Define(ctx, id, definition))(t)
	}
	idle := protocol.Target{Agent: "acme/Idle"}
	definition.Policy = &protocol.Policy{Budget: &protocol.Budget{Tokens: new(int64(100))}}
	must.Get(c.Define(ctx, idle.Agent, definition))(t)
	first := must.Get(c.Reply(ctx, idle, say("one")))(t)
	must.Get(c.Reply(ctx, idle, say(strings.Repeat("two ", 100))))(t)
	for len(must.Get(c.Definition(ctx, idle.Agent))(t).Missing) > 0 {
		continue
	}
	must.Get(c.Reply(ctx, protocol.Target{Agent: "acme/parked"}, say("/call workers__refund {}")))(t)
	must.Get(c.Ask(ctx, protocol.Target{Agent: "acme/running"}, protocol.Ask{Content: "/slow 600000\na"}))(t)
	must.Get(c.Stop(ctx, protocol.Target{Agent: "other/asleep"}))(t)

	t.Run("caller", func(t *testing.T) {
		caller := must.Get(a.client(a.as(protocol.Approver, "acme/*").token).Caller(ctx))(t)
		equal(
			t,
			"caller",
			caller.Principal.ID+" "+string(caller.Roles[0])+" "+caller.Resources[0]+" "+caller.Token.Name,
			"deployment approver acme/* test",
		)
	})
	t.Run("workers", func(t *testing.T) {
		fleets := must.Get(c.Workers(ctx))(t)
		equal(t, "workers", len(fleets[0].Nodes), 1)
		equal(t, "tool", fleets[0].Tools[0].Name+" "+fleets[0].Tools[0].Description, "workers/refund Pays back.")
	})
	t.Run("usage and traffic", func(t *testing.T) {
		usage := must.Get(c.Usage(ctx, idle.Agent))(t)
		totals := must.Get(c.Runs(ctx, idle, protocol.PageBack{}))(t).Totals
		equal(t, "total", usage.Total.Tokens, totals.InputTokens+totals.OutputTokens)
		equal(t, "budget", *usage.Budgets[0].Spent, usage.Today)
		equal(t, "exhausted", usage.Budgets[0].Exhausted, true)
		var turns int64
		for _, point := range must.Get(c.Traffic(ctx))(t).Points {
			turns += point.Turns
		}
		equal(t, "turns", turns, 2)
	})
	t.Run("search and filters", func(t *testing.T) {
		listed := func(q protocol.AgentQuery) (ids string) {
			for _, summary := range must.Get(c.Agents(ctx, q))(t).Agents {
				ids += string(summary.ID) + " "
			}
			return ids
		}
		equal(t, "search", listed(protocol.AgentQuery{Search: "E/i"}), "acme/Idle ")
		equal(t, "both", listed(protocol.AgentQuery{Search: "other", Status: protocol.Parked}), "")
		equal(t, "unknown node", listed(protocol.AgentQuery{Node: "z"}), "")
		byStatus := map[protocol.Status]string{}
		for _, summary := range must.Get(c.Agents(ctx, protocol.AgentQuery{}))(t).Agents {
			id := string(summary.ID) + " "
			byStatus[summary.Status] += id
			if summary.Node != nil {
				equal(t, "by node", strings.Contains(listed(protocol.AgentQuery{Node: *summary.Node}), id), true)
			}
		}
		equal(t, "statuses", len(byStatus), 4)
		for status, ids := range byStatus {
			equal(t, "by status", listed(protocol.AgentQuery{Status: status}), ids)
		}
	})
	t.Run("newest first", func(t *testing.T) {
		forward := must.Get(c.Events(ctx, idle, protocol.EventQuery{}))(t).Events
		var back []protocol.Event
		for q := (protocol.EventQuery{NewestFirst: true, Limit: 2}); ; {
			page := must.Get(c.Events(ctx, idle, q))(t)
			back, q.After = append(back, page.Events...), page.Next
			if len(page.Events) == 0 {
				break
			}
		}
		slices.Reverse(back)
		equal(
			t,
			"the same events",
			slices.EqualFunc(forward, back, func(a, b protocol.Event) bool { return a.ID == b.ID }),
			true,
		)
		older := must.Get(c.Runs(ctx, idle, protocol.PageBack{}))(t).Runs[1]
		last := must.Get(c.Events(ctx, idle, protocol.EventQuery{NewestFirst: true, After: older.Cursor}))(t).Events[0]
		equal(t, "a run's last event", string(last.Type)+last.TraceID(), string(protocol.EventRunCompleted)+first.Run)
	})
}
