package conversation_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

func looksUpForever() modeltest.Responder {
	return modeltest.Script(modeltest.Reply{Calls: []modeltest.Call{{Name: "workers__lookup"}}})
}

func TestAgentsKeepToBudgets(t *testing.T) {
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{})
	for _, budget := range []string{
		`"tokens": 200`, `"usd": 0.0002, "per": "week"`,
		`"tokens": 200, "per": "month", "timezone": "Asia/Kathmandu"`, `"usd": 0.0002, "per": "total"`,
	} {
		m.Case("one meter spans the conversations: "+budget, func(s *runtimetest.Fixture) {
			s.Provide(runtimetest.Costing100(modeltest.Echo))
			s.DefineAgent(`{"policy": {"budget": {` + budget + `}}}`)
			other := s.Beside("C1")
			for _, each := range []*runtimetest.Fixture{s, other} {
				each.Send("hello")
				each.Completes()
			}
			must.Get(s.Ops().Clear(s.Ctx, s.Target))(s.T)
			s.Equal("spent today", s.Read(other.Target).SpentToday, protocol.Spend{Tokens: 200, USD: 0.0002})

			s.Send("over")
			granted := s.Parks(protocol.ModelApproval)[0]
			s.Approve(granted)
			s.Completes("over")
			other.Send("within the grant")
			other.Completes()

			s.Send("over again")
			again := s.Parks(protocol.ModelApproval)[0]
			s.Approve(granted)
			s.Deny(again, "")
			s.Ends(protocol.RunFailed, "budget_exhausted")
			s.Equal("model calls", len(s.Provider.Requests()), 4)
		})
	}
	m.Case("a turn's budget starts anew with each turn", func(s *runtimetest.Fixture) {
		s.Provide(runtimetest.Costing100(looksUpForever()))
		s.Offer(runtimetest.ShopTools(nil)...)
		s.DefineAgent(`{"policy": {"budget": {"tokens": 200, "per": "turn"}}}`)
		s.Send("go")
		s.Approve(s.Parks(protocol.ModelApproval)[0])
		s.Deny(s.Parks(protocol.ModelApproval)[0], "")
		s.Equal("model calls", len(s.Provider.Requests()), 4)
		s.Send("go")
		s.Parks(protocol.ModelApproval)
		s.Equal("model calls", len(s.Provider.Requests()), 6)
	})
	m.Case("tools' costs count", func(s *runtimetest.Fixture) {
		s.Provide(runtimetest.Costing100(looksUpForever()))
		s.Offer(tooltest.Tool{Name: "lookup", ReadOnly: true, Handle: func(context.Context, tooltest.Call) tooltest.Result {
			return tooltest.Result{Text: "found", CostUSD: 0.5}
		}})
		s.DefineAgent(`{"policy": {"budget": {"usd": 1, "on_exhausted": "deny"}}}`)
		s.Send("go")
		s.Ends(protocol.RunFailed, "budget_exhausted", "$1.00 a day")
		s.Ran("lookup lookup")
		s.Equal("spent today", s.Read(s.Target).SpentToday, protocol.Spend{Tokens: 200, USD: 1.0002})
		s.Equal("a call's cost", *s.Logged(protocol.EventToolCallCompleted)[0].Cost,
			protocol.Cost{MicroUSD: 500_000, Source: "tool"})
	})
	m.Case("dollars need a price", func(s *runtimetest.Fixture) {
		s.Refused(s.TryDefine(`{"model": "openai:unheard-of", "policy": {"budget": {"usd": 1}}}`),
			protocol.InvalidRequest, "policy.budget.usd")
		s.Refused(s.TryDefine(`{"policy": {"deny": ["a(b"], "budget": {"tokens": -1, "per": "year"}}}`),
			protocol.InvalidRequest, "policy.deny", "policy.budget.tokens", "policy.budget.per")
	})
}

func TestParallelConversationsOvershootABudgetByOneCallEach(t *testing.T) {
	const conversations, affordable = 6, 20
	m := runtimetest.StartSuite(t, 3, runtimetest.Options{})
	s := m.Fixture(t, "")
	s.Offer(runtimetest.ShopTools(nil)...)
	s.DefineAgent(`{}`)
	var all []*runtimetest.Fixture
	for i := range conversations {
		each := s.Beside(fmt.Sprint("C", i))
		each.Send("hello")
		each.Completes()
		each.MoveTo(m.Nodes[i%len(m.Nodes)], false)
		all = append(all, each)
	}
	s.Provide(runtimetest.Costing100(looksUpForever()))
	s.DefineAgent(fmt.Sprintf(`{"policy": {"budget": {"tokens": %d, "per": "total"}}}`, affordable*100))
	tokens, microUSD := s.Read(s.Target).SpentToday.Tokens, int64(0)
	for _, each := range all {
		each.Send("go")
	}
	for _, each := range all {
		each.Parks(protocol.ModelApproval)
		run := must.Get(s.Ops().Runs(s.Ctx, each.Target, protocol.PageBack{}))(each.T).Runs[0]
		tokens, microUSD = tokens+run.InputTokens+run.OutputTokens, microUSD+run.CostMicroUSD
	}
	if calls := len(s.Provider.Requests()); calls < affordable || calls > affordable+conversations {
		t.Errorf("%d model calls on a budget for %d", calls, affordable)
	}
	s.Equal("spent today", s.Read(s.Target).SpentToday, protocol.Spend{Tokens: tokens, USD: float64(microUSD) / 1e6})
}

func TestABudgetCountsWhatAnotherNodeHasJustSpent(t *testing.T) {
	m := runtimetest.StartSuite(t, 3, runtimetest.Options{})
	for range 3 {
		m.Case("on a follower", func(s *runtimetest.Fixture) {
			s.Provide(runtimetest.Costing100(modeltest.Echo))
			s.DefineAgent(`{"policy": {"budget": {"tokens": 200, "on_exhausted": "deny"}}}`)
			other := s.Beside("C1")
			other.Send("hello")
			other.Completes()
			leader, follower := s.Leader(), s.Follower()
			other.MoveTo(leader, false)
			s.MoveTo(follower, false)
			// The follower hears of this spend only with the next entry, which is its own step.
			must.Get(s.Root(leader).Reply(s.Ctx, other.Target, runtimetest.Say("again")))(s.T)
			reply := must.Get(s.Root(follower).Reply(s.Ctx, s.Target, runtimetest.Say("over")))(s.T)
			s.Equal("the run, and the model calls", []any{reply.Status, len(s.Provider.Requests())},
				[]any{protocol.RunFailed, 2})
		})
	}
}
