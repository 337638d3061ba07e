package protocol

import (
	"encoding/json"
	"time"
)

// RunStatus is where a run stands.
type RunStatus string

// The statuses of a run. Only a Reply is RunQueued: its message waits behind a parked run.
const (
	RunRunning   RunStatus = "running"
	RunWaiting   RunStatus = "waiting"
	RunCompleted RunStatus = "completed"
	RunFailed    RunStatus = "failed"
	RunCancelled RunStatus = "cancelled"
	RunQueued    RunStatus = "queued"
)

// Run is the work done for one message. Its ID is the trace ID of its events.
type Run struct {
	ID           string    `json:"id"`
	Status       RunStatus `json:"status"`
	StartedAt    time.Time `json:"started_at"`
	FinishedAt   time.Time `json:"finished_at,omitzero"`
	DurationMS   *int64    `json:"duration_ms,omitempty"`
	Source       string    `json:"source,omitempty"`
	Model        string    `json:"model,omitempty"`
	Error        *Error    `json:"error,omitempty"`
	ToolCalls    int64     `json:"tool_calls"`
	ToolErrors   int64     `json:"tool_errors"`
	InputTokens  int64     `json:"input_tokens"`
	OutputTokens int64     `json:"output_tokens"`
	CostMicroUSD int64     `json:"cost_micro_usd"`
}

// Totals sums all of a conversation's runs.
type Totals struct {
	Runs         int64      `json:"runs"`
	Failed       int64      `json:"failed"`
	ToolCalls    int64      `json:"tool_calls"`
	InputTokens  int64      `json:"input_tokens"`
	OutputTokens int64      `json:"output_tokens"`
	CostMicroUSD int64      `json:"cost_micro_usd"`
	LastAt       *time.Time `json:"last_at"`
}

// Runs is a page of runs, newest first, as of Cursor. Next is the Before of the page of older ones.
type Runs struct {
	Runs   []Run   `json:"runs"`
	Totals Totals  `json:"totals"`
	Cursor Cursor  `json:"cursor"`
	Next   *string `json:"next"`
}

// Timeline is a page of a conversation as people read it, oldest first, as of
// Cursor. Next is the Before of the page of older items.
type Timeline struct {
	Items  []Item  `json:"items"`
	Cursor Cursor  `json:"cursor"`
	Next   *string `json:"next"`
}

// Item is a user's message (Kind "user") or a run (Kind "run").
type Item struct {
	ID   string `json:"id"`
	Kind string `json:"kind"`

	Text   string    `json:"text,omitempty"`
	Sender *Ref      `json:"sender,omitempty"`
	At     time.Time `json:"at,omitzero"`

	Status       RunStatus   `json:"status,omitempty"`
	Steps        []Step      `json:"steps,omitzero"`
	Model        string      `json:"model,omitempty"`
	CostMicroUSD int64       `json:"cost_micro_usd,omitempty"`
	StartedAt    time.Time   `json:"started_at,omitzero"`
	FinishedAt   time.Time   `json:"finished_at,omitzero"`
	Error        *Error      `json:"error,omitempty"`
	Interrupts   []Interrupt `json:"interrupts,omitempty"`
}

// Step is a piece of a run: Type is text, thinking or tool. A tool's Status is
// running, ok, error or denied.
type Step struct {
	ID   string `json:"id"`
	Type string `json:"type"`

	Text *string `json:"text,omitempty"`
	Live *bool   `json:"live,omitempty"`

	Name      string          `json:"name,omitempty"`
	Status    string          `json:"status,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Result    json.RawMessage `json:"result,omitempty"`
	Error     *Error          `json:"error,omitempty"`
}
