package runtime_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

func TestFailedModelCallsAreRetried(t *testing.T) {
	m := openMall(t, 1, runtimetest.Options{})
	m.runInBothFormats("no text is doubled", func(s *shop) {
		const answer = "one two three"
		s.provide(modeltest.Script(
			modeltest.Reply{Text: answer, Fault: modeltest.ErrorInStream}, modeltest.Reply{Status: 529},
			modeltest.Reply{Text: answer, Fault: modeltest.EndEarly}, modeltest.Reply{Text: answer, Fault: modeltest.HangUp},
			modeltest.Reply{Text: answer},
		))
		s.define(`{"retries": {"max_wait": 0.01}}`)
		_, streamed := s.follow(s.Nodes[0], s.send("count").Cursor)(protocol.EventRunCompleted)
		s.equal("the reader's text and the reply", []string{streamed, s.completes().Text}, []string{answer, answer})
		s.equal("retries", len(s.logged(protocol.EventMessageRetrying)), 4)
		s.send("again")
		s.completes()
		s.equal("the history", s.fake.Await(6).Messages, []modeltest.Message{
			{Role: "user", Text: "count"}, {Role: "assistant", Text: answer}, {Role: "user", Text: "again"},
		})
	})
	m.runInBothFormats("a silent provider does not hold up the queue", func(s *shop) {
		s.provide(func(request modeltest.Request) modeltest.Reply {
			faults := map[bool]modeltest.Fault{true: modeltest.Silence, false: modeltest.Stall}
			if strings.HasSuffix(request.Prompt(), "last") {
				return modeltest.Reply{Text: "at last"}
			}
			return modeltest.Reply{Text: "one two", Fault: faults[request.Prompt() == "before"]}
		})
		s.define(`{"model_options": {"stream_idle_timeout": 0.2}, "retries": {"attempts": 0, "on_exhausted": "fail"}}`)
		s.send("before")
		s.send("between")
		s.ends(protocol.RunFailed, "timeout")
		s.define(`{}`)
		s.send("last")
		s.completes("at last")
		s.equal("failed runs", len(s.logged(protocol.EventRunFailed)), 2)
	})
	m.runOnBoth("spent retries ask a person", func(s *shop) {
		s.provide(modeltest.Script(modeltest.Reply{Status: 503}))
		s.define(`{"retries": {"attempts": 1, "max_wait": 0}}`)
		s.send("hello")
		first := s.parks(protocol.ModelApproval)[0]
		s.approve(first)
		second := s.parks(protocol.ModelApproval)[0]
		s.equal("model calls, and a new ID", []any{len(s.fake.Requests()), first.ID != second.ID}, []any{4, true})
		s.deny(second, "")
		s.ends(protocol.RunFailed, "provider_error")
	})
}

func TestTheBytesCommittedGrowLinearlyOverALongTurn(t *testing.T) {
	m := openMall(t, 1, runtimetest.Options{})
	s := m.shop(t, "")
	var calls atomic.Int32
	s.provide(func(modeltest.Request) modeltest.Reply {
		if calls.Add(1) == 100 {
			return modeltest.Reply{Text: "done"}
		}
		return modeltest.Reply{Text: strings.Repeat("x", 500), Calls: []modeltest.Call{{Name: "workers__lookup"}}}
	})
	s.offer(shopTools(nil)...)
	s.define(`{"max_iterations": 100}`)
	s.send("go")
	s.completes("done")
	m.Stop(m.Nodes[0])

	var sizes []int
	for _, entry := range clustertest.ReadLog(t, m.Nodes[0].Config.Dir) {
		if bytes.Contains(entry, []byte(s.target.Agent)) {
			sizes = append(sizes, len(entry))
		}
	}
	sum := func(sizes []int) (total int) {
		for _, size := range sizes {
			total += size
		}
		return total
	}
	// Each model call takes two commits. Had they grown with the history, the last 80 would be about twice the 80 before.
	if n := len(sizes); n < 200 || sum(sizes[n-80:]) > sum(sizes[n-160:n-80])*11/10 {
		t.Errorf("the entries' sizes: %v", sizes)
	}
}

// summarizing answers a request for a summary with summary, and any other with respond.
func summarizing(summary modeltest.Reply, respond modeltest.Responder) modeltest.Responder {
	return func(request modeltest.Request) modeltest.Reply {
		if strings.Contains(request.Instructions, "summary") {
			return summary
		}
		return respond(request)
	}
}

// The provider refuses a prompt beyond its window, and fails the test on a call that is parted from its result.
func TestALongConversationNeverOutgrowsItsWindow(t *testing.T) {
	m := openMall(t, 1, runtimetest.Options{})
	gist, page := modeltest.Reply{Text: "the gist"}, tooltest.Tool{Name: "page", ReadOnly: true, Handle: tooltest.Answer(strings.Repeat("y", 400))}
	readsTwoPages := callsThenResults(modeltest.Call{Name: "workers__page"}, modeltest.Call{Name: "workers__page"})
	chat := func(s *shop, turns int) {
		for i := range turns {
			s.send(fmt.Sprint("read on from page ", i))
			s.completes()
		}
	}
	m.runInBothFormats("older turns become a summary", func(s *shop) {
		s.provide(summarizing(gist, readsTwoPages), modeltest.WithWindow(3000))
		s.offer(page)
		s.define(`{"compaction": {"window": 3000}}`)
		chat(s, 12)
		compactions := s.logged(protocol.EventConversationCompacted)
		for _, data := range compactions {
			if data.Error != nil || *data.TokensAfter >= *data.TokensBefore || *data.MessagesAfter >= *data.MessagesBefore {
				s.t.Errorf("a compaction did not help: %s", must.Get(json.Marshal(data))(s.t))
			}
		}
		s.equal("model calls", len(s.fake.Requests()), 2*12+len(compactions))

		must.Get(s.root().Stop(s.ctx, s.target))(s.t)
		chat(s, 1)
		requests := s.fake.Requests()
		s.holds(requests[len(requests)-1].Messages[0].Text, "the gist")
		s.equal("items on the timeline", len(must.Get(s.root().Timeline(s.ctx, s.target, protocol.PageBack{}))(s.t).Items), 2*13)
	})
	m.runInBothFormats("a window that only the provider knows", func(s *shop) {
		s.provide(summarizing(gist, readsTwoPages), modeltest.WithWindow(2000))
		s.offer(page)
		s.define(`{}`)
		chat(s, 10)
		s.holds(s.story(), "conversation.compacted")
	})
	m.runInBothFormats("one long turn", func(s *shop) {
		s.provide(summarizing(gist, modeltest.Script(modeltest.Reply{Calls: []modeltest.Call{{Name: "workers__page"}, {Name: "workers__page"}}})),
			modeltest.WithWindow(2000))
		s.offer(page)
		s.define(`{"compaction": {"window": 2000}, "max_iterations": 20}`)
		s.send("read it all")
		s.ends(protocol.RunFailed, "max_iterations")
	})
	m.run("when it cannot help, it says so and stops trying", func(s *shop) {
		s.provide(summarizing(modeltest.Reply{Status: 400}, modeltest.Script(modeltest.Reply{Text: "ok"})))
		s.define(`{"compaction": {"window": 1000}}`)
		s.send(strings.Repeat("z", 3000))
		s.completes()
		chat(s, 5)
		compactions := s.logged(protocol.EventConversationCompacted)
		if len(compactions) != 1 || compactions[0].Error == nil {
			s.t.Errorf("compactions: %s", must.Get(json.Marshal(compactions))(s.t))
		}
	})
	m.run("a message beyond the window fails, and the next is answered", func(s *shop) {
		s.provide(summarizing(gist, modeltest.Script(modeltest.Reply{Text: "ok"})), modeltest.WithWindow(1000))
		s.define(`{"compaction": {"window": 1000}}`)
		s.send(strings.Repeat("z", 8000))
		s.ends(protocol.RunFailed, "context_overflow")
		chat(s, 1)
	})
}

// A control character takes six bytes to store, which makes these cases cheap to send.
func TestWhatIsTooLargeToStoreFailsItsRunAlone(t *testing.T) {
	m := openMall(t, 1, runtimetest.Options{})
	m.run("an answer with a long message behind it still fits", func(s *shop) {
		s.define(`{}`)
		s.send(endless)
		for range 2 {
			s.send(strings.Repeat("\x01", 950_000))
		}
		s.ok(s.root().Cancel(s.ctx, s.target, false))
		s.equal("the last run", s.reply().Status, protocol.RunCompleted)
	})
	m.run("the tools together", func(s *shop) {
		tools := make([]tooltest.Tool, 22)
		for i := range tools {
			tools[i] = tooltest.Tool{Name: fmt.Sprint("tool", i), Description: strings.Repeat("\x01", 32<<10)}
		}
		s.offer(tools...)
		s.define(`{}`)
		s.send("hello")
		s.ends(protocol.RunFailed, "name fewer")
	})
}
