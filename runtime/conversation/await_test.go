package conversation_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime"
	"github.com/wardrikd/wardrik/runtime/api"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

const (
	deferral = `{"content": [], "_meta": {"deferred": true}}`
	// takesDays lets each tool run, for as long as any may.
	takesDays = `{"policy": {"allow": ["*"]}, "tool_options": {"workers/*": {"timeout": 2592000}}}`
	export    = `/call workers__export {}`
)

func textResult(text string) protocol.CallResult {
	block, _ := json.Marshal(map[string]string{"type": "text", "text": text})
	return protocol.CallResult{Content: []json.RawMessage{block}}
}

// asWorker is a worker's operations. The fixture's own worker has the principal protocol.Deployment.
func asWorker(s *runtimetest.Fixture, principal, resources string) *api.Scope {
	grant := access.Grant{Principal: principal, Roles: []protocol.Role{protocol.Worker}, Resources: []string{resources}}
	return s.Runtime(s.Running()[0]).As(grant)
}

// deferExport leaves the run awaiting one call, and returns its ID.
func deferExport(s *runtimetest.Fixture, definition string, export tooltest.Tool, others ...tooltest.Tool) string {
	export.Name, export.Handle = "export", answerRaw(deferral)
	s.Offer(append(others, export)...)
	s.DefineAgent(definition)
	s.Send(`/call workers__export {}`)
	s.AwaitLogged(protocol.EventToolCallDeferred, 1)
	return s.Logged(protocol.EventToolCallDeferred)[0].Tool.Call.ID
}

func putToSleep(s *runtimetest.Fixture) {
	s.Equal("status", must.Get(s.Ops().Stop(s.Ctx, s.Target))(s.T).Status, protocol.Asleep)
}

func TestCallsThatWait(t *testing.T) {
	m := runtimetest.StartSuite(t, 3, runtimetest.Options{})
	m.Case("a deferred call sleeps, and takes one result from its worker", func(s *runtimetest.Fixture) {
		call := deferExport(s, takesDays, tooltest.Tool{})
		s.Await("it sleeps", func() bool { return s.Read(s.Target).Status == protocol.Asleep })
		now := s.Read(s.Target)
		s.Equal("shown", []any{now.Deferred, now.Activity.Doing[0].Type}, []any{1, protocol.EventToolCallDeferred})
		s.Equal("call", must.Get(s.Ops().Calls(s.Ctx, s.Target))(s.T)[0].ID, call)
		steps := must.Get(s.Ops().Timeline(s.Ctx, s.Target, protocol.PageBack{}))(s.T).Items[1].Steps
		s.Equal("deadline", steps[len(steps)-1].Until, now.Activity.Doing[0].Until)

		own, done := asWorker(s, protocol.Deployment, s.Org+"/*"), textResult("1,204 rows")
		s.Refused(asWorker(s, s.Org, s.Org+"/*").Finish(s.Ctx, s.Target, call, done), protocol.Forbidden, "that got")
		s.Refused(asWorker(s, protocol.Deployment, "other/*").Finish(s.Ctx, s.Target, call, done), protocol.NotFound)
		s.Refused(own.Finish(s.Ctx, s.Target, "call_0", done), protocol.NotFound, "call_0")
		huge := textResult(strings.Repeat("x", protocol.MaxToolResultBytes+1))
		s.Refused(own.Finish(s.Ctx, s.Target, call, huge), protocol.InvalidRequest, "too large")
		s.Refused(own.Finish(s.Ctx, s.Target, call, protocol.CallResult{}), protocol.InvalidRequest, "content")
		s.Equal("the log after refusals", s.Read(s.Target).Cursor, now.Cursor)

		s.OK(own.Finish(s.Ctx, s.Target, call, done))
		s.OK(own.Finish(s.Ctx, s.Target, call, done))
		s.Refused(own.Finish(s.Ctx, s.Target, call, textResult("none")), protocol.Conflict, "another result")
		s.Completes("1,204 rows")
		s.Ran("export")
	})
	m.Case("the timeout counts from the sending", func(s *runtimetest.Fixture) {
		deferExport(s, takesDays, tooltest.Tool{})
		until := s.Logged(protocol.EventToolCallDeferred)[0].Until
		for _, event := range s.Log() {
			if event.Type == protocol.EventToolCallStarted {
				s.Equal("its time", until.Sub(event.Time), 30*24*time.Hour)
			}
		}
	})
	m.Case("an image in a posted result reaches the model", func(s *runtimetest.Fixture) {
		s.Provide(func(request modeltest.Request) modeltest.Reply {
			if len(request.Results()) == 0 {
				return modeltest.Reply{Calls: []modeltest.Call{{Name: "workers__export", Arguments: `{}`}}}
			}
			return modeltest.Reply{Text: fmt.Sprint("images: ", len(request.Attachments()))}
		})
		call := deferExport(s, takesDays, tooltest.Tool{})
		image := json.RawMessage(`{"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgoAY2hhcnQ="}`)
		for range 2 {
			s.OK(s.Ops().Finish(s.Ctx, s.Target, call, protocol.CallResult{Content: []json.RawMessage{image}}))
		}
		s.Completes("images: 1")
		s.Equal("its bytes", len(must.Get(s.Ops().Attachment(s.Ctx, s.Target, call, 0))(s.T).Data), 14)
	})
	m.Case("a streamed reply outlasts the sleep", func(s *runtimetest.Fixture) {
		call := deferExport(s, takesDays, tooltest.Tool{})
		var last protocol.EventType
		for event, err := range must.Get(s.Ops().ReplyEvents(s.Ctx, s.Target, s.Last))(s.T) {
			s.OK(err)
			if last = event.Type; last == protocol.EventToolCallDeferred {
				putToSleep(s)
				finish := time.AfterFunc(300*time.Millisecond, func() {
					_ = s.Ops().Finish(s.Ctx, s.Target, call, textResult("done"))
				})
				defer finish.Stop()
			}
		}
		s.Equal("the last event", last, protocol.EventRunCompleted)
	})
	m.Case("the result may come before the deferral", func(s *runtimetest.Fixture) {
		posted := make(chan error, 1)
		s.Offer(tooltest.Tool{Name: "export", Handle: func(ctx context.Context, call tooltest.Call) tooltest.Result {
			worker := asWorker(s, protocol.Deployment, s.Org+"/*")
			posted <- worker.Finish(s.Ctx, s.Target, call.Meta.IdempotencyKey, textResult("early"))
			return answerRaw(deferral)(ctx, call)
		}})
		s.DefineAgent(runtimetest.AllowEverything)
		s.Send(export)
		s.Completes("early")
		s.OK(<-posted)
	})
	m.Case("a result keeps its tool's mark of outside content", func(s *runtimetest.Fixture) {
		call := deferExport(s, runtimetest.AllowEverything,
			tooltest.Tool{ReadOnly: true, OpenWorld: true}, tooltest.Tool{Name: "refund"})
		s.OK(s.Ops().Finish(s.Ctx, s.Target, call, textResult("a web page")))
		s.Completes("a web page")
		s.Send(runtimetest.RefundOf("A1"))
		s.Equal("labels", len(s.Parks(protocol.ToolApproval)[0].Labels), 1)
	})
	m.Case("past its deadline a call is settled by its hints", func(s *runtimetest.Fixture) {
		const brief = `{"idle_timeout": 0.001, "policy": {"allow": ["*"]}, "tool_options": {"*": {"timeout": 1}}}`
		call := deferExport(s, brief, tooltest.Tool{})
		s.AwaitLogged(protocol.EventRunInterrupted, 1) // with no Reply to keep it awake
		s.Holds(s.Parks(protocol.InDoubt)[0].Message, "no result came within 1s")
		s.Refused(s.Ops().Finish(s.Ctx, s.Target, call, textResult("late")), protocol.Conflict, "too late")
		s.Ran("export")
	})
	m.Case("kill and cancel reach a call that sleeps", func(s *runtimetest.Fixture) {
		call := deferExport(s, takesDays, tooltest.Tool{})
		putToSleep(s)
		s.OK(s.Ops().Kill(s.Ctx, s.Target, call))
		s.Completes("killed", "It may have run.")
		s.Refused(s.Ops().Finish(s.Ctx, s.Target, call, textResult("done")), protocol.Conflict, "already ended")

		s.Send(export)
		s.AwaitLogged(protocol.EventToolCallDeferred, 2)
		putToSleep(s)
		s.OK(s.Ops().Cancel(s.Ctx, s.Target, false))
		s.Ends(protocol.RunCancelled)
	})
	m.Case("a question does not wait behind a deferred call", func(s *runtimetest.Fixture) {
		s.Offer(tooltest.Tool{Name: "export", ReadOnly: true, Handle: answerRaw(deferral)}, tooltest.Tool{Name: "refund"})
		s.DefineAgent(`{}`)
		s.Send(export, runtimetest.RefundOf("A1"))
		asked := s.Parks(protocol.ToolApproval)[0]
		s.Refused(s.Ops().Finish(s.Ctx, s.Target, asked.ToolCallID, textResult("x")), protocol.Conflict, "not been sent")
		s.OK(s.Ops().Finish(s.Ctx, s.Target, s.Worker.Calls()[0].Meta.IdempotencyKey, textResult("exported")))
		s.Approve(s.Parks(protocol.ToolApproval)[0])
		s.Completes("exported", "A1")
	})
	m.Case("a held call is called off when it is killed", func(s *runtimetest.Fixture) {
		_, call := s.StartRefund(takesDays)
		awaitHeld(s)
		s.OK(s.Ops().Kill(s.Ctx, s.Target, call))
		s.Completes("killed")
		s.Await("the worker to be told", func() bool { return s.Worker.Cancelled(call) })
	})
	m.Case("a long call outlasts a move, a drain and the loss of its owner", func(s *runtimetest.Fixture) {
		gate, _ := s.StartRefund(takesDays) // its worker is on the last node
		awaitHeld(s)
		s.MoveTo(s.Nodes[2], true)
		s.OK(s.Ops().Drain(s.Ctx, s.Nodes[2].Name))
		s.Await("it leaves", func() bool { return s.Owner(s.Target) != s.Nodes[2] })
		owner := s.Owner(s.Target)
		s.Kill(owner)
		s.Await("it fails over", func() bool { return s.Owner(s.Target) != owner })
		gate.Open()
		s.Completes("refund done")
		s.Ran("refund")
		s.Equal("deferrals", len(s.Logged(protocol.EventToolCallDeferred)), 0)
	})
}

func TestACancelThatOvertakesAHandleStillStopsTheCall(t *testing.T) {
	held := make(chan struct{})
	s := runtimetest.StartSuite(t, 1, runtimetest.Options{Runtime: func(cfg *runtime.Config) {
		cfg.Tuning.Probe = func(ctx context.Context, at conversation.Point) {
			if at.Name == "after workers/refund" {
				close(held)
				<-ctx.Done()
			}
		}
	}}).Fixture(t, "")
	_, call := s.StartRefund(takesDays)
	<-held
	s.OK(s.Ops().Cancel(s.Ctx, s.Target, false))
	s.Await("the worker to be told", func() bool { return s.Worker.Cancelled(call) })
}

func awaitHeld(s *runtimetest.Fixture) {
	s.Await("the call is held", func() bool {
		calls, err := s.Ops().Calls(s.Ctx, s.Target)
		return err == nil && len(calls) == 1 && !calls[0].Until.IsZero()
	})
}

func TestToolsThatAreMissingOrChanged(t *testing.T) {
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{})
	missing := func(s *runtimetest.Fixture) (patterns []string) {
		for _, lacking := range must.Get(s.Ops().Nodes(s.Ctx))(s.T).MissingTools {
			if lacking.Agent == s.Target.Agent {
				patterns = lacking.Patterns
			}
		}
		return patterns
	}
	m.Case("a required tool is waited for, and then fails the run", func(s *runtimetest.Fixture) {
		const definition = `{"tools": ["workers/lookup"], "tool_options": {"workers/lookup": {"required": true%s}}}`
		s.OK(s.TryDefine(strings.Replace(definition, "%s", `, "timeout": 0.1`, 1)))
		s.Send("hello")
		s.Ends(protocol.RunFailed, "tools_unavailable", "workers/lookup")
		s.Equal("missing", s.Logged(protocol.EventRunStarted)[0].Missing, "[workers/lookup]")
		s.Equal("status", missing(s), "[workers/lookup]")

		s.OK(s.TryDefine(strings.Replace(definition, "%s", "", 1)))
		s.Send(`/call workers__lookup {}`)
		s.Offer(runtimetest.ShopTools(nil)...)
		s.Completes("lookup done")
		s.Equal("status", missing(s), "[]")
	})
	m.Case("a new agent's turn waits for a worker that starts with it", func(s *runtimetest.Fixture) {
		s.OK(s.TryDefine(`{"tools": ["workers/*"]}`))
		s.Send(`/call workers__lookup {}`)
		s.Offer(runtimetest.ShopTools(nil)...)
		s.Completes("lookup done")
	})
	m.Case("options that make no sense are refused", func(s *runtimetest.Fixture) {
		s.Refused(s.TryDefine(`{"tool_options": {"*": {"timeout": 2592001}}}`), protocol.InvalidRequest, "30 days")
		s.Refused(s.TryDefine(`{"tool_options": {"export": {}}}`), protocol.InvalidRequest, "workers/export")
	})
	m.Case("an approver changes the arguments", func(s *runtimetest.Fixture) {
		s.Offer(tooltest.Tool{Name: "refund", Schema: `{"type":"object","properties":{"amount":{"type":"number"}}}`})
		s.DefineAgent(`{"policy": {"deny": ["workers/refund(amount > 1000)"]}}`)
		s.Send(`/call workers__refund {"amount": 900}`)
		asked := s.Parks(protocol.ToolApproval)[0]
		approve := func(arguments string) error {
			return runtimetest.ErrorOf(s.Ops().Decide(s.Ctx, s.Target, []protocol.Decision{
				{ID: asked.ID, Decision: protocol.Approve, Arguments: new(json.RawMessage(arguments))},
			}))
		}
		for arguments, why := range map[string]string{
			`[90]`: "JSON object", `{"amount": "all"}`: "amount", `{"amount": 9000}`: "policy", `{}`: "policy",
		} {
			s.Refused(approve(arguments), protocol.InvalidRequest, why)
		}
		s.OK(errors.Join(approve(`{"amount": 90}`), approve(`{"amount":90}`)))
		s.Refused(approve(`{"amount": 91}`), protocol.Conflict, "already approved")
		s.Completes(`changed its arguments to: {"amount":90}`)
		s.Equal("what ran", string(s.Worker.Calls()[0].Arguments), `{"amount":90}`)
		s.Equal("the event", string(*s.Logged(protocol.EventInterruptResolved)[0].Arguments), `{"amount":90}`)
	})
	m.Case("a deny in Settings reaches a call that waits for a worker", func(s *runtimetest.Fixture) {
		asked := s.ParkOnRefund(`{}`)
		s.Socket.Drop()
		s.Await("the tool is gone", func() bool {
			return len(must.Get(s.Ops().Definition(s.Ctx, s.Target.Agent))(s.T).Missing) > 0
		})
		s.Approve(asked)
		s.Configure(func(settings *protocol.Settings) {
			deny := protocol.Policy{Deny: protocol.Rules{{Pattern: "workers/refund"}}}
			settings.Imposed = []protocol.Imposed{{Resources: []string{s.Org + "/*"}, Policy: deny}}
		})
		s.ConnectWorker(s.Nodes[0])
		s.Completes("denied by policy", "It did not run.")
		s.Ran("")
	})
}
