package runtimetest

import (
	"strings"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

// AsksFirst is why a run waits when a tool needs approval.
const AsksFirst = protocol.ToolApproval

// RefundOf is a line that makes test:echo call the refund tool.
func RefundOf(order string) string { return `/call workers__refund {"order":"` + order + `"}` }

// ParkOnRefund defines the agent, and leaves its run waiting for a refund's approval.
func (s *Fixture) ParkOnRefund(definition string) protocol.Interrupt {
	s.T.Helper()
	s.Offer(tooltest.Tool{Name: "refund"})
	s.DefineAgent(definition)
	s.Send(RefundOf("A1"))
	return s.Parks(AsksFirst)[0]
}

// Costing100 makes each of a model's answers use 100 tokens.
func Costing100(respond modeltest.Responder) modeltest.Responder {
	return func(request modeltest.Request) modeltest.Reply {
		reply := respond(request)
		reply.Usage = model.Usage{Input: 90, Output: 10}
		return reply
	}
}

// Endless is a message that test:echo starts to answer at once, and takes an hour over.
const Endless = "first second\n/slow 3600000"

// CallsThenResults makes the calls whenever it is sent a message, with opaque data that must come back, and answers
// with their results.
func CallsThenResults(calls ...modeltest.Call) modeltest.Responder {
	return func(request modeltest.Request) modeltest.Reply {
		results := request.Results()
		if len(results) == 0 {
			return modeltest.Reply{Reasoning: "this needs tools", Text: "one moment", Calls: calls, Sealed: true}
		}
		texts := make([]string, len(results))
		for i, result := range results {
			texts[i] = result.Text
		}
		return modeltest.Reply{Text: strings.Join(texts, "\n")}
	}
}

// ShopTools are a read-only tool, an idempotent one and one that changes things. Each passes through hold, and answers
// with its name.
func ShopTools(hold func(tooltest.Handler) tooltest.Handler) []tooltest.Tool {
	tools := []tooltest.Tool{{Name: "lookup", ReadOnly: true}, {Name: "tag", Idempotent: true}, {Name: "refund"}}
	for i := range tools {
		tools[i].Handle = tooltest.Answer(tools[i].Name + " done")
		if hold != nil {
			tools[i].Handle = hold(tools[i].Handle)
		}
	}
	return tools
}

// CallsEachShopTool is a model that calls the three at once.
func CallsEachShopTool() modeltest.Responder {
	return CallsThenResults(modeltest.Call{Name: "workers__lookup"}, modeltest.Call{Name: "workers__tag"},
		modeltest.Call{Name: "workers__refund"})
}

// AllowEverything is a definition whose tools need no approval.
const AllowEverything = `{"policy": {"allow": ["*"]}}`

// Say is a request for a reply to a message.
func Say(content string) protocol.ReplyRequest {
	return protocol.ReplyRequest{Ask: protocol.Ask{Content: content}}
}

// StartRefund defines the agent, and holds a refund at the worker. It returns the gate and the call's ID.
func (s *Fixture) StartRefund(definition string) (*tooltest.Gate, string) {
	s.T.Helper()
	gate := tooltest.NewGate()
	s.Offer(ShopTools(gate.Then)...)
	s.DefineAgent(definition)
	s.Send(RefundOf("A1"))
	return gate, s.Entered(gate)
}
