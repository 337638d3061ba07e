package conversation_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

// sendFor commits a message with an output of its own.
func sendFor(s *runtimetest.Fixture, schema, content string) error {
	s.Sent++
	s.Last.Ask = protocol.Ask{
		ID: fmt.Sprint("m", s.Sent), Content: content, Output: &protocol.Output{Schema: json.RawMessage(schema)},
	}
	return runtimetest.ErrorOf(s.Ops().Ask(s.Ctx, s.Target, s.Last.Ask))
}

func TestOutputIsChecked(t *testing.T) {
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{})
	const total = `{"type": "object", "properties": {"total": {"type": "integer"}}, "required": ["total"]}`
	m.CaseInEveryFormat("a misfit goes back", func(s *runtimetest.Fixture) {
		s.Provide(modeltest.Script(modeltest.Reply{Text: `{"total": "12"}`}, modeltest.Reply{Text: `{"total": 12}`}))
		s.DefineAgent(`{"output": {"schema": ` + total + `}}`)
		s.Send("how much?")
		s.Equal("the output", string(s.Completes().Output), `{"total":12}`)
		s.Holds(string(s.Provider.Await(1).Body), "total")
		s.Holds(s.Provider.Await(2).Prompt(), "total: got string, want integer")
		s.Equal("run.completed's", string(s.Logged(protocol.EventRunCompleted)[0].Output), `{"total":12}`)
		s.Equal("a repeat's, from the history", string(s.Reply().Output), `{"total":12}`)
		must.Get(s.Ops().Clear(s.Ctx, s.Target))(s.T)
		s.Equal("a repeat's, from the log", string(s.Reply().Output), `{"total":12}`)
	})
	m.Case("twice at most", func(s *runtimetest.Fixture) {
		s.Provide(modeltest.Script(modeltest.Reply{Text: `{"total": "x", "total": 1}`}))
		s.DefineAgent(`{}`)
		s.OK(sendFor(s, total, "how much?"))
		s.Ends(protocol.RunFailed, "invalid_output", `repeat the key "total"`)
		s.Equal("model calls", len(s.Provider.Requests()), 3)
	})
	m.Case("a message's output holds for that message alone, even if it has to wait", func(s *runtimetest.Fixture) {
		s.DefineAgent(`{"output": {"schema": {"type": "string"}}}`)
		s.Send(runtimetest.Endless)
		s.OK(sendFor(s, `{"type": "array"}`, "[1, 2]"))
		s.OK(s.Ops().Cancel(s.Ctx, s.Target, false))
		s.Equal("its own", string(s.Completes().Output), "[1,2]")
		s.Last.Output = nil
		s.Refused(runtimetest.ErrorOf(s.Ops().Reply(s.Ctx, s.Target, s.Last)), protocol.Conflict, "other content")
		s.Send(`"<next>"`)
		s.Equal("the definition's", string(s.Completes().Output), `"<next>"`)
	})
	m.Case("a schema that cannot be used is refused", func(s *runtimetest.Fixture) {
		s.Refused(s.TryDefine(`{"output": {}}`), protocol.InvalidRequest, "output.schema: is required")
		s.DefineAgent(`{}`)
		for _, schema := range []string{`{"type": "text"}`, `[]`, `{`, `{"$ref": "other.json"}`} {
			s.Refused(sendFor(s, schema, "hello"), protocol.InvalidRequest, "output.schema: ")
		}
	})
}

// endingWith is a Chat Completions stream of some text, which ends for that reason.
func endingWith(text, reason string) modeltest.Reply {
	return modeltest.Reply{Raw: fmt.Sprintf(`data: {"choices": [{"delta": {"content": %q}, "finish_reason": %q}], `+
		`"usage": {"prompt_tokens": 10, "completion_tokens": 5}}`+"\n\ndata: [DONE]\n\n", text, reason)}
}

func TestAnAnswerSaysHowItEndedAndWhatItUsed(t *testing.T) {
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{})
	metered := func(s *runtimetest.Fixture, want int64) {
		s.T.Helper()
		run, today := lastRun(s), must.Get(s.Ops().Read(s.Ctx, s.Target))(s.T).SpentToday
		s.Equal("the run's tokens and cost, and the meter",
			[]int64{run.InputTokens + run.OutputTokens, run.CostMicroUSD, today.Tokens}, []int64{want, want, want})
	}
	m.Case("cut off", func(s *runtimetest.Fixture) {
		s.API = modeltest.OpenAI
		s.Provide(modeltest.Script(endingWith("The total owed is $1", "length")))
		s.DefineAgent(`{}`)
		s.Send("how much?")
		reply, items := s.Completes("$1"), must.Get(s.Ops().Timeline(s.Ctx, s.Target, protocol.PageBack{}))(s.T).Items
		for _, got := range []protocol.FinishReason{
			reply.FinishReason, s.Reply().FinishReason, lastRun(s).FinishReason, items[1].FinishReason,
			s.Logged(protocol.EventMessageCompleted)[0].FinishReason,
		} {
			s.Equal("the reason", got, protocol.FinishLength)
		}
	})
	for reason, kind := range map[string]string{"length": "empty_answer", "content_filter": "refused"} {
		m.Case("nothing but "+reason, func(s *runtimetest.Fixture) {
			s.API = modeltest.OpenAI
			s.Provide(modeltest.Script(endingWith("", reason)))
			s.DefineAgent(`{}`)
			s.Send("how much?")
			s.Ends(protocol.RunFailed, kind)
			metered(s, 15)
		})
	}
	m.Case("cancelled after the provider counted the prompt", func(s *runtimetest.Fixture) {
		usage := model.Usage{Input: 5000, Output: 9}
		s.Provide(modeltest.Script(modeltest.Reply{Text: "one two", Usage: usage, Fault: modeltest.Stall}))
		s.DefineAgent(`{}`)
		s.Follow(s.Nodes[0], s.Send("count").Cursor)(protocol.EventMessageDelta)
		s.OK(s.Ops().Cancel(s.Ctx, s.Target, false))
		s.Equal("the usage", s.Logged(protocol.EventMessageCompleted)[0].Usage,
			&protocol.Usage{InputTokens: 5000, OutputTokens: 1, Estimated: true})
		metered(s, 5001)
	})
	m.CaseInEveryFormat("timed out", func(s *runtimetest.Fixture) {
		s.Provide(modeltest.Script(modeltest.Reply{Text: "one two", Fault: modeltest.Stall}))
		s.DefineAgent(`{"timeout": 0.2}`)
		s.Send("count")
		s.Ends(protocol.RunFailed, "deadline_exceeded")
		usage := s.Logged(protocol.EventMessageCompleted)[0].Usage
		s.Equal("an estimate", usage.Estimated && usage.InputTokens > 0, true)
		metered(s, usage.InputTokens+usage.OutputTokens)
	})
	// A control character takes six bytes to store, which makes these cheap to send.
	long, usage := strings.Repeat("\x01", 970_000), model.Usage{Input: 10, Output: 5}
	m.Case("too large to store three times", func(s *runtimetest.Fixture) {
		s.Provide(modeltest.Script(modeltest.Reply{Text: long, Usage: usage}))
		s.DefineAgent(`{}`)
		s.Send("write")
		s.Equal("the text is whole", s.Completes().Text == long, true)
		metered(s, 15)
	})
	m.Case("too large to store at all", func(s *runtimetest.Fixture) {
		s.Provide(modeltest.Script(modeltest.Reply{Text: `"` + strings.Repeat("x", 5_800_000) + `"`, Usage: usage}))
		s.DefineAgent(`{"output": {"schema": {"type": "string"}}}`)
		s.Send("write")
		s.Ends(protocol.RunFailed, "too large to store")
		metered(s, 15)
	})
}

// The provider fails the test if a call comes back without the opaque data that it was sent with.
func TestReasoningSurvivesAMoveAndARestart(t *testing.T) {
	m := runtimetest.StartSuite(t, 3, runtimetest.Options{})
	var shops []*runtimetest.Fixture
	var asked []protocol.Interrupt
	for _, api := range []modeltest.API{modeltest.Responses, modeltest.Gemini} {
		s := m.Fixture(t, "")
		s.API = api
		s.Provide(runtimetest.CallsThenResults(modeltest.Call{Name: "workers__refund", Arguments: `{"order": "A1"}`}))
		s.Offer(runtimetest.ShopTools(nil)...)
		s.DefineAgent(`{}`)
		s.Send("refund it")
		shops, asked = append(shops, s), append(asked, s.Parks(protocol.ToolApproval)[0])
		s.MoveTo(s.Elsewhere(), true)
	}
	for _, n := range m.Nodes {
		m.Kill(n)
	}
	for _, n := range m.Nodes {
		m.Run(n)
	}
	m.WaitReady()
	for i, s := range shops {
		s.ConnectWorker(s.Nodes[0])
		s.Approve(asked[i])
		s.Completes("refund done")
		s.Equal("model calls", len(s.Provider.Requests()), 2)
	}
}
