package conversation_test

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

func answerRaw(result string) tooltest.Handler {
	return func(context.Context, tooltest.Call) tooltest.Result {
		return tooltest.Result{Raw: json.RawMessage(result)}
	}
}

func TestTheToolLoop(t *testing.T) {
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{})
	m.Case("eight calls run at once", func(s *runtimetest.Fixture) {
		gate := tooltest.NewGate()
		s.Offer(runtimetest.ShopTools(gate.Then)...)
		s.DefineAgent(`{}`)
		s.Send(slices.Repeat([]string{`/call workers__lookup {}`}, 11)...)
		for range 8 {
			s.Entered(gate)
		}
		s.Equal("calls in flight", len(must.Get(s.Ops().Calls(s.Ctx, s.Target))(s.T)), 8)
		s.Equal("calls at the worker", len(s.Worker.Calls()), 8)
		gate.Open()
		s.Equal("results", strings.Count(s.Completes().Text, "lookup done"), 11)
	})
	m.CaseOnBoth("kill ends one call, and the run goes on", func(s *runtimetest.Fixture) {
		_, call := s.StartRefund(runtimetest.AllowEverything)
		running := must.Get(s.Ops().Calls(s.Ctx, s.Target))(s.T)
		s.Equal("calls", []any{len(running), running[0].ID, running[0].Name}, []any{1, call, "workers/refund"})
		s.Refused(s.Ops().Kill(s.Ctx, s.Target, "call_0"), protocol.NotFound, "call_0")
		s.OK(s.Ops().Kill(s.Ctx, s.Target, call))
		s.Completes("killed", "It may have run.")
		s.Await("the worker to be told", func() bool { return s.Worker.Cancelled(call) })

		must.Get(s.Ops().Stop(s.Ctx, s.Target))(s.T)
		_, err := s.Ops().Calls(s.Ctx, s.Target)
		s.Refused(err, protocol.NotFound, "asleep")
		s.Refused(s.Ops().Kill(s.Ctx, s.Target, call), protocol.NotFound, "asleep")
	})
	m.Case("a turn's timeout calls off its calls", func(s *runtimetest.Fixture) {
		s.Offer(runtimetest.ShopTools(tooltest.NewGate().Then)...)
		s.DefineAgent(`{"timeout": 0.2}`)
		s.Send(`/call workers__lookup {}`)
		s.Ends(protocol.RunFailed, "deadline_exceeded")
		s.Holds(s.EventNames(), "run.deadline_exceeded run.failed")
	})
	m.Case("a slow call on a live owner runs once, whatever else happens", func(s *runtimetest.Fixture) {
		gate, _ := s.StartRefund(`{"idle_timeout": 0.001, "policy": {"allow": ["*"]}}`)
		slow := s.Last
		s.DefineAgent(`{"idle_timeout": 0.001}`)
		s.ConnectWorker(s.Nodes[0])
		s.Last.Timeout = new(protocol.Seconds(0.3))
		s.Ends(protocol.RunRunning)
		gate.Open()
		s.Last = slow
		s.Completes("refund done")
		s.Ran("refund")
	})
	m.CaseOnBoth("a worker that drops leaves its calls to their hints", func(s *runtimetest.Fixture) {
		gate := tooltest.NewGate()
		s.Offer(runtimetest.ShopTools(gate.Then)...)
		s.DefineAgent(runtimetest.AllowEverything)
		s.Send(`/call workers__lookup {}`, `/call workers__tag {}`, runtimetest.RefundOf("A1"))
		keys := []string{s.Entered(gate), s.Entered(gate), s.Entered(gate)}
		s.Socket.Drop()
		<-s.Socket.Done()
		gate.Open()
		s.ConnectWorker(s.Nodes[0])
		doubt := s.Parks(protocol.InDoubt)[0]
		s.Ran("lookup lookup refund tag tag")
		s.Approve(doubt)
		s.Completes("lookup done", "tag done", "refund done")
		for _, key := range keys {
			s.Equal("runs under one key", s.Worker.Runs(key), 2)
		}
	})
	m.Case("a call in doubt needs a new approval", func(s *runtimetest.Fixture) {
		gate := tooltest.NewGate()
		s.Offer(runtimetest.ShopTools(gate.Then)...)
		s.DefineAgent(`{}`)
		s.Send(runtimetest.RefundOf("A1"))
		first := s.Parks(runtimetest.AsksFirst)[0]
		s.Approve(first)
		s.Entered(gate)
		s.Socket.Drop()
		doubt := s.Parks(protocol.InDoubt)[0]
		s.ConnectWorker(s.Nodes[0])
		s.Approve(first)
		s.Equal("after the old approval again", s.Parks(protocol.InDoubt), []protocol.Interrupt{doubt})
		s.Equal("its error", s.Logged(protocol.EventToolCallCompleted)[0].Error.Type, "in_doubt")
		s.Deny(doubt, "I checked")
		s.Completes("I checked", "It may have run.")
		s.Ran("refund")
	})
	m.Case("a hint that is withdrawn no longer lets a call run again", func(s *runtimetest.Fixture) {
		gate := tooltest.NewGate()
		s.Offer(runtimetest.ShopTools(gate.Then)...)
		s.DefineAgent(runtimetest.AllowEverything)
		s.Send(`/call workers__tag {}`)
		s.Entered(gate)
		s.Socket.Drop()
		s.Worker.SetTools(tooltest.Tool{Name: "tag"})
		s.ConnectWorker(s.Nodes[0])
		s.Parks(protocol.InDoubt)
		s.Ran("tag")
	})
	m.CaseInBothFormats("a bad call never runs, and the model is told", func(s *runtimetest.Fixture) {
		s.Provide(runtimetest.CallsThenResults(
			modeltest.Call{Name: "workers__refund", Arguments: `{"order": 7}`},
			modeltest.Call{Name: "workers__refund", Arguments: `{"order": "A`},
			modeltest.Call{Name: "workers__steal"},
		))
		s.Offer(tooltest.Tool{
			Name: "refund", Schema: `{"type": "object", "properties": {"order": {"type": "string"}}}`,
		})
		s.DefineAgent(`{}`)
		s.Send("refund")
		s.Equal("calls that did not run", strings.Count(s.Completes("order", "no tool named").Text, "did not run"), 2)
		s.Ran("")
	})
	m.CaseInBothFormats("the model sees safe names, and policy the real ones", func(s *runtimetest.Fixture) {
		s.Provide(func(request modeltest.Request) modeltest.Reply {
			var calls []modeltest.Call
			for _, tool := range request.Tools {
				calls = append(calls, modeltest.Call{Name: tool.Name})
				if !regexp.MustCompile(`^[\w-]{1,64}$`).MatchString(tool.Name) {
					s.T.Errorf("the model was shown %q", tool.Name)
				}
			}
			return runtimetest.CallsThenResults(calls...)(request)
		})
		long := strings.Repeat("x", 70)
		s.Offer(tooltest.Tool{Name: "a.b"}, tooltest.Tool{Name: "a_b"}, tooltest.Tool{Name: long + "1"},
			tooltest.Tool{Name: long + "2"})
		s.DefineAgent(`{"policy": {"allow": ["*"], "deny": ["workers/a.b"]}}`)
		s.Send("call them all")
		s.Completes("denies workers/a.b")
		s.Ran("a_b " + long + "1 " + long + "2")
		s.Equal("the tools of the next request", s.Provider.Await(2).Tools, s.Provider.Await(1).Tools)
	})
	m.CaseInBothFormats("every kind of result reaches the model", func(s *runtimetest.Fixture) {
		var tools []tooltest.Tool
		var calls []modeltest.Call
		var expected []string
		for shown, result := range map[string]string{
			"plain words":    `{"content": [{"type": "text", "text": "plain words"}]}`,
			"image/png":      `{"content": [{"type": "image", "mimeType": "image/png", "data": "AAAA"}]}`,
			"audio/wav":      `{"content": [{"type": "audio", "mimeType": "audio/wav", "data": "AAAA"}]}`,
			"in a file":      `{"content": [{"type": "resource", "resource": {"uri": "file:///a", "text": "in a file"}}]}`,
			"file:///linked": `{"content": [{"type": "resource_link", "uri": "file:///linked", "name": "b"}]}`,
			`{"total":3}`:    `{"content": [], "structuredContent": {"total": 3}}`,
			"card declined":  `{"content": [{"type": "text", "text": "card declined"}], "structuredContent": {"code": 5}, "isError": true}`,
		} {
			name := fmt.Sprint("tool", len(tools))
			tools = append(tools, tooltest.Tool{Name: name, ReadOnly: true, Handle: answerRaw(result)})
			calls, expected = append(calls, modeltest.Call{Name: "workers__" + name}), append(expected, shown)
		}
		s.Provide(runtimetest.CallsThenResults(calls...))
		s.Offer(tools...)
		s.DefineAgent(`{}`)
		s.Send("call them all")
		s.Completes(expected...)
		run := must.Get(s.Ops().Runs(s.Ctx, s.Target, protocol.PageBack{}))(s.T).Runs[0]
		s.Equal("calls and errors", []int64{run.ToolCalls, run.ToolErrors}, []int{7, 1})
	})
	m.Case("a 10 MB result is cut before it is committed", func(s *runtimetest.Fixture) {
		s.Offer(tooltest.Tool{Name: "dump", ReadOnly: true, Handle: tooltest.Answer(strings.Repeat("é", 5<<20))})
		s.DefineAgent(`{}`)
		s.Send(`/call workers__dump {}`)
		given := s.Completes().Text
		if len(given) > protocol.MaxToolResultBytes || strings.HasSuffix(given, "é") ||
			!s.Logged(protocol.EventToolCallCompleted)[0].Tool.Call.Truncated {
			s.T.Errorf("the model got %d bytes, which end in %q", len(given), given[len(given)-80:])
		}
	})
	m.Case("max_iterations ends a loop", func(s *runtimetest.Fixture) {
		s.Provide(looksUpForever())
		s.Offer(runtimetest.ShopTools(nil)...)
		s.DefineAgent(`{"max_iterations": 3}`)
		s.Send("go")
		s.Ends(protocol.RunFailed, "max_iterations")
		s.Equal("model calls", len(s.Provider.Requests()), 3)
	})
}

// BenchmarkToolTurn is a message, a model call, one call through a worker's socket, and the answer.
func BenchmarkToolTurn(b *testing.B) {
	for _, clients := range []int{1, 64} {
		b.Run(fmt.Sprint("clients=", clients), func(b *testing.B) {
			c := runtimetest.Start(b, 3, runtimetest.Options{})
			c.Connect(tooltest.NewWorker(tooltest.Tool{Name: "refund", Handle: tooltest.Answer("refunded")}),
				c.Nodes[2])
			definition := protocol.Definition{
				Model: "test:echo", Tools: []string{"workers/*"},
				Policy: &protocol.Policy{Allow: protocol.Rules{{Pattern: "*"}}},
			}
			agents := make([]protocol.AgentID, clients)
			for i := range agents {
				agents[i] = protocol.AgentID(fmt.Sprint("bench/agent", i))
				must.Get(c.Root(c.Nodes[0]).Define(b.Context(), agents[i], definition))(b)
			}
			c.AwaitTools(agents[0])

			var turns atomic.Int64
			var running sync.WaitGroup
			latencies := make([]time.Duration, b.N)
			b.ResetTimer()
			for i, agent := range agents {
				running.Go(func() {
					root := c.Root(c.Nodes[i%len(c.Nodes)])
					for n := turns.Add(1); n <= int64(b.N); n = turns.Add(1) {
						// A new conversation now and then keeps the history short, whatever b.N is.
						target, began := protocol.Target{
							Agent: agent, Conversation: fmt.Sprint(n / int64(20*clients)),
						}, time.Now()
						if reply, err := root.Reply(b.Context(), target,
							runtimetest.Say(runtimetest.RefundOf("A1"))); err != nil || reply.Text != "refunded" {
							b.Errorf("%v, %+v", err, reply)
							return
						}
						latencies[n-1] = time.Since(began)
					}
				})
			}
			running.Wait()
			b.StopTimer()
			slices.Sort(latencies)
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "turns/s")
			b.ReportMetric(latencies[b.N/2].Seconds()*1000, "p50-ms")
			b.ReportMetric(latencies[b.N*99/100].Seconds()*1000, "p99-ms")
		})
	}
}
