package channel_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/channel"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

func TestTrouble(t *testing.T) {
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{})

	m.Case("another org's approver decides nothing", func(s *runtimetest.Fixture) {
		w := join(s, false, func(c *protocol.Channel) {
			c.Members, c.Approvers = map[string]string{"URIVAL": "rival/@eve"}, []string{s.Org + "/*", "rival/*"}
		})
		w.defineShop("")
		w.click("URIVAL", w.awaitControl(w.begin(runtimetest.RefundOf("A1")), channel.Approve), channel.Approve, "")
		w.wasTold("URIVAL", "cannot use the agent")
		w.Ran("")
	})

	m.Case("a card hides no character", func(s *runtimetest.Fixture) {
		w := join(s, false, nil)
		w.defineShop("")
		thread := w.begin("/call workers__refund {\"order\":\"é\u202e1A\U000e0041\"}")
		w.Holds(w.awaitControl(thread, channel.Approve).Text(), `é\u202e1A\udb40\udc41`)
	})

	for _, code := range []string{"edit_window_closed", "block_mismatch"} {
		m.Case("an answer is posted anew after "+code, func(s *runtimetest.Fixture) {
			w := join(s, false, nil)
			w.define("")
			w.slack.Fail("chat.update", code)
			thread := w.begin(runtimetest.Endless)
			w.click(maria, w.awaitControl(thread, channel.Stop), channel.Stop, "")
			whole := w.transcript(room, thread)
			w.Holds(whole, "Stopped.")
			w.Equal("the endings", strings.Count(whole, "Stopped."), 1)
		})
	}

	m.Case("work that stays does not keep its place", func(s *runtimetest.Fixture) {
		s.DefineAgent("{}")
		var prefix string
		s.EditRows(func(tx *rows.Tx, c rows.Conversation) {
			prefix = c.Rating("run", "")
			for _, name := range []string{"a", "b", "c"} {
				tx.Put(prefix+name, nil)
			}
		})
		ctx, cancel := context.WithCancel(s.Ctx)
		defer cancel()
		order := ""
		channel.Drain(ctx, s.Runtime(s.Running()[0]).Channels, prefix, 1, func(key string) string { return key },
			func(_ context.Context, key string) error {
				order += key[len(prefix):]
				if len(order) == 4 {
					cancel()
				}
				return nil
			})
		s.Equal("the turns", order[:min(4, len(order))], "abca")
	})

	m.Case("the oldest of too many notices is dropped", func(s *runtimetest.Fixture) {
		w := join(s, false, nil)
		w.define(fmt.Sprintf(`, "notify": {"to": "%s:#support", "on": ["finished"]}`, w.Org))
		w.transcript(room, w.begin("bind"))
		w.slack.Fail("chat.postMessage", "service_unavailable")
		w.Target.Conversation = ""
		w.Send("nightly report")
		w.Completes()
		name, later := rows.Channel(w.Org), time.Now().AddDate(100, 0, 0)
		const batch = 1000
		for first := 0; first < channel.MaxNotices; first += batch {
			w.EditRows(func(tx *rows.Tx, c rows.Conversation) {
				for i := range batch {
					tx.Save(name.Notice(later, fmt.Sprint(first+i), room), rows.RoomNotice{Conversation: c})
				}
			})
		}
		// The rest are for no room, and leave the queue only once the real one has.
		w.Await("the queue moves", func() bool { return !w.stores(name.Notice(later, "0", room)) })
		w.Configure(func(d *protocol.Settings) { d.Channels = nil })
	})
}
