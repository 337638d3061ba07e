package turn

import (
	"strconv"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model"
)

// Publish is a user's or an assistant's message as clients see it, without the provider's own data.
func Publish(message model.Message) *protocol.Message {
	parts := make([]protocol.Part, 0, len(message.Parts))
	for _, part := range message.Parts {
		switch {
		case part.Kind == model.ToolCall:
			parts = append(parts, protocol.Part{
				Type: protocol.ToolCallPart, ID: part.CallID, Name: part.Name, Arguments: part.Arguments,
			})
		case part.Attachment != nil:
			parts = append(parts, publishAttachment(part.Attachment))
		case part.Text != "":
			parts = append(parts, protocol.Part{Type: protocol.PartType(part.Kind), Content: part.Text})
		}
	}
	return &protocol.Message{ID: message.ID, Role: string(message.Role), Parts: parts}
}

// Interrupts lists what the conversation waits on people for, through its subagents too. It is never nil.
func (s State) Interrupts() []protocol.Interrupt {
	return append(s.OwnInterrupts(), s.childrenInterrupts()...)
}

// OwnInterrupts lists the Interrupts that are decided in this conversation.
func (s State) OwnInterrupts() []protocol.Interrupt {
	interrupts := []protocol.Interrupt{}
	for _, q := range s.questions() {
		interrupt := protocol.Interrupt{ID: q.ID, Reason: q.Reason, Message: q.Message, Labels: q.Labels}
		if call := s.Run.asking(q.ID); call != nil {
			interrupt.ToolCallID, interrupt.Name, interrupt.Arguments = call.ID, call.Name, call.Arguments
		}
		interrupt.Parent, interrupt.Chain = s.Run.Parent, s.Run.chain()
		interrupts = append(interrupts, interrupt)
	}
	return interrupts
}

// Question returns the one that an own interrupt stands for, or the zero value.
func (s State) Question(interrupt string) Question {
	for _, q := range s.questions() {
		if q.ID == interrupt {
			return q
		}
	}
	return Question{}
}

// Interrupted reports whether there are any OwnInterrupts.
func (s State) Interrupted() bool { return len(s.questions()) > 0 }

// Answering is the ID of the message whose text is being streamed, or "".
func (s State) Answering() string {
	if s.Run == nil || s.Run.ModelCall == nil || s.Run.ModelCall.Cut != 0 {
		return ""
	}
	return s.Run.ModelCall.ID
}

// ModelCallID is the ID of the model call in flight, or "".
func (s State) ModelCallID() string {
	if s.Run == nil || s.Run.ModelCall == nil {
		return ""
	}
	return s.Run.ModelCall.ID
}

// Activity says what the conversation is doing.
func (s State) Activity() protocol.Activity {
	activity := protocol.Activity{Doing: []protocol.Doing{}, Pending: s.Pending()}
	run := s.Run
	if run == nil {
		return activity
	}
	activity.Since = new(run.StartedAt)
	add := func(doing protocol.Doing) { activity.Doing = append(activity.Doing, doing) }
	switch {
	case s.Answering() != "":
		message := &protocol.Ref{ID: run.ModelCall.ID}
		add(protocol.Doing{Type: protocol.EventMessageStarted, Since: run.ModelCall.Since, Message: message})
	case run.ModelCall != nil:
		add(protocol.Doing{Type: protocol.EventConversationCompacted, Since: run.ModelCall.Since})
	case run.Retry != nil:
		add(run.Retry.doing(protocol.EventMessageRetrying, nil))
	}
	for _, call := range run.Calls {
		named := &protocol.Tool{Name: call.Name, Call: protocol.ToolCall{ID: call.ID}}
		if wait := call.Wait; wait != nil && wait.Running {
			add(protocol.Doing{Type: protocol.EventToolCallStarted, Since: wait.Since, Tool: named})
		} else if wait != nil {
			add(protocol.Doing{Type: protocol.EventToolCallDeferred, Since: wait.Since, Until: wait.Until, Tool: named})
		} else if call.inFlight() {
			add(protocol.Doing{Type: protocol.EventToolCallStarted, Since: call.Sent, Tool: named})
		} else if call.Retry != nil {
			add(call.Retry.doing(protocol.EventToolCallRetrying, named))
		}
	}
	if interrupts := s.Interrupts(); len(interrupts) > 0 {
		doing := protocol.Doing{Type: protocol.EventRunInterrupted, Interrupts: interrupts}
		if asked := s.questions(); len(asked) > 0 {
			doing.Since = asked[0].Asked
		}
		add(doing)
	}
	return activity
}

func (r *Retry) doing(kind protocol.EventType, tool *protocol.Tool) protocol.Doing {
	return protocol.Doing{
		Type: kind, Since: r.Since, Tool: tool, Attempt: r.Attempt, Attempts: r.Attempts,
		WaitMS: r.At.Sub(r.Since).Milliseconds(),
	}
}

// RunningCalls lists the tool calls in flight, and those that await their results. It is never nil.
func (s State) RunningCalls(now time.Time) []protocol.RunningCall {
	calls := []protocol.RunningCall{}
	for _, effect := range s.Effects() {
		if call := effect.Call; call != nil && !call.awaits() {
			elapsed := max(now.Sub(call.Sent).Milliseconds(), 0)
			calls = append(calls, protocol.RunningCall{ID: call.ID, Name: call.Name, ElapsedMS: elapsed})
		}
	}
	for _, call := range s.Awaited() {
		elapsed := max(now.Sub(call.Wait.Since).Milliseconds(), 0)
		calls = append(calls, protocol.RunningCall{
			ID: call.ID, Name: call.Name, ElapsedMS: elapsed, Until: call.Wait.Until,
		})
	}
	return calls
}

// UserItem is a user's entry on the timeline.
func (e Entry) UserItem() protocol.Item {
	item := protocol.Item{ID: e.ID, Kind: "user", Text: Publish(e.Message).Text(), At: e.At}
	if e.HasAttachments() {
		item.Parts = Publish(e.Message).Parts
	}
	if e.Sender != "" {
		item.Sender = &protocol.Ref{ID: e.Sender}
	}
	return item
}

// Item is the run on the timeline, made of its entries.
func (r Record) Item(entries []Entry) protocol.Item {
	item := protocol.Item{
		ID: r.ID, Kind: "run", Status: r.Status, Steps: []protocol.Step{}, Model: r.Model, FinishReason: r.FinishReason,
		CostMicroUSD: r.CostMicroUSD, StartedAt: r.StartedAt, FinishedAt: r.FinishedAt, Error: r.Error,
	}
	stepOfCall := map[string]int{}
	for _, entry := range entries {
		switch entry.Role {
		case model.Assistant:
			for _, step := range entry.Steps(false) {
				stepOfCall[step.ID] = len(item.Steps)
				item.Steps = append(item.Steps, step)
			}
		case model.ToolRole:
			part := entry.Parts[0]
			step := &item.Steps[stepOfCall[part.CallID]]
			step.Result, step.Error = entry.Result.publish(part.Text)
			step.Status = entry.Result.status()
			if entry.Result.Amended != nil {
				step.Arguments = entry.Result.Amended
			}
			step.Attachments = publishAttachments(entry.Parts)
		}
	}
	return item
}

// Steps are an answer's parts on the timeline, with its calls still running.
func (e Entry) Steps(live bool) (steps []protocol.Step) {
	for i, part := range e.Parts {
		step := protocol.Step{ID: e.ID + "." + strconv.Itoa(i), Type: "text", Text: &part.Text, Live: &live}
		switch {
		case part.Kind == model.ToolCall:
			step = protocol.Step{
				ID: part.CallID, Type: "tool", Name: e.Tools[part.CallID], Status: "running", Arguments: part.Arguments,
			}
		case part.Text == "":
			continue
		case part.Kind == model.Reasoning:
			step.Type = "thinking"
		}
		steps = append(steps, step)
	}
	return steps
}

func (r Result) status() string {
	switch {
	case r.Denied:
		return "denied"
	case r.Error != "":
		return "error"
	}
	return "ok"
}
