package turn

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// Who denied a call, as tool_call.denied spells it.
const (
	byPolicy = "hook"
	byPerson = "person"
)

// open emits tool_call.started, unless one still waits for its tool_call.completed.
func (m *machine) open(call *Call) {
	if !call.Open {
		call.Open = true
		started := call.tool()
		started.Call.Arguments = call.Arguments
		m.emit(protocol.EventToolCallStarted, call.subject(), protocol.EventData{Tool: started})
	}
}

// close emits tool_call.completed if the call is open.
func (m *machine) close(call *Call, ended *protocol.Tool, failure *protocol.Error, cost *protocol.Cost) {
	if !call.Open {
		return
	}
	call.Open = false
	data := protocol.EventData{Tool: ended, Status: "ok", Error: failure, Cost: cost}
	if failure != nil {
		data.Status = "error"
	}
	m.emit(protocol.EventToolCallCompleted, call.subject(), data)
}

// settle ends a call with an outcome, which is an error unless kind is empty.
func (m *machine) settle(call *Call, outcome tool.Outcome, kind protocol.ErrorType) {
	var cost *protocol.Cost
	if outcome.CostMicroUSD != nil {
		cost = &protocol.Cost{MicroUSD: *outcome.CostMicroUSD, Source: "tool"}
		m.charge(model.Usage{}, cost)
	}
	ended, result := call.tool(), Result{Error: kind, Structured: outcome.Structured && !outcome.Truncated}
	ended.Call.Truncated = outcome.Truncated
	attached := resultAttachments(call.ID, outcome.Attachments)
	ended.Call.Attachments = publishAttachments(attached)
	var failure *protocol.Error
	ended.Call.Result, failure = result.publish(outcome.Text)
	m.close(call, ended, failure, cost)

	if failure != nil {
		m.Run.ToolErrors++
	}
	text := outcome.Text
	if outcome.Beside != "" {
		result.Length = new(len(outcome.Text))
		text += "\n\n" + outcome.Beside
	}
	if call.Amended != nil {
		result.Length, result.Amended = new(len(outcome.Text)), call.Amended
		text += call.amendment()
	}
	if call.Note != "" {
		result.Length = new(len(outcome.Text))
		text += "\n\nNote from the person who approved this call: " + call.Note
	}
	m.answerCall(call, text, result, attached...)
}

// abort ends a call that has no answer, and tells the model whether it may have run.
func (m *machine) abort(call *Call, kind protocol.ErrorType, why string) {
	m.settle(call, tool.Outcome{Text: "The call has no result: " + sentence(why) + call.caveat()}, kind)
}

func (m *machine) deny(call *Call, by, reason string) {
	m.close(call, call.tool(), &protocol.Error{Type: Denied, Message: reason}, nil)
	text := "The call was denied by policy"
	if by == byPerson {
		text = "The call was rejected"
	}
	if reason != "" {
		text += ": " + reason
	}
	text = sentence(text) + call.caveat()

	denied := call.tool()
	denied.Call.Arguments, denied.Call.Result = call.Arguments, quote(text)
	m.emit(protocol.EventToolCallDenied, call.subject(), protocol.EventData{
		Tool: denied, Reason: reason, Decided: &protocol.Decided{By: by},
	})
	m.answerCall(call, text, Result{Error: Denied, Denied: true})
}

// answerCall is the only way out for a call, so the history has exactly one result for each.
// It leaves call, and every other pointer into Run.Calls, invalid.
func (m *machine) answerCall(call *Call, text string, result Result, attached ...model.Part) {
	m.release(call, false)
	id := call.ID
	message := model.Message{ID: m.newID("msg_", 12), Role: model.ToolRole, Parts: []model.Part{
		{Kind: model.ToolResult, CallID: id, Text: text, Failed: result.Error != ""},
	}}
	message.Parts = append(message.Parts, attached...)
	m.remember(Entry{Result: result, Message: message})
	m.Run.Calls = slices.DeleteFunc(m.Run.Calls, func(c Call) bool { return c.ID == id })
}

func (c *Call) caveat() string {
	if c.Doubtful || c.awaits() || c.inFlight() && !c.traits().InStep {
		return " It may have run."
	}
	return " It did not run."
}

func (c *Call) subject() string { return "tool_calls/" + c.ID }

func (c *Call) tool() *protocol.Tool {
	return &protocol.Tool{Name: c.Name, Call: protocol.ToolCall{ID: c.ID, IdempotencyKey: c.ID}}
}

// publish turns a result's text into what events and the timeline show.
func (r Result) publish(text string) (json.RawMessage, *protocol.Error) {
	if r.Length != nil {
		text = text[:*r.Length]
	}
	switch {
	case r.Error != "":
		return nil, &protocol.Error{Type: r.Error, Message: text}
	case r.Structured:
		return json.RawMessage(text), nil
	}
	return quote(text), nil
}

func quote(text string) json.RawMessage {
	quoted, _ := json.Marshal(text) // a string always encodes
	return quoted
}

// brief bounds a text from a provider, a tool or a policy, before it is kept in the state.
func brief(text string) string { return tool.Shorten(text, 2<<10, "…") }

func sentence(text string) string {
	if strings.HasSuffix(text, ".") {
		return text
	}
	return text + "."
}
