package conversation_test

import (
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

// callsItsFirstTool is a model whose every call costs 100. It ends once it has a subagent's result.
func callsItsFirstTool(request modeltest.Request) modeltest.Reply {
	name := request.Tools[0].Name
	if name == "subagents__child" && len(request.Results()) > 0 {
		return modeltest.Reply{Text: "done"}
	}
	return modeltest.Reply{Calls: []modeltest.Call{{Name: name, Arguments: `{"content":"go"}`}}}
}

// threeDeep defines the fixture's agent above middle and leaf, and leaves leaf with one tool.
func threeDeep(s *runtimetest.Fixture, tool tooltest.Tool, more string) (leaf *runtimetest.Fixture) {
	s.Provide(runtimetest.Costing100(callsItsFirstTool))
	s.Offer(tool)
	leaf, middle := agentBeside(s, "leaf"), agentBeside(s, "middle")
	leaf.DefineAgent(`{}`)
	middle.DefineAgent(calling(leaf, ""))
	s.DefineAgent(calling(middle, more))
	return leaf
}

func drawnBy(s *runtimetest.Fixture) (tokens int64) {
	s.EditRows(func(tx *rows.Tx, c rows.Conversation) {
		used := fsm.Counters(tx.Get(c.Agent.Prefix()+"mt").Value, 4)
		tokens = used[0] + used[2]
	})
	return tokens
}

// treeCostCases share the cluster of TestSubagents.
func treeCostCases(m *runtimetest.Suite) {
	m.Case("a cancelled run is charged for all below it", func(s *runtimetest.Fixture) {
		threeDeep(s, tooltest.Tool{Name: "refund"}, "")
		s.Send("go")
		s.Parks(runtimetest.AsksFirst)
		s.Equal("its budget while they work", drawnBy(s), 300)
		s.OK(s.Ops().Cancel(s.Ctx, s.Target, false))
		s.Await("both costs reach the run", func() bool { return runsOf(s).Runs[0].CostMicroUSD == 300 })
		s.Equal("its subagents' part", runsOf(s).Runs[0].Delegated.CostMicroUSD, 200)
		s.Equal("the totals", runsOf(s).Totals.CostMicroUSD, 100)
		s.Equal("its budget", drawnBy(s), 300)
	})

	m.Case("a forgotten child's cost reaches its parents", func(s *runtimetest.Fixture) {
		leaf := threeDeep(s, tooltest.Tool{Name: "refund"}, "")
		s.Send("go")
		s.Parks(runtimetest.AsksFirst)
		s.OK(s.Ops().Forget(s.Ctx, leaf.Target.Agent))
		s.AwaitLogged(protocol.EventRunCompleted, 1)
		s.Equal("the run", runsOf(s).Runs[0].CostMicroUSD, 500)
		s.Equal("its budget", drawnBy(s), 500)
	})

	m.Case("a budget that denies stops a grandchild at work", func(s *runtimetest.Fixture) {
		const capped = `, "policy": {"budget": {"tokens": 500, "per": "total", "on_exhausted": "deny"}}`
		threeDeep(s, tooltest.Tool{Name: "lookup", ReadOnly: true}, capped)
		s.Send("go")
		s.Ends(protocol.RunFailed, "budget_exhausted")
		s.Equal("what the tree spent", runsOf(s).Runs[0].CostMicroUSD, 500)
	})
}
