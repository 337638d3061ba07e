package api_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

func TestRecord(t *testing.T) {
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{})
	m.Case("requests are what the provider received", requestsAreWhatWasSent)
	m.Case("a fork at each cursor", forkAtEachCursor)
	m.Case("a copy is forked at each run", forkOfCopy)
	m.Case("an archive is imported whole or not at all", exportAndImport)
	m.Case("a replay calls no tool", replayCallsNoTool)
	m.Case("retention ends the record", retentionEndsTheRecord) // it changes Settings for all
}

func runsOf(s *runtimetest.Fixture, target protocol.Target) []protocol.Run {
	return must.Get(s.Ops().Runs(s.Ctx, target, protocol.PageBack{}))(s.T).Runs
}

func timelineOf(s *runtimetest.Fixture, target protocol.Target) string {
	timeline := must.Get(s.Ops().Timeline(s.Ctx, target, protocol.PageBack{}))(s.T)
	return string(must.Get(json.Marshal(timeline.Items))(s.T))
}

func countRows(s *runtimetest.Fixture, prefix string) (count int) {
	s.OK(s.Running()[0].Store().Scan(fsm.Prefix(prefix), func(string, fsm.Row) bool {
		count++
		return true
	}))
	return count
}

func requestsAreWhatWasSent(s *runtimetest.Fixture) {
	s.API = modeltest.Anthropic
	s.Provide(func(r modeltest.Request) modeltest.Reply {
		switch {
		case strings.Contains(r.Instructions, "older part"):
			return modeltest.Reply{Text: fmt.Sprint("summary of ", len(r.Prompt()))}
		case r.Prompt() == "outage" && r.Model != "spare":
			return modeltest.Reply{Status: 500}
		case r.Prompt() == "look" && len(r.Results()) == 0:
			return modeltest.Reply{Calls: []modeltest.Call{{Name: "workers__look"}}}
		case strings.Contains(r.Prompt(), "not accepted"):
			return modeltest.Reply{Text: `{}`}
		}
		return modeltest.Reply{Text: "fine"}
	})
	s.Offer(tooltest.Tool{Name: "look", ReadOnly: true})
	talk := func(definition string, messages ...string) {
		s.DefineAgent(definition)
		for _, message := range messages {
			s.Send(message)
			s.Completes()
		}
	}
	long := strings.Repeat("many words ", 120)
	talk(`{"instructions": "one", "policy": {"allow": ["*"]}, "compaction": {"window": 1000}}`,
		"look", long, long, long, long, long, long)
	must.Get(s.Ops().Stop(s.Ctx, s.Target))(s.T)
	talk(`{"instructions": "two", "tools": [], "output": {"schema": {"type": "object"}}}`, "typed")
	talk(fmt.Sprintf(`{"instructions": "three", "fallback": ["%s:spare"], "retries": {"attempts": 0}}`, s.Org), "outage")

	var rebuilt []protocol.Request
	runs, summaries := runsOf(s, s.Target), 0
	for i := range runs {
		for page := (protocol.Page{Limit: 1}); ; {
			got := must.Get(s.Ops().Requests(s.Ctx, s.Target, runs[len(runs)-1-i].ID, page))(s.T)
			rebuilt = append(rebuilt, got.Requests...)
			if got.Next == nil {
				break
			}
			page.After = *got.Next
		}
	}
	sent := s.Provider.Requests()
	s.Equal("calls", len(rebuilt), len(sent))
	for i, request := range rebuilt {
		var want, got []string
		for _, message := range sent[i].Messages {
			want = append(want, strings.Fields(message.Text)...)
		}
		for _, message := range request.Messages {
			text := message.Text()
			if message.Role == "tool" {
				s.OK(json.Unmarshal(message.Parts[0].Response, &text))
			}
			got = append(got, strings.Fields(text)...)
		}
		s.Equal("messages", got, want)
		s.Equal("model", request.Model, s.Org+":"+sent[i].Model)
		if request.Output == nil { // an adapter may add the schema to the instructions
			s.Equal("instructions", request.Instructions, sent[i].Instructions)
			s.Equal("tools", len(request.Tools), len(sent[i].Tools))
		}
		s.Holds(sent[i].Instructions, request.Instructions)
		if request.Purpose == "summary" {
			summaries++
		}
	}
	s.Equal("a summary was replaced", summaries > 1, true)
	s.Equal("the last model", sent[len(sent)-1].Model, "spare")
	s.Refused(runtimetest.ErrorOf(s.Ops().Requests(s.Ctx, s.Target, "none", protocol.Page{})), protocol.NotFound)
}

func forkAtEachCursor(s *runtimetest.Fixture) {
	s.Approve(s.ParkOnRefund(`{}`))
	s.Completes()
	s.Send(runtimetest.RefundOf("B2"))
	s.Parks(runtimetest.AsksFirst)
	s.Send("waiting behind")
	started, results := 0, 0
	for i, event := range s.Log() {
		switch event.Type {
		case protocol.EventRunStarted:
			started++
		case protocol.EventToolCallCompleted:
			results++
		}
		fork := protocol.Fork{At: event.Cursor, To: protocol.ForkTarget{Conversation: fmt.Sprint("at", i)}}
		made := must.Get(s.Ops().Fork(s.Ctx, s.Target, fork))(s.T)
		s.Equal("what waits", made.Pending+len(made.Interrupts), 0)
		beside := s.Beside(fork.To.Conversation)
		s.Equal("runs", len(runsOf(s, beside.Target)), started)
		s.Equal("results", strings.Count(timelineOf(s, beside.Target), `"status":"ok"`), results)
		beside.Send("go on")
		beside.Completes("go on")
		s.Refused(runtimetest.ErrorOf(s.Ops().Fork(s.Ctx, s.Target, fork)), protocol.Conflict)
	}
	other := protocol.Fork{To: protocol.ForkTarget{Agent: s.Target.Agent + "-copy"}}
	must.Get(s.Ops().Fork(s.Ctx, s.Target, other))(s.T)
	s.Holds(timelineOf(s, protocol.Target{Agent: other.To.Agent}), "It will not run here")
	s.Ran("refund")
	s.Equal("the original's approvals", len(s.Read(s.Target).Interrupts), 1)
}

func forkOfCopy(s *runtimetest.Fixture) {
	s.DefineAgent(`{}`)
	for _, text := range []string{"one", "two", "three"} {
		s.Send(text)
		s.Completes()
	}
	fork := func(from protocol.Target, at protocol.Cursor, to string) error {
		where := protocol.Fork{At: at, To: protocol.ForkTarget{Conversation: to}}
		return runtimetest.ErrorOf(s.Ops().Fork(s.Ctx, from, where))
	}
	s.OK(fork(s.Target, "", "copy"))
	copied := s.Beside("copy")
	copied.Send("four")
	copied.Completes()
	runs := runsOf(s, copied.Target)
	for i, run := range runs {
		s.Equal("copied", run.Copied, i > 0)
		name := fmt.Sprint("at", i)
		s.OK(fork(copied.Target, run.Cursor, name))
		made := s.Beside(name).Target
		s.Equal("runs", len(runsOf(s, made)), 4-i)
		s.Equal("the third turn", strings.Contains(timelineOf(s, made), "three"), i < 2)
		back := protocol.EventQuery{After: run.Cursor, NewestFirst: true}
		s.Equal("no events", len(must.Get(s.Ops().Events(s.Ctx, copied.Target, back))(s.T).Events) == 0, run.Copied)
	}
	s.Refused(fork(copied.Target, runsOf(s, s.Target)[2].Cursor, "no"), protocol.InvalidRequest, "is a copy")
	s.Refused(fork(s.Target, runs[3].Cursor, "no"), protocol.InvalidRequest, "another conversation")
}

func exportAndImport(s *runtimetest.Fixture) {
	s.DefineAgent(`{"compaction": false, "triggers": [{"name": "t", "every": "1d", "prompt": "hi"}]}`)
	binary := bytes.Repeat([]byte{0, 1, 2}, 100_000) // more than one command's worth
	must.Get(s.Ops().PutFile(s.Ctx, s.Target.Agent, "a/b.bin", binary, ""))(s.T)
	must.Get(s.Ops().PutFile(s.Ctx, s.Target.Agent, "note.txt", []byte("noted"), ""))(s.T)
	named := s.Beside("side")
	named.Last.Ask = protocol.Ask{ID: "m", Parts: []protocol.Part{protocol.Attach("x.txt", "text/plain", []byte("held"))}}
	named.Completes()
	var saved bytes.Buffer
	s.OK(s.Ops().Export(s.Ctx, s.Target.Agent, &saved))
	whole, id := saved.Bytes(), s.Target.Agent+"-imported"
	load := func(data []byte) error {
		return runtimetest.ErrorOf(s.Ops().Import(s.Ctx, id, "", bytes.NewReader(data)))
	}
	for why, data := range map[string][]byte{
		"cut short":     whole[:len(whole)-512],
		"is cut short":  whole[:len(whole)/2],
		"altered":       bytes.Replace(whole, []byte("noted"), []byte("Noted"), 1),
		"later release": bytes.Replace(whole, []byte(`"version":1`), []byte(`"version":2`), 1),
		"another kind":  []byte("hello"),
	} {
		s.Refused(load(data), protocol.InvalidRequest, why)
		s.Await("nothing is left", func() bool { return countRows(s, "a"+string(id)) == 0 })
	}
	s.OK(load(whole))
	s.Refused(load(whole), protocol.Conflict)

	imported := protocol.Target{Agent: id, Conversation: "side"}
	s.Equal("timeline", timelineOf(s, imported), timelineOf(s, named.Target))
	s.Equal("attachment", string(must.Get(s.Ops().Attachment(s.Ctx, imported, "m", 0))(s.T).Data), "held")
	s.Equal("file", bytes.Equal(must.Get(s.Ops().GetFile(s.Ctx, id, "a/b.bin"))(s.T).Data, binary), true)
	s.Equal("triggers", len(must.Get(s.Ops().Definition(s.Ctx, id))(s.T).Definition.Triggers), 0)
	r := rows.NewReader(s.Running()[0].Store())
	agent, _ := r.Agent(id)
	s.Equal("outside", r.Head(agent.Conversation("side")).Outside, true)
	s.Equal("conversations", r.Counts(agent.Counts()).Conversations, 2)
}

func replayCallsNoTool(f *runtimetest.Fixture) {
	s := fleet{f}
	s.API = modeltest.Anthropic
	s.Provide(runtimetest.Costing100(func(r modeltest.Request) modeltest.Reply {
		call := modeltest.Call{Name: "workers__refund", Arguments: fmt.Sprintf(`{"order": %q}`, r.Instructions)}
		return runtimetest.CallsThenResults(call)(r)
	}))
	s.Offer(tooltest.Tool{Name: "refund"})
	d := protocol.Definition{Instructions: "A1", Tools: []string{"workers/*"}}
	s.publish(d, false)
	member := s.member("a", protocol.Definition{Template: s.id()})
	s.AwaitTools(member.Target.Agent)
	member.Send("refund it")
	member.Approve(member.Parks(runtimetest.AsksFirst)[0])
	member.Completes()
	d.Instructions = "B2"
	draft := s.publish(d, true)

	runs := must.Get(s.Ops().TemplateRuns(s.Ctx, s.id(), 50))(s.T)
	s.Equal("runs", len(runs), 1)
	replay := func(version int) (protocol.Replay, error) {
		return s.Ops().Replay(s.Ctx, runs[0].Target(), runs[0].Run, protocol.ReplayOptions{Version: version})
	}
	same, other := must.Get(replay(0))(s.T), must.Get(replay(draft))(s.T)
	s.Equal("the same version differs", same.CallsDiffer || same.AnswerDiffers, false)
	s.Equal("the draft's calls, and its answer", []bool{other.CallsDiffer, other.AnswerDiffers}, []bool{true, false})
	s.Equal("cost", other.Replayed.CostMicroUSD, 200)
	s.Ran("refund")
	s.Equal("tokens counted", s.Read(member.Target).SpentToday.Tokens, 600)
	s.Refused(runtimetest.ErrorOf(replay(9)), protocol.InvalidRequest, "version")
	s.impose(protocol.Budget{Tokens: new(int64(500))}, false)
	s.Refused(runtimetest.ErrorOf(replay(0)), protocol.Conflict, "budget")
}

func retentionEndsTheRecord(s *runtimetest.Fixture) {
	s.DefineAgent(`{}`)
	s.Send("hello")
	s.Completes()
	early, run := s.Log()[0].Cursor, runsOf(s, s.Target)[0].ID
	must.Get(s.Ops().Stop(s.Ctx, s.Target))(s.T)
	var c rows.Conversation
	s.EditRows(func(tx *rows.Tx, id rows.Conversation) {
		c = id
		tx.Save(c.Agent.Conversation("dead").Copying(), rows.Copying{Until: time.Unix(1, 0)})
		tx.Put(c.Agent.Conversation("dead").Entry(0), []byte("{}"))
	})
	s.EditRows(func(tx *rows.Tx, _ rows.Conversation) { tx.SweepCopies(time.Now()) })
	s.Await("an abandoned copy has gone", func() bool { return countRows(s, c.Agent.Conversation("dead").Entry(0)) == 0 })

	s.Configure(func(document *protocol.Settings) { document.RetentionDays = new(1e-6) })
	s.Await("the record has gone", func() bool { return countRows(s, c.Inputs())+countRows(s, c.Agent.Prefix()+"p") == 0 })
	s.Refused(runtimetest.ErrorOf(s.Ops().Requests(s.Ctx, s.Target, run, protocol.Page{})), protocol.NotFound, "retention")
	fork := protocol.Fork{At: early, To: protocol.ForkTarget{Conversation: "late"}}
	s.Refused(runtimetest.ErrorOf(s.Ops().Fork(s.Ctx, s.Target, fork)), protocol.InvalidRequest, "retention")
	fork.At = ""
	must.Get(s.Ops().Fork(s.Ctx, s.Target, fork))(s.T)
}
