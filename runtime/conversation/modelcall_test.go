package conversation_test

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
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{})
	m.CaseInBothFormats("no text is doubled", func(s *runtimetest.Fixture) {
		const answer = "one two three"
		s.Provide(modeltest.Script(
			modeltest.Reply{Text: answer, Fault: modeltest.ErrorInStream}, modeltest.Reply{Status: 529},
			modeltest.Reply{
				Text: answer, Fault: modeltest.EndEarly,
			}, modeltest.Reply{Text: answer, Fault: modeltest.HangUp},
			modeltest.Reply{Text: answer},
		))
		s.DefineAgent(`{"retries": {"max_wait": 0.01}}`)
		_, streamed := s.Follow(s.Nodes[0], s.Send("count").Cursor)(protocol.EventRunCompleted)
		s.Equal("the reader's text and the reply", []string{streamed, s.Completes().Text}, []string{answer, answer})
		s.Equal("retries", len(s.Logged(protocol.EventMessageRetrying)), 4)
		s.Send("again")
		s.Completes()
		s.Equal("the history", s.Provider.Await(6).Messages, []modeltest.Message{
			{Role: "user", Text: "count"}, {Role: "assistant", Text: answer}, {Role: "user", Text: "again"},
		})
	})
	m.CaseInBothFormats("a silent provider does not hold up the queue", func(s *runtimetest.Fixture) {
		s.Provide(func(request modeltest.Request) modeltest.Reply {
			faults := map[bool]modeltest.Fault{true: modeltest.Silence, false: modeltest.Stall}
			if strings.HasSuffix(request.Prompt(), "last") {
				return modeltest.Reply{Text: "at last"}
			}
			return modeltest.Reply{Text: "one two", Fault: faults[request.Prompt() == "before"]}
		})
		s.DefineAgent(
			`{"model_options": {"stream_idle_timeout": 0.2}, "retries": {"attempts": 0, "on_exhausted": "fail"}}`)
		s.Send("before")
		s.Send("between")
		s.Ends(protocol.RunFailed, "timeout")
		s.DefineAgent(`{}`)
		s.Send("last")
		s.Completes("at last")
		s.Equal("failed runs", len(s.Logged(protocol.EventRunFailed)), 2)
	})
	m.CaseOnBoth("spent retries ask a person", func(s *runtimetest.Fixture) {
		s.Provide(modeltest.Script(modeltest.Reply{Status: 503}))
		s.DefineAgent(`{"retries": {"attempts": 1, "max_wait": 0}}`)
		s.Send("hello")
		first := s.Parks(protocol.ModelApproval)[0]
		s.Approve(first)
		second := s.Parks(protocol.ModelApproval)[0]
		s.Equal("model calls, and a new ID", []any{len(s.Provider.Requests()), first.ID != second.ID}, []any{4, true})
		s.Deny(second, "")
		s.Ends(protocol.RunFailed, "provider_error")
	})
}

func TestTheBytesCommittedGrowLinearlyOverALongTurn(t *testing.T) {
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{})
	s := m.Fixture(t, "")
	var calls atomic.Int32
	s.Provide(func(modeltest.Request) modeltest.Reply {
		if calls.Add(1) == 100 {
			return modeltest.Reply{Text: "done"}
		}
		return modeltest.Reply{Text: strings.Repeat("x", 500), Calls: []modeltest.Call{{Name: "workers__lookup"}}}
	})
	s.Offer(runtimetest.ShopTools(nil)...)
	s.DefineAgent(`{"max_iterations": 100}`)
	s.Send("go")
	s.Completes("done")
	m.Stop(m.Nodes[0])

	var sizes []int
	for _, entry := range clustertest.ReadLog(t, m.Nodes[0].Config.Dir) {
		if bytes.Contains(entry, []byte(s.Target.Agent)) {
			sizes = append(sizes, len(entry))
		}
	}
	sum := func(sizes []int) (total int) {
		for _, size := range sizes {
			total += size
		}
		return total
	}
	// Each model call takes two commits. Had they grown with the history, the last 80 would be about twice the 80
	// before.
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
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{})
	gist, page := modeltest.Reply{Text: "the gist"}, tooltest.Tool{
		Name: "page", ReadOnly: true, Handle: tooltest.Answer(strings.Repeat("y", 400)),
	}
	readsTwoPages := runtimetest.CallsThenResults(modeltest.Call{Name: "workers__page"},
		modeltest.Call{Name: "workers__page"})
	chat := func(s *runtimetest.Fixture, turns int) {
		for i := range turns {
			s.Send(fmt.Sprint("read on from page ", i))
			s.Completes()
		}
	}
	m.CaseInBothFormats("older turns become a summary", func(s *runtimetest.Fixture) {
		s.Provide(summarizing(gist, readsTwoPages), modeltest.WithWindow(3000))
		s.Offer(page)
		s.DefineAgent(`{"compaction": {"window": 3000}}`)
		chat(s, 12)
		compactions := s.Logged(protocol.EventConversationCompacted)
		for _, data := range compactions {
			if data.Error != nil || *data.TokensAfter >= *data.TokensBefore ||
				*data.MessagesAfter >= *data.MessagesBefore {
				s.T.Errorf("a compaction did not help: %s", must.Get(json.Marshal(data))(s.T))
			}
		}
		s.Equal("model calls", len(s.Provider.Requests()), 2*12+len(compactions))

		must.Get(s.Ops().Stop(s.Ctx, s.Target))(s.T)
		chat(s, 1)
		requests := s.Provider.Requests()
		s.Holds(requests[len(requests)-1].Messages[0].Text, "the gist")
		s.Equal("items on the timeline",
			len(must.Get(s.Ops().Timeline(s.Ctx, s.Target, protocol.PageBack{}))(s.T).Items), 2*13)
	})
	m.CaseInBothFormats("a window that only the provider knows", func(s *runtimetest.Fixture) {
		s.Provide(summarizing(gist, readsTwoPages), modeltest.WithWindow(2000))
		s.Offer(page)
		s.DefineAgent(`{}`)
		chat(s, 10)
		s.Holds(s.EventNames(), "conversation.compacted")
	})
	m.CaseInBothFormats("one long turn", func(s *runtimetest.Fixture) {
		s.Provide(summarizing(gist, modeltest.Script(modeltest.Reply{
			Calls: []modeltest.Call{{Name: "workers__page"}, {Name: "workers__page"}},
		})),
			modeltest.WithWindow(2000))
		s.Offer(page)
		s.DefineAgent(`{"compaction": {"window": 2000}, "max_iterations": 20}`)
		s.Send("read it all")
		s.Ends(protocol.RunFailed, "max_iterations")
	})
	m.Case("when it cannot help, it says so and stops trying", func(s *runtimetest.Fixture) {
		s.Provide(summarizing(modeltest.Reply{Status: 400}, modeltest.Script(modeltest.Reply{Text: "ok"})))
		s.DefineAgent(`{"compaction": {"window": 1000}}`)
		s.Send(strings.Repeat("z", 3000))
		s.Completes()
		chat(s, 5)
		compactions := s.Logged(protocol.EventConversationCompacted)
		if len(compactions) != 1 || compactions[0].Error == nil {
			s.T.Errorf("compactions: %s", must.Get(json.Marshal(compactions))(s.T))
		}
	})
	m.Case("a message beyond the window fails, and the next is answered", func(s *runtimetest.Fixture) {
		s.Provide(summarizing(gist, modeltest.Script(modeltest.Reply{Text: "ok"})), modeltest.WithWindow(1000))
		s.DefineAgent(`{"compaction": {"window": 1000}}`)
		s.Send(strings.Repeat("z", 8000))
		s.Ends(protocol.RunFailed, "context_overflow")
		chat(s, 1)
	})
}

// A control character takes six bytes to store, which makes these cases cheap to send.
func TestWhatIsTooLargeToStoreFailsItsRunAlone(t *testing.T) {
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{})
	m.Case("an answer with a long message behind it still fits", func(s *runtimetest.Fixture) {
		s.DefineAgent(`{}`)
		s.Send(runtimetest.Endless)
		for range 2 {
			s.Send(strings.Repeat("\x01", 950_000))
		}
		s.OK(s.Ops().Cancel(s.Ctx, s.Target, false))
		s.Equal("the last run", s.Reply().Status, protocol.RunCompleted)
	})
	m.Case("the tools together", func(s *runtimetest.Fixture) {
		tools := make([]tooltest.Tool, 22)
		for i := range tools {
			tools[i] = tooltest.Tool{Name: fmt.Sprint("tool", i), Description: strings.Repeat("\x01", 32<<10)}
		}
		s.Offer(tools...)
		s.DefineAgent(`{}`)
		s.Send("hello")
		s.Ends(protocol.RunFailed, "name fewer")
	})
}
