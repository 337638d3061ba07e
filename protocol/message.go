package protocol

import "encoding/json"

// Message is one entry of a conversation. Role is user, assistant or tool.
type Message struct {
	ID    string `json:"id" doc:"The message's ID."`
	Role  string `json:"role,omitempty" enum:"user,assistant,tool" doc:"Who wrote it."`
	Parts []Part `json:"parts,omitzero" doc:"Its content."`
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
	// BlobPart is an attachment. FilePart sends a file of the workspace as one.
	BlobPart PartType = "blob"
	FilePart PartType = "file"
)

// Part is a piece of a message.
type Part struct {
	Type      PartType        `json:"type" enum:"text,reasoning,tool_call,tool_call_response,blob,file" doc:"What it holds. A caller sends text, blob or file."`
	Content   string          `json:"content,omitempty" doc:"The text or reasoning or, in a blob that is sent, its bytes in base64."`
	ID        string          `json:"id,omitempty" doc:"The tool call's ID."`
	Name      string          `json:"name,omitempty" doc:"The tool that is called, or an attachment's name."`
	Arguments json.RawMessage `json:"arguments,omitempty" doc:"The call's arguments, as an object."`
	Response  json.RawMessage `json:"response,omitempty" doc:"The call's result."`
	MIMEType  string          `json:"mime_type,omitempty" doc:"An attachment's media type, such as image/png."`
	Size      int             `json:"size,omitempty" doc:"A stored attachment's length in bytes."`
	Path      string          `json:"path,omitempty" doc:"The file to attach, from the agent's workspace."`
}

// Tool is a call of a tool, by the tool's real name, such as workers/refund.
type Tool struct {
	Name string   `json:"name" doc:"The tool's real name, such as workers/refund."`
	Call ToolCall `json:"call" doc:"The call."`
}

// ToolCall is one call. Its ID is its idempotency key.
type ToolCall struct {
	ID             string          `json:"id" doc:"The call's ID."`
	Arguments      json.RawMessage `json:"arguments,omitempty" doc:"Its arguments, as an object."`
	Result         json.RawMessage `json:"result,omitempty" doc:"Its result."`
	IdempotencyKey string          `json:"idempotency_key,omitempty" doc:"The same for each sending of the call."`
	Truncated      bool            `json:"truncated,omitempty" doc:"Whether the result was cut to the limit."`
	Attachments    []Part          `json:"attachments,omitempty" doc:"The images and documents in its result."`
}

// Ask is a message for an agent: Content, or Parts. Sending an ID again
// within 24 hours gives the first answer and queues nothing.
type Ask struct {
	ID      string  `json:"id,omitempty" nonempty:"true" doc:"The message's ID. A repeat within 24 hours gives the first answer and queues nothing."`
	Content string  `json:"content,omitempty" doc:"The message's text. Give this or parts."`
	Parts   []Part  `json:"parts,omitempty" doc:"The message as parts: text, and attachments."`
	Output  *Output `json:"output,omitempty" level:"2" doc:"The form of this message's answer, in place of the definition's."`
}

// Accepted is a committed message. Following from Cursor shows its whole run.
type Accepted struct {
	ID     string `json:"id" doc:"The message's ID."`
	Cursor Cursor `json:"cursor" doc:"The place just before the message: following from it shows the whole run."`
}

// ReplyRequest is an Ask, and how long to wait for the answer: ten minutes unless set.
type ReplyRequest struct {
	Ask
	Timeout *Seconds `json:"timeout,omitempty" doc:"Seconds to wait for the answer: 600 by default."`
}

// Reply is how a message's run ended, or where it stands.
type Reply struct {
	Status       RunStatus       `json:"status" enum:"completed,waiting,failed,cancelled,running,queued" doc:"running means that the timeout passed; queued, that a parked run is ahead."`
	Message      string          `json:"message" doc:"The ID of the message that was sent."`
	Run          string          `json:"run,omitempty" doc:"The run's ID, once it has begun."`
	Text         string          `json:"text,omitempty" doc:"The last assistant message's text."`
	FinishReason FinishReason    `json:"finish_reason,omitempty" enum:"stop,tool_calls,length,refused" doc:"Why that message ended."`
	Output       json.RawMessage `json:"output,omitempty" doc:"The checked value, if an output was asked for."`
	Interrupts   []Interrupt     `json:"interrupts,omitempty" doc:"What the run, or the one ahead of it, waits for."`
	Error        *Error          `json:"error,omitempty" doc:"Why the run failed."`
	LeftOut      []LeftOut       `json:"left_out,omitempty" doc:"The attachments that the model was not shown whole, up to ten."`
	Cursor       Cursor          `json:"cursor" doc:"A place in the conversation's log to follow from."`
}
