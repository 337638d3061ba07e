package runtime_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

// costing100 makes each answer use 100 tokens, which cost a shop $0.0001.
func costing100(respond modeltest.Responder) modeltest.Responder {
	return func(request modeltest.Request) modeltest.Reply {
		reply := respond(request)
		reply.Usage = model.Usage{Input: 90, Output: 10}
		return reply
	}
}

func looksUpForever() modeltest.Responder {
	return modeltest.Script(modeltest.Reply{Calls: []modeltest.Call{{Name: "workers__lookup"}}})
}

func TestAgentsKeepToBudgets(t *testing.T) {
	m := openMall(t, 1, runtimetest.Options{})
	for _, budget := range []string{
		`"tokens": 200`, `"usd": 0.0002, "per": "week"`, `"tokens": 200, "per": "month", "timezone": "Asia/Kathmandu"`, `"usd": 0.0002, "per": "total"`,
	} {
		m.run("one meter spans the conversations: "+budget, func(s *shop) {
			s.provide(costing100(modeltest.Echo))
			s.define(`{"policy": {"budget": {` + budget + `}}}`)
			other := s.beside("C1")
			for _, each := range []*shop{s, other} {
				each.send("hello")
				each.completes()
			}
			must.Get(s.root().Clear(s.ctx, s.target))(s.t)
			s.equal("spent today", s.Read(other.target).SpentToday, protocol.Spend{Tokens: 200, USD: 0.0002})

			s.send("over")
			granted := s.parks(protocol.ModelApproval)[0]
			s.approve(granted)
			s.completes("over")
			other.send("within the grant")
			other.completes()

			s.send("over again")
			again := s.parks(protocol.ModelApproval)[0]
			s.approve(granted)
			s.deny(again, "")
			s.ends(protocol.RunFailed, "budget_exhausted")
			s.equal("model calls", len(s.fake.Requests()), 4)
		})
	}
	m.run("a turn's budget starts anew with each turn", func(s *shop) {
		s.provide(costing100(looksUpForever()))
		s.offer(shopTools(nil)...)
		s.define(`{"policy": {"budget": {"tokens": 200, "per": "turn"}}}`)
		s.send("go")
		s.approve(s.parks(protocol.ModelApproval)[0])
		s.deny(s.parks(protocol.ModelApproval)[0], "")
		s.equal("model calls", len(s.fake.Requests()), 4)
		s.send("go")
		s.parks(protocol.ModelApproval)
		s.equal("model calls", len(s.fake.Requests()), 6)
	})
	m.run("tools' costs count", func(s *shop) {
		s.provide(costing100(looksUpForever()))
		s.offer(tooltest.Tool{Name: "lookup", ReadOnly: true, Handle: func(context.Context, tooltest.Call) tooltest.Result {
			return tooltest.Result{Text: "found", CostUSD: 0.5}
		}})
		s.define(`{"policy": {"budget": {"usd": 1, "on_exhausted": "deny"}}}`)
		s.send("go")
		s.ends(protocol.RunFailed, "budget_exhausted", "$1.00 a day")
		s.ran("lookup lookup")
		s.equal("spent today", s.Read(s.target).SpentToday, protocol.Spend{Tokens: 200, USD: 1.0002})
		s.equal("a call's cost", *s.logged(protocol.EventToolCallCompleted)[0].Cost, protocol.Cost{MicroUSD: 500_000, Source: "tool"})
	})
	m.run("dollars need a price", func(s *shop) {
		s.refused(s.tryDefine(`{"model": "openai:unheard-of", "policy": {"budget": {"usd": 1}}}`), protocol.InvalidRequest, "policy.budget.usd")
		s.refused(s.tryDefine(`{"policy": {"deny": ["a(b"], "budget": {"tokens": -1, "per": "year"}}}`),
			protocol.InvalidRequest, "policy.deny", "policy.budget.tokens", "policy.budget.per")
	})
}

func TestParallelConversationsOvershootABudgetByOneCallEach(t *testing.T) {
	const conversations, affordable = 6, 20
	m := openMall(t, 3, runtimetest.Options{})
	s := m.shop(t, "")
	s.offer(shopTools(nil)...)
	s.define(`{}`)
	var all []*shop
	for i := range conversations {
		each := s.beside(fmt.Sprint("C", i))
		each.send("hello")
		each.completes()
		each.moveTo(m.Nodes[i%len(m.Nodes)], false)
		all = append(all, each)
	}
	s.provide(costing100(looksUpForever()))
	s.define(fmt.Sprintf(`{"policy": {"budget": {"tokens": %d, "per": "total"}}}`, affordable*100))
	tokens, microUSD := s.Read(s.target).SpentToday.Tokens, int64(0)
	for _, each := range all {
		each.send("go")
	}
	for _, each := range all {
		each.parks(protocol.ModelApproval)
		run := must.Get(s.root().Runs(s.ctx, each.target, protocol.PageBack{}))(each.t).Runs[0]
		tokens, microUSD = tokens+run.InputTokens+run.OutputTokens, microUSD+run.CostMicroUSD
	}
	if calls := len(s.fake.Requests()); calls < affordable || calls > affordable+conversations {
		t.Errorf("%d model calls on a budget for %d", calls, affordable)
	}
	s.equal("spent today", s.Read(s.target).SpentToday, protocol.Spend{Tokens: tokens, USD: float64(microUSD) / 1e6})
}
