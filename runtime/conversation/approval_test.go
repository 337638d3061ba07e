package conversation_test

import (
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

func TestPeopleDecideWhatRuns(t *testing.T) {
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{})
	m.CaseOnBoth("an approval runs what it showed", func(s *runtimetest.Fixture) {
		asked := s.ParkOnRefund(`{}`)
		s.Equal("the interrupt", []any{
			asked.ID, asked.Name, string(asked.Arguments),
		}, []any{asked.ToolCallID, "workers/refund", `{"order":"A1"}`})
		listed := must.Get(s.Ops().Interrupts(s.Ctx, protocol.Selection{Agents: []protocol.AgentID{s.Target.Agent}},
			protocol.Page{}))(s.T)
		s.Equal("interrupts", listed.Interrupts, []protocol.AgentInterrupt{
			{Agent: protocol.Ref{ID: string(s.Target.Agent)}, Conversation: s.Target.Conversation, Interrupt: asked},
		})
		s.Ran("")

		must.Get(s.Ops().Approve(s.Ctx, s.Target, asked.ID, "just this once"))(s.T)
		run := s.Completes(`{"order":"A1"}`, "just this once").Run
		s.Holds(s.EventNames(),
			"message.completed run.interrupted interrupt.resolved run.resumed tool_call.started tool_call.completed message.started")
		s.Equal("_meta", s.Worker.Calls()[0].Meta, tooltest.Meta{
			Agent:        map[string]string{"key": string(s.Target.Agent), "org": s.Org, "name": "shop"},
			Conversation: s.Target.Conversation, Run: run, Principal: protocol.Deployment, IdempotencyKey: asked.ID,
			ProgressToken: asked.ID,
		})

		s.Approve(asked)
		_, err := s.Ops().Deny(s.Ctx, s.Target, asked.ID, "")
		s.Refused(err, protocol.Conflict, "already approved")
		s.Ran("refund")
	})
	m.CaseOnBoth("a rejection gives the model its reason", func(s *runtimetest.Fixture) {
		s.Deny(s.ParkOnRefund(`{}`), "too old to refund")
		s.Completes("too old to refund", "It did not run.")
		s.Holds(s.EventNames(), "run.resumed tool_call.denied message.started")
		s.Equal("denied by", s.Logged(protocol.EventToolCallDenied)[0].Decided.By, "person")
		s.Ran("")
	})
	m.CaseOnBoth("cancelling while parked leaves the conversation usable", func(s *runtimetest.Fixture) {
		s.Provide(runtimetest.CallsThenResults(modeltest.Call{Name: "workers__refund"}))
		dropped := s.ParkOnRefund(`{}`)
		s.OK(s.Ops().Cancel(s.Ctx, s.Target, false))
		s.Ends(protocol.RunCancelled)
		_, err := s.Ops().Approve(s.Ctx, s.Target, dropped.ID, "")
		s.Refused(err, protocol.Conflict)
		s.Send("try again")
		s.Approve(s.Parks(runtimetest.AsksFirst)[0])
		s.Completes()
		s.Ran("refund")
	})
	m.CaseOnBoth("stop keeps a parked turn and its queue", func(s *runtimetest.Fixture) {
		asked := s.ParkOnRefund(`{}`)
		s.Send("and then this")
		s.Equal("the message behind it", s.Ends(protocol.RunQueued).Interrupts, []protocol.Interrupt{asked})
		stopped := must.Get(s.Ops().Stop(s.Ctx, s.Target))(s.T)
		s.Equal("stopped", []any{stopped.Status, stopped.Pending, stopped.Node}, []any{protocol.Parked, 1, nil})
		s.Approve(asked)
		s.Completes("and then this")
		s.Ran("refund")
	})
	m.Case("three approvals in any order each reach their own call", func(s *runtimetest.Fixture) {
		s.Offer(tooltest.Tool{Name: "refund"})
		s.DefineAgent(`{}`)
		for _, order := range [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
			s.Send(runtimetest.RefundOf("A"), runtimetest.RefundOf("B"), runtimetest.RefundOf("C"))
			asked := s.Parks(runtimetest.AsksFirst, runtimetest.AsksFirst, runtimetest.AsksFirst)
			s.Approve(asked[order[0]])
			s.Parks(runtimetest.AsksFirst, runtimetest.AsksFirst)
			s.Deny(asked[order[1]], "no")
			s.Approve(asked[order[2]])
			results := strings.Split(s.Completes().Text, "\n")
			for turn, i := range order {
				approved := turn != 1
				s.Equal("ran, and has its own result",
					[]bool{
						s.Worker.Runs(asked[i].ID) == 1, results[i] == string(asked[i].Arguments),
					}, []bool{approved, approved})
			}
		}
	})
	m.Case("decisions apply all or none", func(s *runtimetest.Fixture) {
		asked := s.ParkOnRefund(`{}`)
		_, err := s.Ops().Decide(s.Ctx, s.Target, []protocol.Decision{
			{ID: asked.ID, Decision: protocol.Approve}, {ID: "call_0", Decision: protocol.Approve},
		})
		s.Refused(err, protocol.Conflict, "call_0")
		_, err = s.Ops().Decide(s.Ctx, s.Target, []protocol.Decision{
			{ID: asked.ID, Decision: "maybe"}, {ID: asked.ID, Decision: protocol.Reject},
		})
		s.Refused(err, protocol.InvalidRequest, "decisions[0].decision", "decisions[1].id")
		s.Parks(runtimetest.AsksFirst)
		s.Ran("")
	})
	m.CaseInBothFormats("one approval never covers two calls that the provider names alike",
		func(s *runtimetest.Fixture) {
			s.Provide(runtimetest.CallsThenResults(modeltest.Call{ID: "call_0", Name: "workers__refund"}))
			first := s.ParkOnRefund(`{}`)
			s.Approve(first)
			s.Completes()
			s.Send("again")
			second := s.Parks(runtimetest.AsksFirst)[0]
			s.Approve(first)
			s.Parks(runtimetest.AsksFirst)
			s.Approve(second)
			s.Completes()
			s.Equal("runs", []int{
				s.Worker.Runs(first.ID), s.Worker.Runs(second.ID), s.Worker.Runs("call_0"),
			}, []int{1, 1, 0})
		})
	m.CaseOnBoth("redefining a parked agent does not change what an approval runs", func(s *runtimetest.Fixture) {
		asked := s.ParkOnRefund(`{}`)
		s.DefineAgent(`{"tools": [], "policy": {"deny": ["*"]}}`)
		must.Get(s.Ops().Stop(s.Ctx, s.Target))(s.T)
		s.Approve(asked)
		s.Completes(`{"order":"A1"}`)
		s.Send(runtimetest.RefundOf("A2"))
		s.Completes("There is no tool")
		s.Ran("refund")
	})
	m.CaseOnBoth("a parked run sleeps, and holds nothing on its node", func(s *runtimetest.Fixture) {
		asked := s.ParkOnRefund(`{"idle_timeout": 0.05}`)
		s.Await("no goroutine", func() bool {
			_, err := s.Ops().Runtime(s.Ctx, s.Target.Agent)
			return protocol.TypeOf(err) == protocol.NotFound
		})
		asleep := s.Read(s.Target)
		s.Equal("asleep", []any{
			asleep.Status, asleep.Node, asleep.Interrupts,
		}, []any{protocol.Parked, nil, []protocol.Interrupt{asked}})
		s.Approve(asked)
		s.Completes("A1")
	})
	m.CaseOnBoth("approval_timeout wakes a sleeper", func(s *runtimetest.Fixture) {
		s.Offer(tooltest.Tool{Name: "refund"})
		s.DefineAgent(`{"idle_timeout": 0.01, "policy": {"approval_timeout": 0.5}}`)
		s.Send(runtimetest.RefundOf("A1"))
		s.AwaitLogged(protocol.EventRunCompleted, 1)
		s.Completes("nobody decided")
		s.Equal("resolved by", s.Logged(protocol.EventInterruptResolved)[0].ResolvedBy.ID, "approval_timeout")
		s.Ran("")
	})
	m.Case("an approval that times out as its agent is stopped does not strand the run", func(s *runtimetest.Fixture) {
		s.Offer(tooltest.Tool{Name: "refund"})
		s.DefineAgent(`{"policy": {"approval_timeout": 0.3}}`)
		s.Send(runtimetest.RefundOf("A1"))
		s.Await("the timeout", func() bool {
			if s.Read(s.Target).Status == protocol.Parked {
				must.Get(s.Ops().Stop(s.Ctx, s.Target))(s.T)
			}
			return len(s.Logged(protocol.EventInterruptResolved)) > 0
		})
		s.Await("the run's end", func() bool {
			return !must.Get(s.Ops().Runs(s.Ctx, s.Target, protocol.PageBack{}))(s.T).Runs[0].FinishedAt.IsZero()
		})
	})
	m.Case("conditions choose among allow, ask and deny", func(s *runtimetest.Fixture) {
		s.Offer(tooltest.Tool{Name: "refund"})
		s.DefineAgent(
			`{"policy": {"allow": ["workers/refund(amount <= 100)"], "deny": {"workers/refund(amount > 1000)": "ask the bank"}}}`)
		s.Send(`/call workers__refund {"amount":100}`, `/call workers__refund {"amount":1001}`)
		s.Completes(`{"amount":100}`, "ask the bank")
		s.Equal("denied by", s.Logged(protocol.EventToolCallDenied)[0].Decided.By, "hook")
		s.Send(`/call workers__refund {"amount":101}`, `/call workers__refund {}`)
		s.Parks(runtimetest.AsksFirst, runtimetest.AsksFirst)
		s.Ran("refund")
	})
	m.CaseOnBoth("outside content makes allowed calls ask until a clear", func(s *runtimetest.Fixture) {
		s.Offer(tooltest.Tool{
			Name: "browse", ReadOnly: true, OpenWorld: true,
		}, tooltest.Tool{Name: "refund"}, tooltest.Tool{Name: "note"})
		s.DefineAgent(`{"policy": {"allow": ["*"], "allow_after": {"outside": ["workers/note"]}}}`)
		s.Send(`/call workers__browse {}`)
		s.Completes()
		s.Send(runtimetest.RefundOf("A1"), `/call workers__note {}`)
		asked := s.Parks(runtimetest.AsksFirst)[0]
		s.Equal("the interrupt", []any{asked.Name, asked.Labels}, []any{"workers/refund", []string{"outside"}})
		s.Deny(asked, "")
		s.Completes()
		must.Get(s.Ops().Clear(s.Ctx, s.Target))(s.T)
		s.Send(runtimetest.RefundOf("A1"))
		s.Completes("A1")
		s.Ran("browse note refund")
	})
}

// The provider fails the test unless its signed thinking and opaque fields come back as they were.
func TestApprovalsOutlastARestartOfTheWholeCluster(t *testing.T) {
	m := runtimetest.StartSuite(t, 3, runtimetest.Options{})
	asked := map[*runtimetest.Fixture]protocol.Interrupt{}
	for api, conversation := range map[modeltest.API]string{modeltest.Anthropic: "", modeltest.OpenAI: "C1"} {
		s := m.Fixture(t, conversation)
		s.API = api
		s.Provide(runtimetest.CallsThenResults(modeltest.Call{Name: "workers__refund", Arguments: `{"order":"A1"}`}))
		asked[s] = s.ParkOnRefund(`{}`)
	}
	for _, n := range m.Nodes {
		m.Network.Kill(n.Name)
	}
	for _, n := range m.Nodes {
		m.Stop(n)
	}
	for _, n := range m.Nodes {
		m.Run(n)
	}
	m.WaitReady()

	for s, interrupt := range asked {
		found := s.Read(s.Target)
		s.Equal("after the restart", []any{found.Status, found.Node, found.Interrupts}, []any{
			protocol.Parked, nil, []protocol.Interrupt{interrupt},
		})
		s.Approve(interrupt) // before its worker is back, which an approved call waits for
		s.ConnectWorker(m.Nodes[0])
		s.Completes("A1")
		s.Ran("refund")
	}
}
