package runtime_test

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

// runInEveryFormat is a subtest for each API that an endpoint may speak.
func (m *mall) runInEveryFormat(name string, test func(*shop)) {
	for _, api := range []modeltest.API{modeltest.Anthropic, modeltest.OpenAI, modeltest.Responses, modeltest.Gemini} {
		m.run(name+"/"+string(api), func(s *shop) {
			s.api = api
			test(s)
		})
	}
}

// sendFor commits a message with an output of its own.
func (s *shop) sendFor(schema, content string) error {
	s.sent++
	s.last.Ask = protocol.Ask{
		ID: fmt.Sprint("m", s.sent), Content: content, Output: &protocol.Output{Schema: json.RawMessage(schema)},
	}
	return errorOf(s.root().Ask(s.ctx, s.target, s.last.Ask))
}

func TestOutputIsChecked(t *testing.T) {
	m := openMall(t, 1, runtimetest.Options{})
	const total = `{"type": "object", "properties": {"total": {"type": "integer"}}, "required": ["total"]}`
	m.runInEveryFormat("a misfit goes back", func(s *shop) {
		s.provide(modeltest.Script(modeltest.Reply{Text: `{"total": "12"}`}, modeltest.Reply{Text: `{"total": 12}`}))
		s.define(`{"output": {"schema": ` + total + `}}`)
		s.send("how much?")
		s.equal("the output", string(s.completes().Output), `{"total":12}`)
		s.holds(string(s.fake.Await(1).Body), "total")
		s.holds(s.fake.Await(2).Prompt(), "total: got string, want integer")
		s.equal("run.completed's", string(s.logged(protocol.EventRunCompleted)[0].Output), `{"total":12}`)
		s.equal("a repeat's, from the history", string(s.reply().Output), `{"total":12}`)
		must.Get(s.root().Clear(s.ctx, s.target))(s.t)
		s.equal("a repeat's, from the log", string(s.reply().Output), `{"total":12}`)
	})
	m.run("twice at most", func(s *shop) {
		s.provide(modeltest.Script(modeltest.Reply{Text: `{"total": "x", "total": 1}`}))
		s.define(`{}`)
		s.ok(s.sendFor(total, "how much?"))
		s.ends(protocol.RunFailed, "invalid_output", `repeat the key "total"`)
		s.equal("model calls", len(s.fake.Requests()), 3)
	})
	m.run("a message's output holds for that message alone, even if it has to wait", func(s *shop) {
		s.define(`{"output": {"schema": {"type": "string"}}}`)
		s.send(endless)
		s.ok(s.sendFor(`{"type": "array"}`, "[1, 2]"))
		s.ok(s.root().Cancel(s.ctx, s.target, false))
		s.equal("its own", string(s.completes().Output), "[1,2]")
		s.last.Output = nil
		s.refused(errorOf(s.root().Reply(s.ctx, s.target, s.last)), protocol.Conflict, "other content")
		s.send(`"<next>"`)
		s.equal("the definition's", string(s.completes().Output), `"<next>"`)
	})
	m.run("a schema that cannot be used is refused", func(s *shop) {
		s.refused(s.tryDefine(`{"output": {}}`), protocol.InvalidRequest, "output.schema: is required")
		s.define(`{}`)
		for _, schema := range []string{`{"type": "text"}`, `[]`, `{`, `{"$ref": "other.json"}`} {
			s.refused(s.sendFor(schema, "hello"), protocol.InvalidRequest, "output.schema: ")
		}
	})
}

// endingWith is a Chat Completions stream of some text, which ends for that reason.
func endingWith(text, reason string) modeltest.Reply {
	return modeltest.Reply{Raw: fmt.Sprintf(`data: {"choices": [{"delta": {"content": %q}, "finish_reason": %q}], `+
		`"usage": {"prompt_tokens": 10, "completion_tokens": 5}}`+"\n\ndata: [DONE]\n\n", text, reason)}
}

func TestAnAnswerSaysHowItEndedAndWhatItUsed(t *testing.T) {
	m := openMall(t, 1, runtimetest.Options{})
	metered := func(s *shop, want int64) {
		s.t.Helper()
		run, today := s.lastRun(), must.Get(s.root().Read(s.ctx, s.target))(s.t).SpentToday
		s.equal("the run's tokens and cost, and the meter",
			[]int64{run.InputTokens + run.OutputTokens, run.CostMicroUSD, today.Tokens}, []int64{want, want, want})
	}
	m.run("cut off", func(s *shop) {
		s.api = modeltest.OpenAI
		s.provide(modeltest.Script(endingWith("The total owed is $1", "length")))
		s.define(`{}`)
		s.send("how much?")
		reply, items := s.completes("$1"), must.Get(s.root().Timeline(s.ctx, s.target, protocol.PageBack{}))(s.t).Items
		for _, got := range []protocol.FinishReason{
			reply.FinishReason, s.reply().FinishReason, s.lastRun().FinishReason, items[1].FinishReason,
			s.logged(protocol.EventMessageCompleted)[0].FinishReason,
		} {
			s.equal("the reason", got, protocol.FinishLength)
		}
	})
	for reason, kind := range map[string]string{"length": "empty_answer", "content_filter": "refused"} {
		m.run("nothing but "+reason, func(s *shop) {
			s.api = modeltest.OpenAI
			s.provide(modeltest.Script(endingWith("", reason)))
			s.define(`{}`)
			s.send("how much?")
			s.ends(protocol.RunFailed, kind)
			metered(s, 15)
		})
	}
	m.run("cancelled after the provider counted the prompt", func(s *shop) {
		usage := model.Usage{Input: 5000, Output: 9}
		s.provide(modeltest.Script(modeltest.Reply{Text: "one two", Usage: usage, Fault: modeltest.Stall}))
		s.define(`{}`)
		s.follow(s.Nodes[0], s.send("count").Cursor)(protocol.EventMessageDelta)
		s.ok(s.root().Cancel(s.ctx, s.target, false))
		s.equal("the usage", s.logged(protocol.EventMessageCompleted)[0].Usage,
			&protocol.Usage{InputTokens: 5000, OutputTokens: 1, Estimated: true})
		metered(s, 5001)
	})
	m.runInEveryFormat("timed out", func(s *shop) {
		s.provide(modeltest.Script(modeltest.Reply{Text: "one two", Fault: modeltest.Stall}))
		s.define(`{"timeout": 0.2}`)
		s.send("count")
		s.ends(protocol.RunFailed, "deadline_exceeded")
		usage := s.logged(protocol.EventMessageCompleted)[0].Usage
		s.equal("an estimate", usage.Estimated && usage.InputTokens > 0, true)
		metered(s, usage.InputTokens+usage.OutputTokens)
	})
	// A control character takes six bytes to store, which makes these cheap to send.
	long, usage := strings.Repeat("\x01", 970_000), model.Usage{Input: 10, Output: 5}
	m.run("too large to store three times", func(s *shop) {
		s.provide(modeltest.Script(modeltest.Reply{Text: long, Usage: usage}))
		s.define(`{}`)
		s.send("write")
		s.equal("the text is whole", s.completes().Text == long, true)
		metered(s, 15)
	})
	m.run("too large to store at all", func(s *shop) {
		s.provide(modeltest.Script(modeltest.Reply{Text: `"` + strings.Repeat("x", 5_800_000) + `"`, Usage: usage}))
		s.define(`{"output": {"schema": {"type": "string"}}}`)
		s.send("write")
		s.ends(protocol.RunFailed, "too large to store")
		metered(s, 15)
	})
}

// The provider fails the test if a call comes back without the opaque data that it was sent with.
func TestReasoningSurvivesAMoveAndARestart(t *testing.T) {
	m := openMall(t, 3, runtimetest.Options{})
	var shops []*shop
	var asked []protocol.Interrupt
	for _, api := range []modeltest.API{modeltest.Responses, modeltest.Gemini} {
		s := m.shop(t, "")
		s.api = api
		s.provide(callsThenResults(modeltest.Call{Name: "workers__refund", Arguments: `{"order": "A1"}`}))
		s.offer(shopTools(nil)...)
		s.define(`{}`)
		s.send("refund it")
		shops, asked = append(shops, s), append(asked, s.parks(protocol.ToolApproval)[0])
		s.moveTo(s.elsewhere(), true)
	}
	for _, n := range m.Nodes {
		m.Kill(n)
	}
	for _, n := range m.Nodes {
		m.Run(n)
	}
	m.WaitReady()
	for i, s := range shops {
		s.connect(s.Nodes[0])
		s.approve(asked[i])
		s.completes("refund done")
		s.equal("model calls", len(s.fake.Requests()), 2)
	}
}
