package runtime_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

// spare gives the shop a second provider, whose tokens cost twice the first one's.
func (s *shop) spare(api modeltest.API, respond modeltest.Responder) (fake *modeltest.Server, name string) {
	fake, endpoint := modeltest.New(s.t, respond), s.org+"-spare"
	s.configure(func(document *protocol.Settings) {
		document.Endpoints[endpoint] = protocol.Endpoint{API: string(api), BaseURL: fake.BaseURL(api)}
		document.Prices[endpoint+":m"] = protocol.Price{Input: new(2.0), Output: new(2.0)}
	})
	return fake, endpoint + ":m"
}

func (s *shop) lastRun() protocol.Run {
	return must.Get(s.root().Runs(s.ctx, s.target, protocol.PageBack{}))(s.t).Runs[0]
}

func TestAnOutageIsGotRound(t *testing.T) {
	m := openMall(t, 1, runtimetest.Options{})
	dead := modeltest.Script(modeltest.Reply{Status: 503})
	answers := modeltest.Script(modeltest.Reply{Text: "from the spare", Usage: model.Usage{Input: 10, Output: 5}})

	m.run("a dead model is soon left alone, until its key changes", func(s *shop) {
		s.provide(dead)
		_, spare := s.spare(modeltest.Gemini, answers)
		s.define(fmt.Sprintf(`{"fallback": [%q], "retries": {"max_wait": 0}}`, spare))
		for range 4 {
			s.send("hello")
			s.completes("from the spare")
		}
		run, started := s.lastRun(), s.logged(protocol.EventMessageStarted)
		s.equal("calls of the dead model", len(s.fake.Requests()), 3)
		s.equal("the model in the run and the log, and the cost",
			[]any{run.Model, started[len(started)-1].Request.Model, run.CostMicroUSD}, []any{spare, spare, 30})

		s.ok(s.root().PutSecret(s.ctx, "", "SECOND_KEY", "sk-another"))
		s.configure(func(document *protocol.Settings) {
			endpoint := document.Endpoints[s.org]
			endpoint.Key, endpoint.Headers = "${SECOND_KEY}", map[string]string{"X-Gateway": "for ${SECOND_KEY}"}
			document.Endpoints[s.org] = endpoint
		})
		s.send("hello")
		s.completes("from the spare")
		s.equal("the header", s.fake.Await(4).Header.Get("X-Gateway"), "for sk-another")
	})
	m.run("a fallback takes over between a call and its result", func(s *shop) {
		s.provide(modeltest.Script(
			modeltest.Reply{Reasoning: "hm", Sealed: true, Calls: []modeltest.Call{{Name: "workers__lookup"}}},
			modeltest.Reply{Status: 503},
		))
		fake, spare := s.spare(modeltest.Responses, answers)
		s.offer(shopTools(nil)...)
		s.define(fmt.Sprintf(`{"fallback": [%q], "retries": {"attempts": 0}}`, spare))
		s.send("look it up")
		s.completes("from the spare")
		s.equal("tool calls, and results sent", []int{len(s.worker.Calls()), len(fake.Await(1).Results())}, []int{1, 1})
	})
	m.run("a fallback must be known, and priced under a budget in dollars", func(s *shop) {
		s.provide(dead)
		s.refused(s.tryDefine(`{"fallback": ["nobody:m", "bare", "nobody:m"]}`), protocol.InvalidRequest,
			`fallback[0]: this agent has no provider "nobody"`, "fallback[1]: must be provider:model", "fallback[2]: is already")
		s.refused(s.tryDefine(fmt.Sprintf(`{"fallback": ["%s:other"], "policy": {"budget": {"usd": 1}}}`, s.org)),
			protocol.InvalidRequest, ":other has no known price")
	})
	m.run("a run that waits heals with no person", func(s *shop) {
		var back atomic.Bool
		s.provide(func(request modeltest.Request) modeltest.Reply {
			if back.Load() {
				return modeltest.Reply{Text: "back again"}
			}
			return dead(request)
		})
		s.define(`{"retries": {"attempts": 1, "max_wait": 0, "on_exhausted": "wait"}}`)
		s.send("hello")
		s.awaitLogged(protocol.EventMessageRetrying, 2)
		back.Store(true)
		s.completes("back again")
	})
	m.run("a run that waits follows a change of model", func(s *shop) {
		s.provide(dead)
		s.define(`{"retries": {"attempts": 0, "max_wait": 0, "on_exhausted": "wait"}}`)
		s.send("hello")
		s.fake.Await(1)
		s.define(`{"model": "test:echo"}`)
		s.completes("hello")
	})
	m.runOnBoth("an approval follows a change of model, and of nothing else", func(s *shop) {
		s.provide(dead)
		fake, spare := s.spare(modeltest.OpenAI, answers)
		s.define(`{"instructions": "Old.", "retries": {"attempts": 0}}`)
		s.send("hello")
		asked := s.parks(protocol.ModelApproval)[0]
		must.Get(s.root().Stop(s.ctx, s.target))(s.t)
		s.define(fmt.Sprintf(`{"instructions": "New.", "model": %q}`, spare))
		s.approve(asked)
		s.completes("from the spare")
		s.equal("the instructions, and calls of the dead model",
			[]any{fake.Await(1).Instructions, len(s.fake.Requests())}, []any{"Old.", 1})
	})
}
