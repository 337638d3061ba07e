package api_test

import (
	"fmt"
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

func TestListsPageAndFilter(t *testing.T) {
	t.Parallel()
	c := runtimetest.Start(t, 1, runtimetest.Options{})
	ctx, root := c.Context(), c.Root(c.Nodes[0])
	c.Connect(tooltest.NewWorker(tooltest.Tool{Name: "refund"}), c.Nodes[0])
	for _, id := range []protocol.AgentID{"acme/b", "acme/a", "acme/a-1", "other/x"} {
		must.Get(root.Define(ctx, id, protocol.Definition{Model: "test:echo", Tools: []string{"workers/*"}}))(t)
		c.AwaitTools(id)
	}
	const twoCalls = "/call workers__refund {}\n/call workers__refund {}"
	for _, target := range []protocol.Target{
		{Agent: "acme/a", Conversation: "C2"}, {Agent: "acme/a", Conversation: "C1"}, {Agent: "other/x"},
	} {
		must.Get(root.Reply(ctx, target, runtimetest.Say(twoCalls)))(t)
	}
	must.Get(root.Read(ctx, protocol.Target{Agent: "acme/b", Conversation: "unused"}))(t)
	must.Get(root.Stop(ctx, protocol.Target{Agent: "acme/b"}))(t)

	agents := func(query protocol.AgentQuery) (listed string) {
		for query.Limit = 1; ; {
			page := must.Get(root.Agents(ctx, query))(t)
			for _, row := range page.Agents {
				listed += fmt.Sprintf("%s:%s ", row.ID, row.Conversation)
			}
			if page.Next == nil {
				return listed
			}
			query.After = *page.Next
		}
	}
	acme := protocol.Selection{Resources: []string{"acme/*"}}
	runtimetest.Equal(t, "all", agents(protocol.AgentQuery{}),
		"acme/a: acme/a:C1 acme/a:C2 acme/a-1: acme/b: other/x: ")
	runtimetest.Equal(t, "parked in acme", agents(protocol.AgentQuery{Selection: acme, Status: protocol.Parked}),
		"acme/a:C1 acme/a:C2 ")
	runtimetest.Equal(t, "by ID", agents(protocol.AgentQuery{
		Selection: protocol.Selection{Agents: []protocol.AgentID{"other/x", "none", "acme/b"}},
	}), "acme/b: other/x: ")
	runtimetest.Refused(t, runtimetest.ErrorOf(root.Agents(ctx,
		protocol.AgentQuery{Page: protocol.Page{After: "junk"}})), protocol.InvalidRequest, "after:")

	seen := map[string]bool{}
	for page := (protocol.Page{Limit: 3}); ; {
		list := must.Get(root.Interrupts(ctx, protocol.Selection{}, page))(t)
		for _, row := range list.Interrupts {
			runtimetest.Equal(t, "an interrupt that was listed before", seen[row.Interrupt.ID], false)
			seen[row.Interrupt.ID] = true
		}
		if list.Next == nil {
			break
		}
		page.After = *list.Next
	}
	runtimetest.Equal(t, "the interrupts", len(seen), 6)

	counts := func() [3]int {
		nodes := must.Get(root.Nodes(ctx))(t)
		return [3]int{nodes.Idle, nodes.Parked, nodes.Asleep}
	}
	runtimetest.Equal(t, "idle, parked and asleep", counts(), [3]int{2, 3, 1})
	runtimetest.Refused(t, runtimetest.ErrorOf(root.CancelAgents(ctx, protocol.Selection{})), protocol.InvalidRequest)
	runtimetest.Equal(t, "the cancelled", fmt.Sprint(must.Get(root.CancelAgents(ctx, acme))(t).Cancelled), "[acme/a]")
	forgotten := must.Get(root.ForgetAgents(ctx, protocol.Selection{Agents: []protocol.AgentID{"other/x", "none"}}))(t)
	runtimetest.Equal(t, "the forgotten", fmt.Sprint(forgotten.Forgotten, len(forgotten.Failed)), "[other/x] 1")
	runtimetest.Equal(t, "the interrupts left",
		len(must.Get(root.Interrupts(ctx, protocol.Selection{}, protocol.Page{}))(t).Interrupts), 0)
	runtimetest.Equal(t, "idle, parked and asleep", counts(), [3]int{4, 0, 1})
}

func TestRunsAndTimelinePageBack(t *testing.T) {
	t.Parallel()
	k := newTalk(t, runtimetest.Start(t, 1, runtimetest.Options{}), "")
	k.reply("m1", "one")
	k.reply("m2", "/call nothing {}")
	k.begin("m3")
	k.ask("m4", "four")

	shown := ""
	for page := (protocol.PageBack{Limit: 3}); ; {
		timeline, part := must.Get(k.root.Timeline(k.ctx, k.target, page))(t), ""
		for _, item := range timeline.Items {
			if item.Kind == "user" {
				part += item.ID + " "
			}
			for _, step := range item.Steps {
				part += step.Type + step.Status + " "
			}
		}
		shown = part + shown
		if timeline.Next == nil {
			break
		}
		page.Before = *timeline.Next
	}
	runtimetest.Equal(t, "the timeline", shown, "m1 text m2 toolerror text m3 text m4 ")

	newest := must.Get(k.root.Runs(k.ctx, k.target, protocol.PageBack{Limit: 2}))(t)
	oldest := must.Get(k.root.Runs(k.ctx, k.target, protocol.PageBack{Before: *newest.Next}))(t)
	runtimetest.Equal(t, "the newest",
		fmt.Sprintln(newest.Runs[0].Status, newest.Runs[1].ToolErrors, newest.Totals.Runs), "running 1 3\n")
	runtimetest.Equal(t, "the oldest", fmt.Sprint(len(oldest.Runs), oldest.Next), "1 <nil>")
}

func TestRetention(t *testing.T) {
	t.Parallel()
	c := runtimetest.Start(t, 3, runtimetest.Options{})
	k := newTalk(t, c, "")
	late := k.reply("m1", "one").Cursor
	current := k.read().Cursor
	retain := func(days float64) {
		must.Get(k.root.PutSettings(k.ctx, protocol.Settings{RetentionDays: &days}, ""))(t)
	}
	retain(1e-6)
	clustertest.Eventually(t, "the events are swept", func() bool { return k.log() == "" })
	retain(30)
	k.reply("m2", "two")

	query := protocol.EventQuery{After: late, Types: []protocol.EventType{protocol.EventRunCompleted}}
	runtimetest.Equal(t, "a late page", runtimetest.Names(must.Get(k.root.Events(k.ctx, k.target, query))(t).Events),
		"events.dropped run.completed")
	runtimetest.Equal(t, "a late page of all", runtimetest.Names(
		must.Get(k.root.AllEvents(k.ctx, protocol.Selection{}, query))(t).Events), "events.dropped run.completed")
	for event, err := range must.Get(k.root.Follow(k.ctx, k.target, query))(t) {
		runtimetest.Equal(t, "a late stream's first event", must.Get(event, err)(t).Type, protocol.EventEventsDropped)
		break
	}
	query.After = current
	runtimetest.Equal(t, "a page that missed nothing",
		runtimetest.Names(must.Get(k.root.Events(k.ctx, k.target, query))(t).Events), "run.completed")
	runtimetest.Equal(t, "the items", len(must.Get(k.root.Timeline(k.ctx, k.target, protocol.PageBack{}))(t).Items), 4)
	runtimetest.Equal(t, "a repeat whose events are gone", k.reply("m1", "one").Text, "one")

	k.begin("m3")
	runtimetest.Equal(t, "forget", k.root.Forget(k.ctx, k.target.Agent), nil)
	retain(1e-6)
	for _, n := range c.Nodes {
		clustertest.Eventually(t, "no row of the agent is left", func() bool {
			left := 0
			for _, prefix := range []string{"a", rows.Agents, rows.AllEvents, rows.Forgotten, rows.Nodes} {
				rows.NewReader(n.Store()).Scan(fsm.Prefix(prefix), func(string, fsm.Row) bool { left++; return true })
			}
			return left == 0
		})
	}
}
