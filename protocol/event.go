package protocol

import (
	"encoding/json"
	"strings"
	"time"
)

// EventType is the full name of a kind of event.
type EventType string

// The events that are stored.
const (
	EventMessageCreated        EventType = "wardrik.message.created"
	EventMessageStarted        EventType = "wardrik.message.started"
	EventMessageRetrying       EventType = "wardrik.message.retrying"
	EventMessageCompleted      EventType = "wardrik.message.completed"
	EventRunStarted            EventType = "wardrik.run.started"
	EventRunInterrupted        EventType = "wardrik.run.interrupted"
	EventRunResumed            EventType = "wardrik.run.resumed"
	EventRunCompleted          EventType = "wardrik.run.completed"
	EventRunFailed             EventType = "wardrik.run.failed"
	EventRunCancelled          EventType = "wardrik.run.cancelled"
	EventRunDeadlineExceeded   EventType = "wardrik.run.deadline_exceeded"
	EventToolCallStarted       EventType = "wardrik.tool_call.started"
	EventToolCallDenied        EventType = "wardrik.tool_call.denied"
	EventToolCallRetrying      EventType = "wardrik.tool_call.retrying"
	EventToolCallCompleted     EventType = "wardrik.tool_call.completed"
	EventInterruptResolved     EventType = "wardrik.interrupt.resolved"
	EventAgentStarted          EventType = "wardrik.agent.started"
	EventAgentStopped          EventType = "wardrik.agent.stopped"
	EventAgentMoved            EventType = "wardrik.agent.moved"
	EventConversationCleared   EventType = "wardrik.conversation.cleared"
	EventConversationCompacted EventType = "wardrik.conversation.compacted"
	EventTriggerFired          EventType = "wardrik.trigger.fired"
)

// The events that are made for a reader and never stored.
const (
	EventMessageDelta     EventType = "wardrik.message.delta"
	EventReasoningDelta   EventType = "wardrik.reasoning.delta"
	EventToolCallProgress EventType = "wardrik.tool_call.progress"
	EventActivityChanged  EventType = "wardrik.activity.changed"
	EventEventsDropped    EventType = "wardrik.events.dropped"
)

// EventTypes lists every event that an agent's log or stream can hold.
func EventTypes() []EventType {
	return []EventType{
		EventMessageCreated, EventMessageStarted, EventMessageRetrying, EventMessageCompleted,
		EventRunStarted, EventRunInterrupted, EventRunResumed, EventRunCompleted, EventRunFailed,
		EventRunCancelled, EventRunDeadlineExceeded,
		EventToolCallStarted, EventToolCallDenied, EventToolCallRetrying, EventToolCallCompleted,
		EventInterruptResolved, EventAgentStarted, EventAgentStopped, EventAgentMoved,
		EventConversationCleared, EventConversationCompacted, EventTriggerFired,
		EventMessageDelta, EventReasoningDelta, EventToolCallProgress, EventActivityChanged, EventEventsDropped,
	}
}

// Event is a CloudEvent 1.0. Only stored events have a Sequence.
type Event struct {
	SpecVersion     string          `json:"specversion"`
	ID              string          `json:"id"`
	Time            time.Time       `json:"time"`
	Type            EventType       `json:"type"`
	Source          string          `json:"source"`
	Subject         string          `json:"subject"`
	DataContentType string          `json:"datacontenttype"`
	Agent           AgentID         `json:"agent,omitempty"`
	Conversation    string          `json:"conversation,omitempty"`
	Sequence        string          `json:"sequence,omitempty"`
	TraceParent     string          `json:"traceparent"`
	Data            json.RawMessage `json:"data"`

	// Cursor is the place just after this event. A stream sends it as the frame's ID.
	Cursor Cursor `json:"-"`
}

// TraceID is the trace that the event is part of. Within a run, it is the run's ID.
func (e Event) TraceID() string {
	_, rest, _ := strings.Cut(e.TraceParent, "-")
	id, _, _ := strings.Cut(rest, "-")
	return id
}

// Decode reads the event's data.
func (e Event) Decode() (EventData, error) {
	var data EventData
	err := json.Unmarshal(e.Data, &data)
	return data, err
}

// EventData has every field that an event's data can have; each type of event sets a few.
type EventData struct {
	Agent      *Ref        `json:"agent,omitempty"`
	Run        *RunRef     `json:"run,omitempty"`
	Message    *Message    `json:"message,omitempty"`
	Messages   []Message   `json:"messages,omitempty"`
	Tool       *Tool       `json:"tool,omitempty"`
	Interrupt  *Ref        `json:"interrupt,omitempty"`
	Interrupts []Interrupt `json:"interrupts,omitempty"`
	Trigger    *Named      `json:"trigger,omitempty"`
	Activity   *Activity   `json:"activity,omitempty"`

	Sender   *Ref          `json:"sender,omitempty"`
	Request  *ModelRequest `json:"request,omitempty"`
	Provider *Named        `json:"provider,omitempty"`
	Delta    string        `json:"delta,omitempty"`
	Progress *float64      `json:"progress,omitempty"`
	Total    *float64      `json:"total,omitempty"`

	Status     string `json:"status,omitempty"`
	Error      *Error `json:"error,omitempty"`
	DurationMS *int64 `json:"duration_ms,omitempty"`
	Usage      *Usage `json:"usage,omitempty"`
	Cost       *Cost  `json:"cost,omitempty"`

	Attempt  int    `json:"attempt,omitempty"`
	Attempts int    `json:"attempts,omitempty"`
	WaitMS   *int64 `json:"wait_ms,omitempty"`

	Decision   Verdict  `json:"decision,omitempty"`
	Decided    *Decided `json:"decided,omitempty"`
	ResolvedBy *Ref     `json:"resolved_by,omitempty"`
	Reason     string   `json:"reason,omitempty"`
	Note       string   `json:"note,omitempty"`

	// A cancelled run's counts of queued messages, and what cancelled it.
	Dropped    *int   `json:"dropped,omitempty"`
	Kept       *int   `json:"kept,omitempty"`
	Resolution string `json:"resolution,omitempty"`

	Node string `json:"node,omitempty"`
	From string `json:"from,omitempty"`

	MessagesBefore *int `json:"messages_before,omitempty"`
	MessagesAfter  *int `json:"messages_after,omitempty"`
	TokensBefore   *int `json:"tokens_before,omitempty"`
	TokensAfter    *int `json:"tokens_after,omitempty"`

	After  Cursor `json:"after,omitempty"`
	Oldest Cursor `json:"oldest,omitempty"`
}

// RunRef names a run and the message that it answers.
type RunRef struct {
	ID         string   `json:"id"`
	MessageIDs []string `json:"message_ids"`
}

// ModelRequest names the model that was called.
type ModelRequest struct {
	Model string `json:"model"`
}

// Usage counts a model call's tokens. InputTokens includes cached ones.
type Usage struct {
	InputTokens  int64      `json:"input_tokens"`
	OutputTokens int64      `json:"output_tokens"`
	CacheRead    *CacheRead `json:"cache_read,omitempty"`
}

// CacheRead counts the input tokens that came from the provider's cache.
type CacheRead struct {
	InputTokens int64 `json:"input_tokens"`
}

// Cost is what a call cost, and who said so: provider, settings, catalog or tool.
type Cost struct {
	MicroUSD int64  `json:"micro_usd"`
	Source   string `json:"source"`
}

// Decided says who denied a call: "person", or "hook" for the policy.
type Decided struct {
	By string `json:"by"`
}

// Events is a page of events. It is empty only at the end of the log.
type Events struct {
	Events []Event `json:"events"`
	Next   Cursor  `json:"next"`
}
