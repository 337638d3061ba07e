package api

import (
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// chatterView shows the words and attachments of both sides, and how each run stands. Each method builds a new value
// from the fields that it names, so a field, a part or an event that is added later is hidden until it is listed here.
type chatterView struct {
	// decides means that the chatter is an approver too, who must see the questions.
	decides bool
}

func (cv chatterView) shows(kind protocol.EventType) bool {
	switch kind {
	case protocol.EventMessageCreated, protocol.EventMessageStarted, protocol.EventMessageDelta,
		protocol.EventMessageCompleted, protocol.EventRunStarted, protocol.EventRunInterrupted,
		protocol.EventRunResumed, protocol.EventRunCompleted, protocol.EventRunFailed, protocol.EventRunCancelled,
		protocol.EventConversationCleared, protocol.EventEventsDropped:
		return true
	}
	return cv.decides && kind == protocol.EventInterruptResolved
}

// event is for one that shows accepts.
func (cv chatterView) event(e protocol.Event) (protocol.Event, error) {
	data, err := e.Decode()
	if err != nil {
		return protocol.Event{}, err
	}
	seen := protocol.EventData{
		Delta: data.Delta, Status: data.Status, FinishReason: data.FinishReason, Output: data.Output,
		Error: cv.failure(data.Error), Interrupts: cv.interrupts(data.Interrupts),
		Interrupt: data.Interrupt, Decision: data.Decision, After: data.After, Oldest: data.Oldest,
	}
	if data.Run != nil {
		seen.Run = &protocol.RunRef{ID: data.Run.ID, MessageIDs: data.Run.MessageIDs}
	}
	if data.Message != nil {
		seen.Message = new(cv.message(*data.Message))
	}
	for _, message := range data.Messages {
		seen.Messages = append(seen.Messages, cv.message(message))
	}
	encoded, err := rows.Encode(&seen)
	return protocol.Event{
		SpecVersion: e.SpecVersion, ID: e.ID, Time: e.Time, Type: e.Type, Source: e.Source, Subject: e.Subject,
		DataContentType: e.DataContentType, Agent: e.Agent, Conversation: e.Conversation, Sequence: e.Sequence,
		DataSchema: e.DataSchema, TraceParent: e.TraceParent, Cursor: e.Cursor, Data: encoded,
	}, err
}

func (cv chatterView) message(m protocol.Message) protocol.Message {
	return protocol.Message{ID: m.ID, Role: m.Role, Parts: cv.parts(m.Parts)}
}

func (chatterView) parts(parts []protocol.Part) (seen []protocol.Part) {
	for _, part := range parts {
		switch part.Type {
		case protocol.TextPart:
			seen = append(seen, protocol.Part{Type: part.Type, Content: part.Content})
		case protocol.BlobPart:
			seen = append(seen, protocol.Part{
				Type: part.Type, MIMEType: part.MIMEType, Size: part.Size, Name: part.Name,
			})
		}
	}
	return seen
}

// failure hides the cause, which may name a model, a budget or a tool.
func (chatterView) failure(cause *protocol.Error) *protocol.Error {
	if cause == nil {
		return nil
	}
	return protocol.Errorf("failed", "the agent could not answer")
}

func (cv chatterView) interrupts(interrupts []protocol.Interrupt) []protocol.Interrupt {
	if !cv.decides {
		return nil
	}
	return interrupts
}

func (cv chatterView) reply(r protocol.Reply) protocol.Reply {
	return protocol.Reply{
		Status: r.Status, Message: r.Message, Run: r.Run, Text: r.Text, FinishReason: r.FinishReason, Output: r.Output,
		Interrupts: cv.interrupts(r.Interrupts), Error: cv.failure(r.Error), Cursor: r.Cursor,
	}
}

func (cv chatterView) timeline(t protocol.Timeline) protocol.Timeline {
	seen := protocol.Timeline{Items: make([]protocol.Item, len(t.Items)), Cursor: t.Cursor, Next: t.Next}
	for i, item := range t.Items {
		seen.Items[i] = protocol.Item{
			ID: item.ID, Kind: item.Kind, Text: item.Text, Parts: cv.parts(item.Parts), At: item.At,
			Status: item.Status, Steps: cv.steps(item.Steps), FinishReason: item.FinishReason,
			StartedAt: item.StartedAt, FinishedAt: item.FinishedAt,
			Error: cv.failure(item.Error), Interrupts: cv.interrupts(item.Interrupts),
		}
	}
	return seen
}

func (chatterView) steps(steps []protocol.Step) []protocol.Step {
	if steps == nil {
		return nil
	}
	seen := []protocol.Step{}
	for _, step := range steps {
		if step.Type == "text" {
			seen = append(seen, protocol.Step{ID: step.ID, Type: step.Type, Text: step.Text, Live: step.Live})
		}
	}
	return seen
}
