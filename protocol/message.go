package protocol

import "encoding/json"

// Message is one entry of a conversation. Role is user, assistant or tool.
type Message struct {
	ID    string `json:"id"`
	Role  string `json:"role,omitempty"`
	Parts []Part `json:"parts,omitzero"`
}

// Text joins the message's text parts.
func (m Message) Text() string {
	text := ""
	for _, part := range m.Parts {
		if part.Type == TextPart {
			text += part.Content
		}
	}
	return text
}

// PartType says what a Part holds.
type PartType string

// The types of part.
const (
	TextPart         PartType = "text"
	ReasoningPart    PartType = "reasoning"
	ToolCallPart     PartType = "tool_call"
	ToolResponsePart PartType = "tool_call_response"
)

// Part is a piece of a message.
type Part struct {
	Type      PartType        `json:"type"`
	Content   string          `json:"content,omitempty"`
	ID        string          `json:"id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Response  json.RawMessage `json:"response,omitempty"`
}

// Tool is a call of a tool, by the tool's real name, such as workers/refund.
type Tool struct {
	Name string   `json:"name"`
	Call ToolCall `json:"call"`
}

// ToolCall is one call. Its ID is its idempotency key.
type ToolCall struct {
	ID             string          `json:"id"`
	Arguments      json.RawMessage `json:"arguments,omitempty"`
	Result         json.RawMessage `json:"result,omitempty"`
	IdempotencyKey string          `json:"idempotency_key,omitempty"`
	Truncated      bool            `json:"truncated,omitempty"`
}

// Ask is a message for an agent: Content, or text Parts. Sending an ID again
// within 24 hours gives the first answer and queues nothing.
type Ask struct {
	ID      string `json:"id,omitempty"`
	Content string `json:"content,omitempty"`
	Parts   []Part `json:"parts,omitempty"`
}

// Accepted is a committed message. Following from Cursor shows its whole run.
type Accepted struct {
	ID     string `json:"id"`
	Cursor Cursor `json:"cursor"`
}

// ReplyRequest is an Ask, and how long to wait for the answer: ten minutes unless set.
type ReplyRequest struct {
	Ask
	Timeout *Seconds `json:"timeout,omitempty"`
}

// Reply is how a message's run ended, or where it stands.
type Reply struct {
	Status     RunStatus   `json:"status"`
	Message    string      `json:"message"`
	Run        string      `json:"run,omitempty"`
	Text       string      `json:"text,omitempty"`
	Interrupts []Interrupt `json:"interrupts,omitempty"`
	Error      *Error      `json:"error,omitempty"`
	Cursor     Cursor      `json:"cursor"`
}
