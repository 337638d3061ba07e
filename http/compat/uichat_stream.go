package compat

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/wardrikd/wardrik/http/routes"
	"github.com/wardrikd/wardrik/protocol"
)

// uiStream turns one run's events into the chunks of one assistant's message, whose ID is the run's.
// A step is a model call with its tool calls.
type uiStream struct {
	call    *routes.Call
	message string
	events  runEvents
	// decides means that the caller is asked for approvals.
	decides bool
	// skipsUntil holds back the chunks that come before the first of these decisions.
	skipsUntil []protocol.Decision

	send func(any) error
	err  error

	started bool
	inStep  bool
	// lost means that the step's model call failed, so a further one takes its place.
	lost bool
	// open is text or reasoning while such a part, whose ID is openID, is being written.
	open, openID string
	// calls has the tool parts that have no output yet, and approvals those that were asked about, by interrupt.
	calls     map[string]uiCall
	approvals map[string]uiCall
}

type uiCall struct {
	id, name string
	input    json.RawMessage
}

func (u *uiStream) run(send func(any) error) error {
	u.send, u.calls, u.approvals = send, map[string]uiCall{}, map[string]uiCall{}
	err := eachEvent(u.events, func(event protocol.Event, data protocol.EventData) error {
		u.translate(event, data)
		return u.err
	})
	if err != nil {
		return err
	}
	reply, err := u.call.Scope.Answer(u.call.Ctx, u.call.Target, u.message)
	if err != nil {
		return err
	}
	u.skipsUntil = nil
	u.start(reply.Run)
	u.finish(reply)
	return u.err
}

func (u *uiStream) emit(kind string, fields object) {
	if u.err == nil && u.skipsUntil == nil {
		chunk := object{"type": kind}
		maps.Copy(chunk, fields)
		u.err = u.send(chunk)
	}
}

func (u *uiStream) start(run string) {
	if u.started || u.skipsUntil != nil {
		return
	}
	u.started = true
	if run == "" {
		u.emit("start", nil)
	} else {
		u.emit("start", object{"messageId": run})
	}
}

func (u *uiStream) translate(event protocol.Event, data protocol.EventData) {
	isDecided := func(d protocol.Decision) bool { return data.Interrupt != nil && d.ID == data.Interrupt.ID }
	if slices.ContainsFunc(u.skipsUntil, isDecided) {
		u.skipsUntil = nil
	}
	u.start(event.TraceID())
	switch event.Type {
	case protocol.EventMessageStarted:
		u.startStep()
	case protocol.EventMessageDelta:
		u.write("text", data.Message.ID, data.Delta)
	case protocol.EventReasoningDelta:
		u.write("reasoning", data.Message.ID, data.Delta)
	case protocol.EventMessageCompleted:
		u.closePart()
		u.lost = data.Status != "ok"
	case protocol.EventToolCallStarted:
		u.showCall(callOf(data.Tool))
	case protocol.EventToolCallCompleted:
		u.complete(data)
	case protocol.EventToolCallDenied:
		u.showCall(callOf(data.Tool))
		u.endCall(data.Tool.Call.ID, "tool-output-denied", object{})
	case protocol.EventRunInterrupted:
		u.askAbout(data.Interrupts)
	case protocol.EventInterruptResolved:
		u.resolve(data.Interrupt.ID, data.Decision == protocol.Approved)
	}
}

func (u *uiStream) startStep() {
	if u.lost {
		u.lost = false
		u.emit("reset-step", nil)
		return
	}
	// What is still open has had an outcome that the caller may not see, or was no call of a tool.
	for _, id := range slices.Sorted(maps.Keys(u.calls)) {
		u.endCall(id, "tool-output-available", object{"output": nil})
	}
	u.finishStep()
	u.inStep = true
	u.emit("start-step", nil)
}

func (u *uiStream) finishStep() {
	if u.inStep {
		u.inStep = false
		u.emit("finish-step", nil)
	}
}

func (u *uiStream) write(kind, id, delta string) {
	if u.open != kind {
		u.closePart()
		u.open, u.openID = kind, id
		u.emit(kind+"-start", object{"id": id})
	}
	u.emit(kind+"-delta", object{"id": u.openID, "delta": delta})
}

func (u *uiStream) closePart() {
	if u.open != "" {
		u.emit(u.open+"-end", object{"id": u.openID})
		u.open = ""
	}
}

func callOf(tool *protocol.Tool) uiCall {
	return uiCall{id: tool.Call.ID, name: tool.Name, input: tool.Call.Arguments}
}

// showCall says that the server runs the tool, so that the page does not try to.
func (u *uiStream) showCall(call uiCall) {
	if len(call.input) == 0 {
		call.input = json.RawMessage("{}")
	}
	u.calls[call.id] = call
	u.emit("tool-input-available", object{
		"toolCallId": call.id, "toolName": call.name, "input": call.input, "dynamic": true, "providerExecuted": true,
	})
}

func (u *uiStream) endCall(id, kind string, fields object) {
	if _, shown := u.calls[id]; shown {
		delete(u.calls, id)
		fields["toolCallId"] = id
		u.emit(kind, fields)
	}
}

func (u *uiStream) complete(data protocol.EventData) {
	if call := data.Tool.Call; data.Error != nil {
		u.endCall(call.ID, "tool-output-error", object{"errorText": data.Error.Message})
	} else {
		u.endCall(call.ID, "tool-output-available", object{"output": call.Result})
	}
}

// canDecide is false for a sign-in, which no answer in a chat can settle.
func (u *uiStream) canDecide(interrupt protocol.Interrupt) bool {
	return u.decides && interrupt.Reason != protocol.NeedsSignIn
}

// askAbout shows a question about no tool, such as a spent budget, as a call that is named for its reason.
func (u *uiStream) askAbout(interrupts []protocol.Interrupt) {
	for _, interrupt := range interrupts {
		if _, asked := u.approvals[interrupt.ID]; asked || !u.canDecide(interrupt) {
			continue
		}
		call := uiCall{
			id: cmp.Or(interrupt.ToolCallID, interrupt.ID), name: cmp.Or(interrupt.Name, string(interrupt.Reason)),
			input: interrupt.Arguments,
		}
		u.approvals[interrupt.ID], u.lost = call, false
		u.showCall(call)
		u.emit("tool-approval-request", object{
			"approvalId": interrupt.ID, "toolCallId": call.id, "reason": interrupt.Message,
		})
	}
}

// resolve leaves no part as approval-responded, which a page would send again.
func (u *uiStream) resolve(interrupt string, approved bool) {
	call, asked := u.approvals[interrupt]
	if !asked {
		return
	}
	u.emit("tool-approval-response", object{"approvalId": interrupt, "approved": approved})
	if approved {
		u.showCall(call)
	} else {
		u.endCall(call.id, "tool-output-denied", object{})
	}
}

func (u *uiStream) finish(reply protocol.Reply) {
	u.closePart()
	reason := finishReason(reply)
	switch {
	case reply.Error != nil:
		u.emit("error", object{"errorText": reply.Error.Message})
		return
	case reply.Status == protocol.RunWaiting && slices.ContainsFunc(reply.Interrupts, u.canDecide):
		u.askAbout(reply.Interrupts)
		reason = "tool-calls"
	case reply.Status != protocol.RunCompleted:
		u.write("text", "standing", standing(reply))
		u.closePart()
		reason = "other"
	case reply.FinishReason == protocol.FinishRefused:
		reason = "content-filter"
	}
	u.finishStep()
	u.emit("finish", object{"finishReason": reason, "messageMetadata": object{"status": reply.Status}})
}
