package runtime_test

import (
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

const asksFirst = protocol.ToolApproval

// refundOf is the line that has test:echo refund an order.
func refundOf(order string) string { return `/call workers__refund {"order":"` + order + `"}` }

// parkOnRefund leaves the shop waiting for the approval of one refund, whose result is its arguments.
func (s *shop) parkOnRefund(definition string) protocol.Interrupt {
	s.t.Helper()
	s.offer(tooltest.Tool{Name: "refund"})
	s.define(definition)
	s.send(refundOf("A1"))
	return s.parks(asksFirst)[0]
}

func TestPeopleDecideWhatRuns(t *testing.T) {
	m := openMall(t, 1, runtimetest.Options{})
	m.runOnBoth("an approval runs what it showed", func(s *shop) {
		asked := s.parkOnRefund(`{}`)
		s.equal("the interrupt", []any{asked.ID, asked.Name, string(asked.Arguments)}, []any{asked.ToolCallID, "workers/refund", `{"order":"A1"}`})
		listed := must.Get(s.root().Interrupts(s.ctx, protocol.Selection{Agents: []protocol.AgentID{s.target.Agent}}, protocol.Page{}))(s.t)
		s.equal("interrupts", listed.Interrupts, []protocol.AgentInterrupt{
			{Agent: protocol.Ref{ID: string(s.target.Agent)}, Conversation: s.target.Conversation, Interrupt: asked},
		})
		s.ran("")

		must.Get(s.root().Approve(s.ctx, s.target, asked.ID, "just this once"))(s.t)
		run := s.completes(`{"order":"A1"}`, "just this once").Run
		s.holds(s.story(), "message.completed run.interrupted interrupt.resolved run.resumed tool_call.started tool_call.completed message.started")
		s.equal("_meta", s.worker.Calls()[0].Meta, tooltest.Meta{
			Agent:        map[string]string{"key": string(s.target.Agent), "org": s.org, "name": "shop"},
			Conversation: s.target.Conversation, Run: run, Principal: protocol.Deployment, IdempotencyKey: asked.ID, ProgressToken: asked.ID,
		})

		s.approve(asked)
		_, err := s.root().Deny(s.ctx, s.target, asked.ID, "")
		s.refused(err, protocol.Conflict, "already approved")
		s.ran("refund")
	})
	m.runOnBoth("a rejection gives the model its reason", func(s *shop) {
		s.deny(s.parkOnRefund(`{}`), "too old to refund")
		s.completes("too old to refund", "It did not run.")
		s.holds(s.story(), "run.resumed tool_call.denied message.started")
		s.equal("denied by", s.logged(protocol.EventToolCallDenied)[0].Decided.By, "person")
		s.ran("")
	})
	m.runOnBoth("cancelling while parked leaves the conversation usable", func(s *shop) {
		s.provide(callsThenResults(modeltest.Call{Name: "workers__refund"}))
		dropped := s.parkOnRefund(`{}`)
		s.ok(s.root().Cancel(s.ctx, s.target, false))
		s.ends(protocol.RunCancelled)
		_, err := s.root().Approve(s.ctx, s.target, dropped.ID, "")
		s.refused(err, protocol.Conflict)
		s.send("try again")
		s.approve(s.parks(asksFirst)[0])
		s.completes()
		s.ran("refund")
	})
	m.runOnBoth("stop keeps a parked turn and its queue", func(s *shop) {
		asked := s.parkOnRefund(`{}`)
		s.send("and then this")
		s.equal("the message behind it", s.ends(protocol.RunQueued).Interrupts, []protocol.Interrupt{asked})
		stopped := must.Get(s.root().Stop(s.ctx, s.target))(s.t)
		s.equal("stopped", []any{stopped.Status, stopped.Pending, stopped.Node}, []any{protocol.Parked, 1, nil})
		s.approve(asked)
		s.completes("and then this")
		s.ran("refund")
	})
	m.run("three approvals in any order each reach their own call", func(s *shop) {
		s.offer(tooltest.Tool{Name: "refund"})
		s.define(`{}`)
		for _, order := range [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
			s.send(refundOf("A"), refundOf("B"), refundOf("C"))
			asked := s.parks(asksFirst, asksFirst, asksFirst)
			s.approve(asked[order[0]])
			s.parks(asksFirst, asksFirst)
			s.deny(asked[order[1]], "no")
			s.approve(asked[order[2]])
			results := strings.Split(s.completes().Text, "\n")
			for turn, i := range order {
				approved := turn != 1
				s.equal("ran, and has its own result",
					[]bool{s.worker.Runs(asked[i].ID) == 1, results[i] == string(asked[i].Arguments)}, []bool{approved, approved})
			}
		}
	})
	m.run("decisions apply all or none", func(s *shop) {
		asked := s.parkOnRefund(`{}`)
		_, err := s.root().Decide(s.ctx, s.target, []protocol.Decision{{ID: asked.ID, Decision: protocol.Approve}, {ID: "call_0", Decision: protocol.Approve}})
		s.refused(err, protocol.Conflict, "call_0")
		_, err = s.root().Decide(s.ctx, s.target, []protocol.Decision{{ID: asked.ID, Decision: "maybe"}, {ID: asked.ID, Decision: protocol.Reject}})
		s.refused(err, protocol.InvalidRequest, "decisions[0].decision", "decisions[1].id")
		s.parks(asksFirst)
		s.ran("")
	})
	m.runInBothFormats("one approval never covers two calls that the provider names alike", func(s *shop) {
		s.provide(callsThenResults(modeltest.Call{ID: "call_0", Name: "workers__refund"}))
		first := s.parkOnRefund(`{}`)
		s.approve(first)
		s.completes()
		s.send("again")
		second := s.parks(asksFirst)[0]
		s.approve(first)
		s.parks(asksFirst)
		s.approve(second)
		s.completes()
		s.equal("runs", []int{s.worker.Runs(first.ID), s.worker.Runs(second.ID), s.worker.Runs("call_0")}, []int{1, 1, 0})
	})
	m.runOnBoth("redefining a parked agent does not change what an approval runs", func(s *shop) {
		asked := s.parkOnRefund(`{}`)
		s.define(`{"tools": [], "policy": {"deny": ["*"]}}`)
		must.Get(s.root().Stop(s.ctx, s.target))(s.t)
		s.approve(asked)
		s.completes(`{"order":"A1"}`)
		s.send(refundOf("A2"))
		s.completes("There is no tool")
		s.ran("refund")
	})
	m.runOnBoth("a parked run sleeps, and holds nothing on its node", func(s *shop) {
		asked := s.parkOnRefund(`{"idle_timeout": 0.05}`)
		s.await("no goroutine", func() bool {
			_, err := s.root().Runtime(s.ctx, s.target.Agent)
			return protocol.TypeOf(err) == protocol.NotFound
		})
		asleep := s.Read(s.target)
		s.equal("asleep", []any{asleep.Status, asleep.Node, asleep.Interrupts}, []any{protocol.Parked, nil, []protocol.Interrupt{asked}})
		s.approve(asked)
		s.completes("A1")
	})
	m.runOnBoth("approval_timeout wakes a sleeper", func(s *shop) {
		s.offer(tooltest.Tool{Name: "refund"})
		s.define(`{"idle_timeout": 0.01, "policy": {"approval_timeout": 0.5}}`)
		s.send(refundOf("A1"))
		s.awaitLogged(protocol.EventRunCompleted, 1)
		s.completes("nobody decided")
		s.equal("resolved by", s.logged(protocol.EventInterruptResolved)[0].ResolvedBy.ID, "approval_timeout")
		s.ran("")
	})
	m.run("an approval that times out as its agent is stopped does not strand the run", func(s *shop) {
		s.offer(tooltest.Tool{Name: "refund"})
		s.define(`{"policy": {"approval_timeout": 0.3}}`)
		s.send(refundOf("A1"))
		s.await("the timeout", func() bool {
			if s.Read(s.target).Status == protocol.Parked {
				must.Get(s.root().Stop(s.ctx, s.target))(s.t)
			}
			return len(s.logged(protocol.EventInterruptResolved)) > 0
		})
		s.await("the run's end", func() bool {
			return !must.Get(s.root().Runs(s.ctx, s.target, protocol.PageBack{}))(s.t).Runs[0].FinishedAt.IsZero()
		})
	})
	m.run("conditions choose among allow, ask and deny", func(s *shop) {
		s.offer(tooltest.Tool{Name: "refund"})
		s.define(`{"policy": {"allow": ["workers/refund(amount <= 100)"], "deny": {"workers/refund(amount > 1000)": "ask the bank"}}}`)
		s.send(`/call workers__refund {"amount":100}`, `/call workers__refund {"amount":1001}`)
		s.completes(`{"amount":100}`, "ask the bank")
		s.equal("denied by", s.logged(protocol.EventToolCallDenied)[0].Decided.By, "hook")
		s.send(`/call workers__refund {"amount":101}`, `/call workers__refund {}`)
		s.parks(asksFirst, asksFirst)
		s.ran("refund")
	})
	m.runOnBoth("outside content makes allowed calls ask until a clear", func(s *shop) {
		s.offer(tooltest.Tool{Name: "browse", ReadOnly: true, OpenWorld: true}, tooltest.Tool{Name: "refund"}, tooltest.Tool{Name: "note"})
		s.define(`{"policy": {"allow": ["*"], "allow_after": {"outside": ["workers/note"]}}}`)
		s.send(`/call workers__browse {}`)
		s.completes()
		s.send(refundOf("A1"), `/call workers__note {}`)
		asked := s.parks(asksFirst)[0]
		s.equal("the interrupt", []any{asked.Name, asked.Labels}, []any{"workers/refund", []string{"outside"}})
		s.deny(asked, "")
		s.completes()
		must.Get(s.root().Clear(s.ctx, s.target))(s.t)
		s.send(refundOf("A1"))
		s.completes("A1")
		s.ran("browse note refund")
	})
}

// The provider fails the test unless its signed thinking and opaque fields come back as they were.
func TestApprovalsOutlastARestartOfTheWholeCluster(t *testing.T) {
	m := openMall(t, 3, runtimetest.Options{})
	asked := map[*shop]protocol.Interrupt{}
	for api, conversation := range map[modeltest.API]string{modeltest.Anthropic: "", modeltest.OpenAI: "C1"} {
		s := m.shop(t, conversation)
		s.api = api
		s.provide(callsThenResults(modeltest.Call{Name: "workers__refund", Arguments: `{"order":"A1"}`}))
		asked[s] = s.parkOnRefund(`{}`)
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
		found := s.Read(s.target)
		s.equal("after the restart", []any{found.Status, found.Node, found.Interrupts}, []any{protocol.Parked, nil, []protocol.Interrupt{interrupt}})
		s.approve(interrupt) // before its worker is back, which an approved call waits for
		s.connect(m.Nodes[0])
		s.completes("A1")
		s.ran("refund")
	}
}
