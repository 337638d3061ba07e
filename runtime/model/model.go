// Package model is the vocabulary for talking to language models, whoever
// serves them. Its subpackages adapt each provider's wire format to it.
//
// It is internal to Wardrik and may change in any release.
package model

import (
	"context"
	"encoding/json"
	"time"
)

// Provider makes one model call at a time, and never retries.
type Provider interface {
	// Stream passes text to onDelta as it arrives, from the calling goroutine.
	// The deltas of each kind, joined, equal the response's parts of that kind,
	// joined. A failure is an *Error, or ctx's error once ctx is done. The
	// response of a failed call has no parts, but has the usage of what was served.
	Stream(ctx context.Context, req Request, onDelta func(Delta)) (Response, error)
}

// Endpoint is where a provider is served.
type Endpoint struct {
	Name    string // what stands before the colon in a definition's model
	BaseURL string // empty for the maker's own
	Key     string
	KeyName string // the secret or variable that holds Key, for error messages
	// Headers are sent with each request. Their values are as secret as Key.
	Headers map[string]string
}

// Request is one model call.
type Request struct {
	Endpoint     Endpoint
	Model        string // without the endpoint's name
	Instructions string
	Messages     []Message // shared with the caller; never changed
	Tools        []Tool
	Options      Options
	// Output, unless nil, is a JSON Schema that the final answer should fit. An adapter uses
	// the provider's mechanism where it can, and else tells the model. The caller checks the answer.
	Output json.RawMessage
	// OnServed, unless nil, hears how far the call has come, so that it can be metered without waiting for its end.
	OnServed func(Served)
}

// Served is what a call that has not ended has used so far.
type Served struct {
	Reported Usage // by the provider
	Bytes    int   // of text, reasoning and arguments
	Unsent   bool  // it still waits for room in a shared budget
}

// Options tune a call. A zero field leaves the choice to the provider.
type Options struct {
	Temperature     *float64
	TopP            *float64
	MaxTokens       int
	ReasoningEffort string
	IdleTimeout     time.Duration // the longest silence before or inside the stream
}

// Tool is a function that the model may call.
type Tool struct {
	Name        string // as the model sees it
	Description string
	Schema      json.RawMessage
}

// Role says who a message is from.
type Role string

// The roles of a conversation.
const (
	User      Role = "user"
	Assistant Role = "assistant"
	ToolRole  Role = "tool"
)

// Message is one entry of a conversation's history. Its JSON is a stored format.
// Each result is a message of its own, in the order that the calls ended.
type Message struct {
	ID    string `json:"id"`
	Role  Role   `json:"role"`
	Parts []Part `json:"parts,omitempty"`
	// Origin is the endpoint that wrote an assistant message. Opaque data goes
	// back only to it.
	Origin string `json:"origin,omitempty"`
}

// PartKind says what a part holds.
type PartKind string

// The kinds of part.
const (
	Text       PartKind = "text"
	Reasoning  PartKind = "reasoning"
	ToolCall   PartKind = "tool_call"
	ToolResult PartKind = "tool_call_response"
	// Blob is an attachment: in a user's message, or after a result and with its CallID.
	Blob PartKind = "blob"
)

// Part is a piece of a message.
type Part struct {
	Kind PartKind `json:"kind"`
	// Text is the text, the reasoning or the result. It is valid UTF-8.
	Text string `json:"text,omitempty"`
	// CallID ties a result to its call. The runtime mints it, so it is unique;
	// a provider leaves it empty.
	CallID string `json:"call_id,omitempty"`
	// ProviderID is the provider's name for a call, which may repeat or be empty.
	ProviderID string `json:"provider_id,omitempty"`
	// Name is the called tool, as the model sees it.
	Name string `json:"name,omitempty"`
	// Arguments is always a JSON object: {} when Malformed is set.
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// Malformed says why a call's arguments could not be read. It must not run.
	Malformed string `json:"malformed,omitempty"`
	// Failed marks a result that is an error.
	Failed bool `json:"failed,omitempty"`
	// Opaque is what the provider needs back unchanged, such as a signature.
	Opaque json.RawMessage `json:"opaque,omitempty"`
	// Attachment is set in a Blob. It is shared: never change it.
	Attachment *Attachment `json:"attachment,omitempty"`
}

// Delta is a piece of text or reasoning: whole characters of valid UTF-8.
type Delta struct {
	Kind PartKind
	Text string
	// Held says that it has already waited to be read with others, and should not be kept waiting again.
	Held bool
}

// Response is a finished model call.
type Response struct {
	Parts  []Part
	Finish Finish
	Usage  Usage
	// Estimated means that the provider reported no usage, or only some, and the rest is our estimate.
	Estimated bool
	// LeftOut are the tools and attachments that the request went without.
	LeftOut []LeftOut
	// BilledMicroUSD is set when the provider itself reported what the call cost.
	BilledMicroUSD *int64
}

// Finish is why an answer ended.
type Finish string

// The ways for an answer to end.
const (
	FinishStop      Finish = "stop"
	FinishToolCalls Finish = "tool_calls"
	FinishLength    Finish = "length"
	FinishRefused   Finish = "refused"
)

// LeftOut is a tool or an attachment that a request went without.
type LeftOut struct {
	Name       string // as the model would have seen it
	Reason     string
	Attachment bool
}

// Usage counts tokens. Input includes those read from and written to a cache.
type Usage struct {
	Input      int64
	Output     int64
	CacheRead  int64
	CacheWrite int64
}

// Error is a failed model call. It never holds a key.
type Error struct {
	Type       string // a short snake_case word, such as rate_limited
	Message    string
	Retryable  bool
	RetryAfter time.Duration // zero unless the provider named a wait
}

func (e *Error) Error() string { return e.Message }

// The types of Error that callers tell apart.
const (
	// ContextOverflow is a prompt that outgrew the model's window.
	ContextOverflow = "context_overflow"
	// Refused is an answer that the model, or its provider's filter, withheld whole.
	Refused = "refused"
	// Unauthorized is a key that is missing or not accepted.
	Unauthorized = "unauthorized"
	// QuotaExhausted is a key whose credit or quota is used up.
	QuotaExhausted = "quota_exhausted"
)
