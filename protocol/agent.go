package protocol

import (
	"encoding/json"
	"time"
)

// Status is what a conversation is doing.
type Status string

// The statuses of a conversation.
const (
	Idle    Status = "idle"
	Running Status = "running"
	Parked  Status = "parked"
	Asleep  Status = "asleep"
)

// Summary is one conversation at a glance. Node is nil while it sleeps.
type Summary struct {
	ID           AgentID    `json:"id"`
	Conversation string     `json:"conversation,omitempty"`
	Status       Status     `json:"status"`
	Pending      int        `json:"pending"`
	Node         *string    `json:"node"`
	NextRun      *time.Time `json:"next_run"`
	SpentToday   Spend      `json:"spent_today"`
}

// Spend is what all of an agent's conversations used.
type Spend struct {
	Tokens int64   `json:"tokens"`
	USD    float64 `json:"usd"`
}

// Snapshot is a Summary with what the conversation is doing and waiting for, as of Cursor.
type Snapshot struct {
	Summary
	Agent      Ref         `json:"agent"`
	Activity   Activity    `json:"activity"`
	Interrupts []Interrupt `json:"interrupts"`
	Cursor     Cursor      `json:"cursor"`
}

// Activity is what a conversation is doing now.
type Activity struct {
	Doing   []Doing    `json:"doing"`
	Since   *time.Time `json:"since"`
	Pending int        `json:"pending"`
}

// Doing is one thing in progress, named by the event that began it.
type Doing struct {
	Type       EventType   `json:"type"`
	Since      time.Time   `json:"since,omitzero"`
	Message    *Ref        `json:"message,omitempty"`
	Tool       *Tool       `json:"tool,omitempty"`
	Attempt    int         `json:"attempt,omitempty"`
	Attempts   int         `json:"attempts,omitempty"`
	WaitMS     int64       `json:"wait_ms,omitempty"`
	Interrupts []Interrupt `json:"interrupts,omitempty"`
}

// InterruptReason is why a run waits for a person.
type InterruptReason string

// The reasons for an interrupt.
const (
	ToolApproval  InterruptReason = "tool_approval"
	ModelApproval InterruptReason = "model_approval"
	NeedsSignIn   InterruptReason = "authorization"
	InDoubt       InterruptReason = "in_doubt"
)

// Interrupt is a question for a person. An approved call runs with exactly these arguments.
type Interrupt struct {
	ID         string          `json:"id"`
	Reason     InterruptReason `json:"reason"`
	Message    string          `json:"message"`
	ToolCallID string          `json:"tool_call_id,omitempty"`
	Name       string          `json:"name,omitempty"`
	Arguments  json.RawMessage `json:"arguments,omitempty"`
	Labels     []string        `json:"labels,omitempty"`
}

// Verdict is a person's answer to an interrupt: Approve or Reject when given,
// Approved or Rejected once recorded.
type Verdict string

// The forms of a verdict.
const (
	Approve  Verdict = "approve"
	Reject   Verdict = "reject"
	Approved Verdict = "approved"
	Rejected Verdict = "rejected"
)

// Decision answers one interrupt. The model is given an approval's Note and a rejection's Reason.
type Decision struct {
	ID       string  `json:"id"`
	Decision Verdict `json:"decision"`
	Note     string  `json:"note,omitempty"`
	Reason   string  `json:"reason,omitempty"`
}

// Authorization is where a person signs in, and the code to enter there.
type Authorization struct {
	URL  string `json:"url"`
	Code string `json:"code,omitempty"`
}

// RunningCall is a tool call in flight.
type RunningCall struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	ElapsedMS int64  `json:"elapsed_ms"`
}

// Runtime is what an awake agent uses on its node.
type Runtime struct {
	Agent        AgentID `json:"agent"`
	Node         string  `json:"node"`
	MemoryBytes  int64   `json:"memory_bytes"`
	Processes    int     `json:"processes"`
	MessageQueue int     `json:"message_queue"`
	Reductions   int64   `json:"reductions"`
}

// Move names the node that an agent goes to. With Live, its run and approvals go along.
type Move struct {
	Node string `json:"node"`
	Live bool   `json:"live,omitempty"`
}
