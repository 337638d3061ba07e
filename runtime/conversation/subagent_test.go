package conversation_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime"
	"github.com/wardrikd/wardrik/runtime/api"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

// handTo is a line that makes test:echo call a subagent.
func handTo(name string, lines ...string) string {
	content, _ := json.Marshal(strings.Join(lines, "\n"))
	return fmt.Sprintf(`/call subagents__%s {"content":%s}`, name, content)
}

// agentBeside is the main conversation of another agent of the fixture's org.
func agentBeside(s *runtimetest.Fixture, name string) *runtimetest.Fixture {
	other := *s
	other.Target = protocol.Target{Agent: protocol.AgentID(s.Org + "/" + name)}
	return &other
}

// calling is a definition whose subagent "child" is that agent, with more fields.
func calling(child *runtimetest.Fixture, more string) string {
	return fmt.Sprintf(`{"subagents": {"child": {"agent": %q}}%s}`, child.Target.Agent, more)
}

// family defines the fixture's agent as the parent of billing, whose refunds need approval.
func family(s *runtimetest.Fixture) (billing *runtimetest.Fixture) {
	s.Offer(tooltest.Tool{Name: "refund"}, tooltest.Tool{Name: "browse", ReadOnly: true, OpenWorld: true})
	billing = agentBeside(s, "billing")
	billing.DefineAgent(`{}`)
	s.DefineAgent(calling(billing, ""))
	return billing
}

// calledBy is the conversation that a parent's nth call began.
func calledBy(parent, child *runtimetest.Fixture, n int) *runtimetest.Fixture {
	parent.AwaitLogged(protocol.EventToolCallDeferred, n+1)
	return child.Beside(parent.Logged(protocol.EventToolCallDeferred)[n].Tool.Call.ID)
}

func runsOf(s *runtimetest.Fixture) protocol.Runs {
	return must.Get(s.Ops().Runs(s.Ctx, s.Target, protocol.PageBack{}))(s.T)
}

func actingAs(s *runtimetest.Fixture, resource string, roles ...protocol.Role) *api.Scope {
	grant := access.Grant{Principal: s.Org + "/@ann", Roles: roles, Resources: []string{resource}}
	return s.Runtime(s.Running()[0]).As(grant)
}

func TestSubagents(t *testing.T) {
	spans := tracetest.NewSpanRecorder()
	tracing := trace.NewTracerProvider(trace.WithSpanProcessor(spans))
	m := runtimetest.StartSuite(t, 3, runtimetest.Options{
		Runtime: func(cfg *runtime.Config) { cfg.TracerProvider = tracing },
	})

	m.Case("children run at once on other nodes, in one trace", func(s *runtimetest.Fixture) {
		gate := tooltest.NewGate()
		s.Offer(tooltest.Tool{Name: "lookup", ReadOnly: true, Handle: gate.Then(tooltest.Answer("in stock"))})
		stock := agentBeside(s, "stock")
		stock.DefineAgent(`{}`)
		s.DefineAgent(calling(stock, ""))
		stock.MoveTo(s.Elsewhere(), false)
		s.Send(handTo("child", "/call workers__lookup {}"), handTo("child", "/call workers__lookup {}"))
		s.Entered(gate)
		s.Entered(gate)
		gate.Open()
		reply := s.Completes()
		s.Equal("results", strings.Count(reply.Text, `"content":"in stock"`), 2)
		s.Equal("the parent's own answers", len(s.Logged(protocol.EventMessageCompleted)), 2)

		child := calledBy(s, stock, 0)
		want := protocol.Parent{Agent: s.Target.Agent, Run: reply.Run, Call: child.Target.Conversation}
		s.Equal("the run's parent", *runsOf(child).Runs[0].Parent, want)
		s.Equal("the summary's parent", *s.Read(child.Target).Parent, want)
		s.Equal("the child's status", s.Read(child.Target).Status, protocol.Asleep)
		s.Await("the children's spans are beneath the parent's", func() bool {
			beneath := 0
			for _, span := range spans.Ended() {
				if span.Name() == "invoke_agent "+string(stock.Target.Agent) && span.Parent().IsValid() &&
					span.SpanContext().TraceID().String() == reply.Run {
					beneath++
				}
			}
			return beneath == 2
		})
	})

	m.Case("a handle goes on in its conversation, and only from where it came", func(s *runtimetest.Fixture) {
		billing := family(s)
		s.Send(handTo("child", "one"))
		s.Completes("one")
		child := calledBy(s, billing, 0)
		again := fmt.Sprintf(`/call subagents__child {"content":"two","conversation":%q}`, child.Target.Conversation)
		s.Send(again, again)
		s.Completes(`"two"`, "still answering another call")
		s.Equal("runs", runsOf(child).Totals.Runs, 2)
		stranger := s.Beside("other")
		stranger.Send(again)
		stranger.Completes("not from an earlier result")
		stranger.EditRows(func(tx *rows.Tx, c rows.Conversation) {
			s.Equal("who began it", tx.Head(c).Began.Principal, protocol.Deployment)
		})
	})

	m.Case("a grandchild's approval shows on the root, and takes its own approver", func(s *runtimetest.Fixture) {
		billing, middle := family(s), agentBeside(s, "middle")
		middle.DefineAgent(calling(billing, ""))
		s.DefineAgent(calling(middle, ""))
		s.Send(handTo("child", handTo("child", runtimetest.RefundOf("A1"))))
		asked := s.Parks(runtimetest.AsksFirst)[0]
		s.Equal("who asks", asked.Agent, billing.Target.Agent)
		s.Equal("its parent", asked.Parent.Agent, middle.Target.Agent)
		s.MoveTo(s.Elsewhere(), true)
		s.Equal("the arguments after a move", string(s.Parks(runtimetest.AsksFirst)[0].Arguments), `{"order":"A1"}`)

		selection := protocol.Selection{
			Agents: []protocol.AgentID{billing.Target.Agent, middle.Target.Agent, s.Target.Agent},
		}
		inbox := must.Get(s.Ops().Interrupts(s.Ctx, selection, protocol.Page{}))(s.T).Interrupts
		if len(inbox) != 1 || len(inbox[0].Interrupt.Chain) != 2 {
			s.T.Fatalf("the inbox has %+v", inbox)
		}
		s.Equal("the chain's root", inbox[0].Interrupt.Chain[0].Agent, s.Target.Agent)
		_, err := actingAs(s, s.Target.Agent.Resource(), protocol.Approver).Approve(s.Ctx, s.Target, asked.ID, "")
		s.Refused(err, protocol.Forbidden, "billing")
		s.Approve(asked)
		s.Completes("A1")
		s.Approve(asked)
		s.Ran("refund")
	})

	m.Case("the end of a parent cancels its children", func(s *runtimetest.Fixture) {
		s = s.Beside("C1")
		billing := family(s)
		for _, end := range []func(call string) error{
			func(string) error { return s.Ops().Cancel(s.Ctx, s.Target, false) },
			func(call string) error { return s.Ops().Kill(s.Ctx, s.Target, call) },
			func(string) error { return s.Ops().ForgetConversation(s.Ctx, s.Target) },
			func(string) error { return s.Ops().Forget(s.Ctx, s.Target.Agent) },
		} {
			s.Send(handTo("child", runtimetest.RefundOf("A1")))
			child := billing.Beside(s.Parks(runtimetest.AsksFirst)[0].Conversation)
			s.OK(end(child.Target.Conversation))
			child.AwaitLogged(protocol.EventRunCancelled, 1)
		}
		s.Ran("")
		billing.Await("no row is left of the calls", func() bool {
			left := 0
			billing.EditRows(func(tx *rows.Tx, c rows.Conversation) {
				tx.Scan(fsm.Prefix(c.Agent.Prefix()+"b"), func(string, fsm.Row) bool { left++; return true })
			})
			return left == 0
		})
	})

	m.Case("the end of a child is an error result", func(s *runtimetest.Fixture) {
		billing := family(s)
		s.Send(handTo("child", runtimetest.Endless))
		child := calledBy(s, billing, 0)
		child.AwaitLogged(protocol.EventMessageStarted, 1)
		s.OK(s.Ops().Cancel(s.Ctx, child.Target, false))
		s.Completes("was cancelled")

		s.Send(handTo("child", runtimetest.Endless))
		child = calledBy(s, billing, 1)
		child.AwaitLogged(protocol.EventMessageStarted, 1)
		s.OK(s.Ops().ForgetConversation(s.Ctx, child.Target))
		s.Completes("was cancelled")

		billing.DefineAgent(`{"timeout": 0.05}`)
		s.Send(handTo("child", runtimetest.Endless))
		s.Completes("failed: deadline_exceeded")

		billing.DefineAgent(`{}`)
		s.Send(handTo("child", runtimetest.Endless))
		calledBy(s, billing, 3)
		s.OK(s.Ops().Forget(s.Ctx, billing.Target.Agent))
		s.Completes("was forgotten before it answered")
		s.Equal("errors", runsOf(s).Runs[0].ToolErrors, 1)

		billing.DefineAgent(`{}`)
		s.Send(handTo("child", "hello"))
		s.Completes("must be defined again")
		s.Equal("missing", must.Get(s.Ops().Definition(s.Ctx, s.Target.Agent))(s.T).Missing, "[subagents/child]")
	})

	m.Case("a call's timeout cancels its child, and nobody else can answer it", func(s *runtimetest.Fixture) {
		billing := family(s)
		s.Send(handTo("child", runtimetest.Endless))
		call := calledBy(s, billing, 0).Target.Conversation
		s.Refused(s.Ops().Finish(s.Ctx, s.Target, call, protocol.CallResult{Structured: []byte(`{}`)}), protocol.Conflict)
		s.OK(s.Ops().Cancel(s.Ctx, s.Target, false))

		s.DefineAgent(calling(billing, `, "tool_options": {"subagents/*": {"timeout": 0.1}}`))
		s.Send(handTo("child", runtimetest.Endless))
		s.Completes("gave no answer within")
		calledBy(s, billing, 1).AwaitLogged(protocol.EventRunCancelled, 1)
	})

	m.Case("a cost counts in the parent's run and both budgets, and once in totals", func(s *runtimetest.Fixture) {
		s.Provide(runtimetest.Costing100(func(request modeltest.Request) modeltest.Reply {
			if len(request.Tools) == 0 || len(request.Results()) > 0 {
				return modeltest.Reply{Text: "done"}
			}
			return modeltest.Reply{Calls: []modeltest.Call{{Name: "subagents__child", Arguments: `{"content":"go"}`}}}
		}))
		billing := agentBeside(s, "billing")
		billing.DefineAgent(`{}`)
		s.DefineAgent(calling(billing, `, "policy": {"budget": {"tokens": 300, "per": "total"}}`))
		s.Send("go")
		s.Completes("done")
		runs := runsOf(s)
		s.Equal("the run", runs.Runs[0].CostMicroUSD, 300)
		s.Equal("its subagents' part", runs.Runs[0].Delegated.CostMicroUSD, 100)
		s.Equal("the totals", runs.Totals.CostMicroUSD, 200)
		s.Equal("the parent's spend", s.Read(s.Target).SpentToday.Tokens, 200)
		usage := must.Get(s.Ops().Usage(s.Ctx, s.Target.Agent))(s.T)
		s.Equal("its usage today, in total and of its budget",
			[]int64{usage.Today.Tokens, usage.Total.Tokens, usage.Budgets[0].Spent.Tokens}, "[200 200 300]")
		s.Equal("the child's spend", s.Read(billing.Target).SpentToday.Tokens, 100)
		s.Send("go")
		s.Parks(protocol.ModelApproval)
	})

	m.Case("outside content travels both ways", func(s *runtimetest.Fixture) {
		billing := family(s)
		outside := func(of *runtimetest.Fixture) (marked bool) {
			of.EditRows(func(tx *rows.Tx, c rows.Conversation) { marked = tx.Head(c).Outside })
			return marked
		}
		for n, step := range []struct {
			task          string
			parent, child bool
		}{{"hello", false, false}, {"/call workers__browse {}", true, true}, {"hello", true, true}} {
			s.Send(handTo("child", step.task))
			s.Completes()
			s.Equal("the parent", outside(s), step.parent)
			s.Equal("the child", outside(calledBy(s, billing, n)), step.child)
		}
	})

	m.Case("a cycle ends at the limit on depth, and is metered once", func(s *runtimetest.Fixture) {
		billing := family(s)
		billing.DefineAgent(calling(s, ""))
		task := "bottom"
		for range turn.MaxDepth {
			task = handTo("child", task)
		}
		s.Send(task)
		s.Completes(`bottom`)
		run := runsOf(s).Runs[0]
		s.EditRows(func(tx *rows.Tx, c rows.Conversation) {
			used := fsm.Counters(tx.Get(c.Agent.Prefix()+"mt").Value, 4)
			s.Equal("what counts against its budget", used[0]+used[2], run.InputTokens+run.OutputTokens)
		})
		s.Send(handTo("child", task))
		s.Completes("nest 5 deep at most")
	})

	m.Case("a child cannot exceed its share of the tree", func(s *runtimetest.Fixture) {
		s.DefineAgent(calling(s, ""))
		// Each level keeps half, so the fifth run has 15 calls to make.
		task := strings.TrimSpace(strings.Repeat(handTo("child", "leaf")+"\n", 16))
		for range turn.MaxDepth - 1 {
			task = handTo("child", task)
		}
		s.Send(task)
		reply := s.Completes("share is used up")
		s.Equal("leaves", strings.Count(reply.Text, "leaf"), 15)
	})

	m.Case("another org's child has no principal", func(s *runtimetest.Fixture) {
		far := m.Fixture(s.T, "")
		far.Offer(tooltest.Tool{Name: "lookup", ReadOnly: true})
		far.DefineAgent(`{}`)
		s.DefineAgent(calling(far, ""))
		s.Send(handTo("child", "/call workers__lookup {}"))
		s.Completes()
		s.Equal("across orgs", far.Worker.Calls()[0].Meta.Principal, "")

		family(s)
		s.Send(handTo("child", "/call workers__browse {}"))
		s.Completes()
		s.Equal("within one", s.Worker.Calls()[0].Meta.Principal, protocol.Deployment)
	})

	m.Case("bad entries are refused", func(s *runtimetest.Fixture) {
		billing := family(s)
		s.Refused(s.TryDefine(calling(agentBeside(s, "nobody"), "")), protocol.InvalidRequest, "subagents.child.agent")
		s.Refused(s.TryDefine(`{"subagents": {"a b": {"agent": "x"}}}`), protocol.InvalidRequest, "letters")
		s.Refused(s.TryDefine(`{"subagents": {"a": {}}}`), protocol.InvalidRequest, "subagents.a.agent")
		entries := map[string]protocol.Subagent{"b": {Agent: billing.Target.Agent}}
		d := protocol.Definition{Model: s.Model, Subagents: entries}
		for _, caller := range []*api.Scope{
			actingAs(s, s.Target.Agent.Resource(), protocol.Definer, protocol.Messenger),
			actingAs(s, s.Org+"/*", protocol.Definer),
		} {
			_, err := caller.Define(s.Ctx, s.Target.Agent, d)
			s.Refused(err, protocol.InvalidRequest, "not its messenger")
		}
	})

	m.Case("the leader delivers what a sender left, once and in order", func(s *runtimetest.Fixture) {
		s.DefineAgent(`{}`)
		s.EditRows(func(tx *rows.Tx, c rows.Conversation) {
			for step := range 20 {
				message := turn.Message{ID: fmt.Sprint("m", step), Texts: []string{fmt.Sprint(step)}}
				post := turn.Post{To: c.Address(), Message: &message}
				tx.Post(c.Agent.Conversation("sender"), fsm.Position(step), time.Now(), []turn.Post{post})
			}
		})
		s.AwaitLogged(protocol.EventRunCompleted, 20)
		for i, created := range s.Logged(protocol.EventMessageCreated) {
			s.Equal("message", created.Message.Text(), i)
		}
	})

	treeCostCases(m)
	followUpCases(m)
}
