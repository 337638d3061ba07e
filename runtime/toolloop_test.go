package runtime_test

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

// startRefund leaves the shop with an allowed refund in flight, held at the gate that it returns with the call's ID.
func (s *shop) startRefund(definition string) (*tooltest.Gate, string) {
	s.t.Helper()
	gate := tooltest.NewGate()
	s.offer(shopTools(gate.Then)...)
	s.define(definition)
	s.send(refundOf("A1"))
	return gate, s.entered(gate)
}

func TestTheToolLoop(t *testing.T) {
	m := openMall(t, 1, runtimetest.Options{})
	m.run("eight calls run at once", func(s *shop) {
		gate := tooltest.NewGate()
		s.offer(shopTools(gate.Then)...)
		s.define(`{}`)
		s.send(slices.Repeat([]string{`/call workers__lookup {}`}, 11)...)
		for range 8 {
			s.entered(gate)
		}
		s.equal("calls in flight", len(must.Get(s.root().Calls(s.ctx, s.target))(s.t)), 8)
		s.equal("calls at the worker", len(s.worker.Calls()), 8)
		gate.Open()
		s.equal("results", strings.Count(s.completes().Text, "lookup done"), 11)
	})
	m.runOnBoth("kill ends one call, and the run goes on", func(s *shop) {
		_, call := s.startRefund(allowEverything)
		running := must.Get(s.root().Calls(s.ctx, s.target))(s.t)
		s.equal("calls", []any{len(running), running[0].ID, running[0].Name}, []any{1, call, "workers/refund"})
		s.refused(s.root().Kill(s.ctx, s.target, "call_0"), protocol.NotFound, "call_0")
		s.ok(s.root().Kill(s.ctx, s.target, call))
		s.completes("killed", "It may have run.")
		s.await("the worker to be told", func() bool { return s.worker.Cancelled(call) })

		must.Get(s.root().Stop(s.ctx, s.target))(s.t)
		_, err := s.root().Calls(s.ctx, s.target)
		s.refused(err, protocol.NotFound, "asleep")
		s.refused(s.root().Kill(s.ctx, s.target, call), protocol.NotFound, "asleep")
	})
	m.run("a turn's timeout calls off its calls", func(s *shop) {
		s.offer(shopTools(tooltest.NewGate().Then)...)
		s.define(`{"timeout": 0.2}`)
		s.send(`/call workers__lookup {}`)
		s.ends(protocol.RunFailed, "deadline_exceeded")
		s.holds(s.story(), "run.deadline_exceeded run.failed")
	})
	m.run("a slow call on a live owner runs once, whatever else happens", func(s *shop) {
		gate, _ := s.startRefund(`{"idle_timeout": 0.001, "policy": {"allow": ["*"]}}`)
		slow := s.last
		s.define(`{"idle_timeout": 0.001}`)
		s.connect(s.Nodes[0])
		s.last.Timeout = new(protocol.Seconds(0.3))
		s.ends(protocol.RunRunning)
		gate.Open()
		s.last = slow
		s.completes("refund done")
		s.ran("refund")
	})
	m.runOnBoth("a worker that drops leaves its calls to their hints", func(s *shop) {
		gate := tooltest.NewGate()
		s.offer(shopTools(gate.Then)...)
		s.define(allowEverything)
		s.send(`/call workers__lookup {}`, `/call workers__tag {}`, refundOf("A1"))
		keys := []string{s.entered(gate), s.entered(gate), s.entered(gate)}
		s.socket.Drop()
		<-s.socket.Done()
		gate.Open()
		s.connect(s.Nodes[0])
		doubt := s.parks(protocol.InDoubt)[0]
		s.ran("lookup lookup refund tag tag")
		s.approve(doubt)
		s.completes("lookup done", "tag done", "refund done")
		for _, key := range keys {
			s.equal("runs under one key", s.worker.Runs(key), 2)
		}
	})
	m.run("a call in doubt needs a new approval", func(s *shop) {
		gate := tooltest.NewGate()
		s.offer(shopTools(gate.Then)...)
		s.define(`{}`)
		s.send(refundOf("A1"))
		first := s.parks(asksFirst)[0]
		s.approve(first)
		s.entered(gate)
		s.socket.Drop()
		doubt := s.parks(protocol.InDoubt)[0]
		s.connect(s.Nodes[0])
		s.approve(first)
		s.equal("after the old approval again", s.parks(protocol.InDoubt), []protocol.Interrupt{doubt})
		s.equal("its error", s.logged(protocol.EventToolCallCompleted)[0].Error.Type, "in_doubt")
		s.deny(doubt, "I checked")
		s.completes("I checked", "It may have run.")
		s.ran("refund")
	})
	m.run("a hint that is withdrawn no longer lets a call run again", func(s *shop) {
		gate := tooltest.NewGate()
		s.offer(shopTools(gate.Then)...)
		s.define(allowEverything)
		s.send(`/call workers__tag {}`)
		s.entered(gate)
		s.socket.Drop()
		s.worker.SetTools(tooltest.Tool{Name: "tag"})
		s.connect(s.Nodes[0])
		s.parks(protocol.InDoubt)
		s.ran("tag")
	})
	m.runInBothFormats("a bad call never runs, and the model is told", func(s *shop) {
		s.provide(callsThenResults(
			modeltest.Call{Name: "workers__refund", Arguments: `{"order": 7}`},
			modeltest.Call{Name: "workers__refund", Arguments: `{"order": "A`},
			modeltest.Call{Name: "workers__steal"},
		))
		s.offer(tooltest.Tool{Name: "refund", Schema: `{"type": "object", "properties": {"order": {"type": "string"}}}`})
		s.define(`{}`)
		s.send("refund")
		s.equal("calls that did not run", strings.Count(s.completes("order", "no tool named").Text, "did not run"), 2)
		s.ran("")
	})
	m.runInBothFormats("the model sees safe names, and policy the real ones", func(s *shop) {
		s.provide(func(request modeltest.Request) modeltest.Reply {
			var calls []modeltest.Call
			for _, tool := range request.Tools {
				if calls = append(calls, modeltest.Call{Name: tool.Name}); !regexp.MustCompile(`^[\w-]{1,64}$`).MatchString(tool.Name) {
					s.t.Errorf("the model was shown %q", tool.Name)
				}
			}
			return callsThenResults(calls...)(request)
		})
		long := strings.Repeat("x", 70)
		s.offer(tooltest.Tool{Name: "a.b"}, tooltest.Tool{Name: "a_b"}, tooltest.Tool{Name: long + "1"}, tooltest.Tool{Name: long + "2"})
		s.define(`{"policy": {"allow": ["*"], "deny": ["workers/a.b"]}}`)
		s.send("call them all")
		s.completes("denies workers/a.b")
		s.ran("a_b " + long + "1 " + long + "2")
		s.equal("the tools of the next request", s.fake.Await(2).Tools, s.fake.Await(1).Tools)
	})
	m.runInBothFormats("every kind of result reaches the model", func(s *shop) {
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
		s.provide(callsThenResults(calls...))
		s.offer(tools...)
		s.define(`{}`)
		s.send("call them all")
		s.completes(expected...)
		run := must.Get(s.root().Runs(s.ctx, s.target, protocol.PageBack{}))(s.t).Runs[0]
		s.equal("calls and errors", []int64{run.ToolCalls, run.ToolErrors}, []int{7, 1})
	})
	m.run("a 10 MB result is cut before it is committed", func(s *shop) {
		s.offer(tooltest.Tool{Name: "dump", ReadOnly: true, Handle: tooltest.Answer(strings.Repeat("é", 5<<20))})
		s.define(`{}`)
		s.send(`/call workers__dump {}`)
		given := s.completes().Text
		if len(given) > protocol.MaxToolResultBytes || strings.HasSuffix(given, "é") || !s.logged(protocol.EventToolCallCompleted)[0].Tool.Call.Truncated {
			s.t.Errorf("the model got %d bytes, which end in %q", len(given), given[len(given)-80:])
		}
	})
	m.run("max_iterations ends a loop", func(s *shop) {
		s.provide(looksUpForever())
		s.offer(shopTools(nil)...)
		s.define(`{"max_iterations": 3}`)
		s.send("go")
		s.ends(protocol.RunFailed, "max_iterations")
		s.equal("model calls", len(s.fake.Requests()), 3)
	})
}

// BenchmarkToolTurn is a message, a model call, one call through a worker's socket, and the answer.
func BenchmarkToolTurn(b *testing.B) {
	for _, clients := range []int{1, 64} {
		b.Run(fmt.Sprint("clients=", clients), func(b *testing.B) {
			c := runtimetest.Start(b, 3, runtimetest.Options{})
			c.Connect(tooltest.NewWorker(tooltest.Tool{Name: "refund", Handle: tooltest.Answer("refunded")}), c.Nodes[2])
			definition := protocol.Definition{
				Model: "test:echo", Tools: []string{"workers/*"}, Policy: &protocol.Policy{Allow: protocol.Rules{{Pattern: "*"}}},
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
						target, began := protocol.Target{Agent: agent, Conversation: fmt.Sprint(n / int64(20*clients))}, time.Now()
						if reply, err := root.Reply(b.Context(), target, say(refundOf("A1"))); err != nil || reply.Text != "refunded" {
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
