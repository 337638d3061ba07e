package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

const sentence = "/slow 20\nDie Größe of 日本語 text 🙂 must not split any of its characters at all"

func TestStreams(t *testing.T) {
	t.Parallel()
	c := runtimetest.Start(t, 3, runtimetest.Options{})
	test := func(name string, test func(talk)) { onBothConversations(t, c, name, test) }

	test("the cursor of an ask shows the whole run on any node", func(k talk) {
		after := k.ask("m1", sentence).Cursor
		for _, n := range c.Nodes {
			var stored []protocol.Event
			text := ""
			for event, err := range must.Get(c.Root(n).Follow(k.ctx, k.target, protocol.EventQuery{After: after}))(k) {
				text += must.Get(must.Get(event, err)(k).Decode())(k).Delta
				if event.Sequence != "" {
					stored = append(stored, event)
				}
				if event.Type == protocol.EventRunCompleted {
					break
				}
			}
			runtimetest.Equal(k, "the events", runtimetest.Names(stored),
				"message.created run.started message.started message.completed run.completed")
			runtimetest.Equal(k, "the text", text, sentence)
			runtimetest.Equal(k, "the trace", stored[2].TraceID(), must.Get(stored[1].Decode())(k).Run.ID)
		}
	})

	test("reconnecting after every frame changes nothing", func(k talk) {
		query, text, sequences := protocol.EventQuery{After: k.ask("m1", sentence).Cursor}, "", []string{}
		for frame, done := 0, false; !done; frame++ {
			for event, err := range must.Get(c.Root(c.Nodes[frame%3]).Follow(k.ctx, k.target, query))(k) {
				text += must.Get(must.Get(event, err)(k).Decode())(k).Delta
				if event.Sequence != "" {
					sequences = append(sequences, event.Sequence)
				}
				query.After, done = event.Cursor, event.Type == protocol.EventRunCompleted
				break
			}
		}
		runtimetest.Equal(k, "the text", text, sentence)
		runtimetest.Equal(k, "the stored events", fmt.Sprint(sequences),
			"[000000000002 000000000003 000000000004 000000000005 000000000006]")
	})

	test("a reader who joins mid-answer gets what it missed", func(k talk) {
		begun := k.begin("m1")
		query := protocol.EventQuery{Types: []protocol.EventType{protocol.EventMessageDelta}}
		for event, err := range must.Get(c.Root(c.Running(c.Owner(k.target))[0]).Follow(k.ctx, k.target, query))(k) {
			runtimetest.Equal(k, "the first delta", must.Get(must.Get(event, err)(k).Decode())(k).Delta, begun)
			break
		}
	})

	test("text streamed before a cancel stays in the timeline", func(k talk) {
		begun := k.begin("m1")
		step := func() protocol.Step {
			return must.Get(k.root.Timeline(k.ctx, k.target, protocol.PageBack{}))(k).Items[1].Steps[0]
		}
		live := step()
		runtimetest.Equal(k, "cancel", k.root.Cancel(k.ctx, k.target, false), nil)
		kept := step()
		runtimetest.Equal(k, "the live step", fmt.Sprint(*live.Text, *live.Live), fmt.Sprint(begun, true))
		runtimetest.Equal(k, "the kept step", fmt.Sprint(*kept.Text, *kept.Live), fmt.Sprint(begun, false))
	})

	test("a stop keeps all the text that a reader was shown", func(k talk) {
		query := protocol.EventQuery{After: k.ask("m1", "/slow 1\n"+strings.Repeat("word ", 5000)).Cursor}
		stopped, shown := make(chan error, 1), ""
		for event, err := range must.Get(c.Root(c.Nodes[1]).Follow(k.ctx, k.target, query))(k) {
			data := must.Get(must.Get(event, err)(k).Decode())(k)
			if shown == "" && data.Delta != "" {
				go func() { stopped <- runtimetest.ErrorOf(k.root.Stop(k.ctx, k.target)) }()
			}
			shown += data.Delta
			if event.Type == protocol.EventMessageCompleted {
				runtimetest.Equal(k, "the kept text", data.Message.Text(), shown)
				break
			}
		}
		runtimetest.Equal(k, "stop", <-stopped, nil)
	})

	test("a reply's stream has its own run and then ends", func(k talk) {
		k.begin("m1")
		stream := must.Get(k.root.ReplyEvents(k.ctx, k.target, runtimetest.Say("two")))(k)
		runtimetest.Equal(k, "cancel", k.root.Cancel(k.ctx, k.target, false), nil)
		events := must.Get(runtimetest.Drain(stream))(k)
		for _, event := range events {
			runtimetest.Equal(k, "the trace of "+string(event.Type), event.TraceID(), events[0].TraceID())
		}
		runtimetest.Equal(k, "the last event", events[len(events)-1].Type, protocol.EventRunCompleted)
	})

	test("a reader who stalls slows nothing and loses nothing", func(k talk) {
		const turns = 60
		query := protocol.EventQuery{
			After: k.ask("m0", "zero").Cursor, Types: []protocol.EventType{protocol.EventRunCompleted},
		}
		count := 0
		for event, err := range must.Get(k.root.Follow(k.ctx, k.target, query))(k) {
			must.Get(event, err)(k)
			for i := 1; count == 0 && i < turns; i++ {
				k.reply(fmt.Sprint("m", i), "more")
			}
			count++
			if count == turns {
				break
			}
		}
		runtimetest.Equal(k, "the completed runs in the log", strings.Count(k.log(), "run.completed"), count)
	})

	t.Run("many agents' events come in commit order", func(t *testing.T) {
		one, other := newTalk(t, c, ""), newTalk(t, c, "C1")
		selection := protocol.Selection{Agents: []protocol.AgentID{one.target.Agent}}
		query := protocol.EventQuery{
			After: must.Get(one.root.Head(one.ctx))(t), Limit: 1,
			Types: []protocol.EventType{protocol.EventMessageCreated},
		}
		stream := must.Get(c.Root(c.Nodes[1]).FollowAll(one.ctx, selection, protocol.EventQuery{Types: query.Types}))(t)
		one.reply("a", "text")
		other.reply("b", "text")
		one.reply("c", "text")

		paged, streamed := "", ""
		for {
			page := must.Get(c.Root(c.Nodes[2]).AllEvents(one.ctx, selection, query))(t)
			query.After = page.Next
			if len(page.Events) == 0 {
				break
			}
			paged += must.Get(page.Events[0].Decode())(t).Message.ID
		}
		for event, err := range stream {
			streamed += must.Get(must.Get(event, err)(t).Decode())(t).Message.ID
			if len(streamed) == 3 {
				break
			}
		}
		runtimetest.Equal(t, "the pages", paged, "abc")
		runtimetest.Equal(t, "the stream", streamed, "abc")
	})
}
