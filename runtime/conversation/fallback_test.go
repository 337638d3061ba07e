package conversation_test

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
func spare(
	s *runtimetest.Fixture, api modeltest.API, respond modeltest.Responder,
) (fake *modeltest.Server, name string) {
	fake, endpoint := modeltest.New(s.T, respond), s.Org+"-spare"
	s.Configure(func(document *protocol.Settings) {
		document.Endpoints[endpoint] = protocol.Endpoint{API: string(api), BaseURL: fake.BaseURL(api)}
		document.Prices[endpoint+":m"] = protocol.Price{Input: new(2.0), Output: new(2.0)}
	})
	return fake, endpoint + ":m"
}

func lastRun(s *runtimetest.Fixture) protocol.Run {
	return must.Get(s.Ops().Runs(s.Ctx, s.Target, protocol.PageBack{}))(s.T).Runs[0]
}

func TestAnOutageIsGotRound(t *testing.T) {
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{})
	dead := modeltest.Script(modeltest.Reply{Status: 503})
	answers := modeltest.Script(modeltest.Reply{Text: "from the spare", Usage: model.Usage{Input: 10, Output: 5}})

	m.Case("a dead model is soon left alone, until its key changes", func(s *runtimetest.Fixture) {
		s.Provide(dead)
		_, spare := spare(s, modeltest.Gemini, answers)
		s.DefineAgent(fmt.Sprintf(`{"fallback": [%q], "retries": {"max_wait": 0}}`, spare))
		for range 4 {
			s.Send("hello")
			s.Completes("from the spare")
		}
		run, started := lastRun(s), s.Logged(protocol.EventMessageStarted)
		s.Equal("calls of the dead model", len(s.Provider.Requests()), 3)
		s.Equal("the model in the run and the log, and the cost",
			[]any{run.Model, started[len(started)-1].Request.Model, run.CostMicroUSD}, []any{spare, spare, 30})

		s.OK(s.Ops().PutSecret(s.Ctx, "", "SECOND_KEY", "sk-another"))
		s.Configure(func(document *protocol.Settings) {
			endpoint := document.Endpoints[s.Org]
			endpoint.Key, endpoint.Headers = "${SECOND_KEY}", map[string]string{"X-Gateway": "for ${SECOND_KEY}"}
			document.Endpoints[s.Org] = endpoint
		})
		s.Send("hello")
		s.Completes("from the spare")
		s.Equal("the header", s.Provider.Await(4).Header.Get("X-Gateway"), "for sk-another")
	})
	m.Case("a fallback takes over between a call and its result", func(s *runtimetest.Fixture) {
		s.Provide(modeltest.Script(
			modeltest.Reply{Reasoning: "hm", Sealed: true, Calls: []modeltest.Call{{Name: "workers__lookup"}}},
			modeltest.Reply{Status: 503},
		))
		fake, spare := spare(s, modeltest.Responses, answers)
		s.Offer(runtimetest.ShopTools(nil)...)
		s.DefineAgent(fmt.Sprintf(`{"fallback": [%q], "retries": {"attempts": 0}}`, spare))
		s.Send("look it up")
		s.Completes("from the spare")
		s.Equal("tool calls, and results sent", []int{len(s.Worker.Calls()), len(fake.Await(1).Results())}, []int{1, 1})
	})
	m.Case("a fallback must be known, and priced under a budget in dollars", func(s *runtimetest.Fixture) {
		s.Provide(dead)
		s.Refused(s.TryDefine(`{"fallback": ["nobody:m", "bare", "nobody:m"]}`), protocol.InvalidRequest,
			`fallback[0]: this agent has no provider "nobody"`, "fallback[1]: must be provider:model",
			"fallback[2]: is already")
		s.Refused(s.TryDefine(fmt.Sprintf(`{"fallback": ["%s:other"], "policy": {"budget": {"usd": 1}}}`, s.Org)),
			protocol.InvalidRequest, ":other has no known price")
	})
	m.Case("a run that waits heals with no person", func(s *runtimetest.Fixture) {
		var back atomic.Bool
		s.Provide(func(request modeltest.Request) modeltest.Reply {
			if back.Load() {
				return modeltest.Reply{Text: "back again"}
			}
			return dead(request)
		})
		s.DefineAgent(`{"retries": {"attempts": 1, "max_wait": 0, "on_exhausted": "wait"}}`)
		s.Send("hello")
		s.AwaitLogged(protocol.EventMessageRetrying, 2)
		back.Store(true)
		s.Completes("back again")
	})
	m.Case("a run that waits follows a change of model", func(s *runtimetest.Fixture) {
		s.Provide(dead)
		s.DefineAgent(`{"retries": {"attempts": 0, "max_wait": 0, "on_exhausted": "wait"}}`)
		s.Send("hello")
		s.Provider.Await(1)
		s.DefineAgent(`{"model": "test:echo"}`)
		s.Completes("hello")
	})
	m.CaseOnBoth("an approval follows a change of model, and of nothing else", func(s *runtimetest.Fixture) {
		s.Provide(dead)
		fake, spare := spare(s, modeltest.OpenAI, answers)
		s.DefineAgent(`{"instructions": "Old.", "retries": {"attempts": 0}}`)
		s.Send("hello")
		asked := s.Parks(protocol.ModelApproval)[0]
		must.Get(s.Ops().Stop(s.Ctx, s.Target))(s.T)
		s.DefineAgent(fmt.Sprintf(`{"instructions": "New.", "model": %q}`, spare))
		s.Approve(asked)
		s.Completes("from the spare")
		s.Equal("the instructions, and calls of the dead model",
			[]any{fake.Await(1).Instructions, len(s.Provider.Requests())}, []any{"Old.", 1})
	})
}
