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
	EventToolCallDeferred      EventType = "wardrik.tool_call.deferred"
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
		EventToolCallStarted, EventToolCallDenied, EventToolCallDeferred, EventToolCallRetrying, EventToolCallCompleted,
		EventInterruptResolved, EventAgentStarted, EventAgentStopped, EventAgentMoved,
		EventConversationCleared, EventConversationCompacted, EventTriggerFired,
		EventRoomBound, EventRoomUnbound, EventRunRated,
		EventMessageDelta, EventReasoningDelta, EventToolCallProgress, EventActivityChanged, EventEventsDropped,
	}
}

// Event is a CloudEvent 1.0. Only stored events have a Sequence.
type Event struct {
	SpecVersion     string          `json:"specversion" doc:"The CloudEvents version: 1.0."`
	ID              string          `json:"id" doc:"Unique among the events of its source."`
	Time            time.Time       `json:"time" doc:"When it happened."`
	Type            EventType       `json:"type" doc:"The full name of its kind."`
	Source          string          `json:"source" doc:"The cluster and agent, as a wardrik:// URI."`
	Subject         string          `json:"subject" doc:"What it is about, such as runs/ID or messages/ID."`
	DataContentType string          `json:"datacontenttype" doc:"Always application/json."`
	DataSchema      string          `json:"dataschema,omitempty" doc:"Names the shape of data: urn:wardrik:schema: and the type."`
	Agent           AgentID         `json:"agent,omitempty" doc:"The agent's ID."`
	Conversation    string          `json:"conversation,omitempty" doc:"The conversation, unless it is the main one."`
	Sequence        string          `json:"sequence,omitempty" doc:"Its place in its log: 12 digits, from 1, without gaps. Only stored events have one."`
	TraceParent     string          `json:"traceparent" doc:"A W3C trace context. Within a run, its trace ID is the run's ID."`
	Data            json.RawMessage `json:"data" doc:"The details, which depend on the type."`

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
	Agent      *Ref        `json:"agent,omitempty" doc:"The agent that started, stopped or moved."`
	Run        *RunRef     `json:"run,omitempty" doc:"The run."`
	Message    *Message    `json:"message,omitempty" doc:"The message."`
	Messages   []Message   `json:"messages,omitempty" doc:"A completed run's final answer."`
	Tool       *Tool       `json:"tool,omitempty" doc:"The tool call."`
	Interrupt  *Ref        `json:"interrupt,omitempty" doc:"The interrupt that was resolved."`
	Interrupts []Interrupt `json:"interrupts,omitempty" doc:"What the run waits for."`
	Trigger    *Named      `json:"trigger,omitempty" doc:"The trigger that fired."`
	Activity   *Activity   `json:"activity,omitempty" doc:"What the conversation is doing now."`

	Sender   *Ref          `json:"sender,omitempty" doc:"Who sent the message."`
	Request  *ModelRequest `json:"request,omitempty" doc:"What the provider was asked for."`
	Provider *Named        `json:"provider,omitempty" doc:"The model's provider."`
	Delta    string        `json:"delta,omitempty" doc:"The next piece of text."`
	Progress *float64      `json:"progress,omitempty" doc:"How far the call has come."`
	Total    *float64      `json:"total,omitempty" doc:"The progress at which it will be done."`

	Status     string `json:"status,omitempty" doc:"How it ended, or where it stands."`
	Error      *Error `json:"error,omitempty" doc:"What went wrong."`
	DurationMS *int64 `json:"duration_ms,omitempty" doc:"How long it took, in milliseconds."`
	Usage      *Usage `json:"usage,omitempty" doc:"The tokens that the model call used."`
	Cost       *Cost  `json:"cost,omitempty" nullable:"true" doc:"What it cost, or null if the model has no known price."`

	FinishReason FinishReason    `json:"finish_reason,omitempty" enum:"stop,tool_calls,length,refused" doc:"Why the answer ended."`
	Output       json.RawMessage `json:"output,omitempty" doc:"A completed run's checked value, if an output was asked for."`
	LeftOut      []LeftOut       `json:"left_out,omitempty" doc:"The tools and attachments that the model went without."`

	Attempt  int    `json:"attempt,omitempty" doc:"Which retry comes next."`
	Attempts int    `json:"attempts,omitempty" doc:"How many retries are allowed."`
	WaitMS   *int64 `json:"wait_ms,omitempty" doc:"The pause before that retry, in milliseconds."`

	Missing []string  `json:"missing,omitempty" doc:"The patterns that matched no tool as the run started."`
	Until   time.Time `json:"until,omitzero" doc:"When a deferred call's result is due."`

	Replayed *bool `json:"replayed,omitempty" doc:"Always false: a finished call is never run or reported again."`

	Decision   Verdict          `json:"decision,omitempty" enum:"approved,rejected" doc:"What the person decided."`
	Decided    *Decided         `json:"decided,omitempty" doc:"Who denied the call."`
	ResolvedBy *Ref             `json:"resolved_by,omitempty" doc:"Who decided."`
	Reason     string           `json:"reason,omitempty" doc:"Why it was denied, rejected or stopped."`
	Arguments  *json.RawMessage `json:"arguments,omitempty" doc:"The arguments that the approver gave in place of the model's."`
	Note       string           `json:"note,omitempty" doc:"What the approver added."`

	// A cancelled run's counts of queued messages, and what cancelled it.
	Dropped    *int   `json:"dropped,omitempty" doc:"The queued messages that the cancel dropped."`
	Kept       *int   `json:"kept,omitempty" doc:"The queued messages that the cancel kept."`
	Resolution string `json:"resolution,omitempty" doc:"What cancelled the run."`

	Node string `json:"node,omitempty" doc:"The node that the agent is, or was, on."`
	From string `json:"from,omitempty" doc:"The node that it left."`

	MessagesBefore *int `json:"messages_before,omitempty" doc:"The messages in the history beforehand."`
	MessagesAfter  *int `json:"messages_after,omitempty" doc:"The messages in the history afterwards."`
	TokensBefore   *int `json:"tokens_before,omitempty" doc:"The history's tokens beforehand."`
	TokensAfter    *int `json:"tokens_after,omitempty" doc:"The history's tokens afterwards."`

	After  Cursor `json:"after,omitempty" doc:"The cursor that the reader gave."`
	Oldest Cursor `json:"oldest,omitempty" doc:"The oldest cursor that is still kept."`

	Channel string `json:"channel,omitempty" doc:"The channel whose room was bound or unbound."`
	Room    string `json:"room,omitempty" doc:"That room's ID."`
	Answers string `json:"answers,omitempty" enum:"mentions,everything" doc:"What the agent answers there."`
	Rating  string `json:"rating,omitempty" enum:"positive,negative" doc:"What a person thought of the run."`
	RatedBy *Ref   `json:"rated_by,omitempty" doc:"Who rated it."`

	// The audit log's events have these, and Agent and Node.
	By           *Ref   `json:"by,omitempty" doc:"In the audit log, who acted."`
	With         *Ref   `json:"with,omitempty" doc:"In the audit log, the token that they used."`
	Conversation string `json:"conversation,omitempty" doc:"In the audit log, the conversation that was acted on."`
	Token        *Token `json:"token,omitempty" doc:"In the audit log, the token that was made or revoked."`
	Secret       *Named `json:"secret,omitempty" doc:"In the audit log, the secret that was set or deleted."`
	Owner        string `json:"owner,omitempty" doc:"In the audit log, that secret's owner."`
}

// RunRef names a run and the message that it answers.
type RunRef struct {
	ID         string   `json:"id" doc:"The run's ID."`
	MessageIDs []string `json:"message_ids" doc:"The messages that it answers."`
}

// ModelRequest names the model that was called.
type ModelRequest struct {
	Model string `json:"model" doc:"The model."`
}

// Usage counts a model call's tokens. InputTokens includes cached ones.
type Usage struct {
	InputTokens  int64      `json:"input_tokens" doc:"The tokens sent, cached ones included."`
	OutputTokens int64      `json:"output_tokens" doc:"The tokens written."`
	CacheRead    *CacheRead `json:"cache_read,omitempty" doc:"The part of the input that was cached."`
	Estimated    bool       `json:"estimated,omitempty" doc:"Whether the counts are an estimate, since the provider did not report them all."`
}

// LeftOut is a tool or an attachment that a model call went without.
type LeftOut struct {
	Name   string `json:"name" doc:"The tool's real name, or the attachment's name or type."`
	Reason string `json:"reason" doc:"Why it was left out."`
}

// CacheRead counts the input tokens that came from the provider's cache.
type CacheRead struct {
	InputTokens int64 `json:"input_tokens" doc:"The tokens read from the provider's cache."`
}

// Cost is what a call cost, and who said so: provider, settings, catalog or tool.
type Cost struct {
	MicroUSD int64  `json:"micro_usd" doc:"Millionths of a US dollar."`
	Source   string `json:"source" doc:"Who gave the price: provider, settings, catalog or tool."`
}

// Decided says who denied a call: "person", or "hook" for the policy.
type Decided struct {
	By string `json:"by" doc:"person, or hook for the policy."`
}

// Events is a page of events. It is empty only at the end of the log.
type Events struct {
	Events []Event `json:"events" doc:"The events, oldest first unless order says otherwise. Empty only at the end of the log."`
	Next   Cursor  `json:"next" doc:"The after of the next page."`
}
