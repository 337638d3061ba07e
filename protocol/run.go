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
	ID           string       `json:"id" doc:"The run's ID, which is the trace ID of its events."`
	Status       RunStatus    `json:"status" enum:"running,waiting,completed,failed,cancelled" doc:"Where it stands."`
	StartedAt    time.Time    `json:"started_at" doc:"When it began."`
	FinishedAt   time.Time    `json:"finished_at,omitzero" doc:"When it ended."`
	DurationMS   *int64       `json:"duration_ms,omitempty" doc:"How long it took, in milliseconds."`
	Source       string       `json:"source,omitempty" doc:"What started it."`
	Model        string       `json:"model,omitempty" doc:"The model that it used."`
	Template     *TemplateRef `json:"template,omitempty" doc:"The version of the template that it began with."`
	FinishReason FinishReason `json:"finish_reason,omitempty" enum:"stop,tool_calls,length,refused" doc:"Why its latest answer ended."`
	Error        *Error       `json:"error,omitempty" doc:"Why it failed."`
	ToolCalls    int64        `json:"tool_calls" doc:"The tool calls that it made."`
	ToolErrors   int64        `json:"tool_errors" doc:"How many of them failed."`
	InputTokens  int64        `json:"input_tokens" doc:"The tokens sent, cached ones included."`
	OutputTokens int64        `json:"output_tokens" doc:"The tokens written."`
	CostMicroUSD int64        `json:"cost_micro_usd" doc:"Its cost in millionths of a US dollar, tools included."`
	Cursor       Cursor       `json:"cursor,omitempty" doc:"The place after its latest event: read back from it with order=newest."`
	Copied       bool         `json:"copied,omitempty" doc:"Whether it came with a fork or an import, and so has no events here."`

	Parent    *Parent   `json:"parent,omitempty" doc:"The call that it answers, if it is a subagent's."`
	Delegated Delegated `json:"delegated,omitzero" doc:"The part of its tokens and cost that its subagents used."`
}

// Totals sums all of a conversation's runs.
type Totals struct {
	Runs         int64      `json:"runs" doc:"All runs."`
	Failed       int64      `json:"failed" doc:"The runs that failed."`
	ToolCalls    int64      `json:"tool_calls" doc:"The tool calls made."`
	InputTokens  int64      `json:"input_tokens" doc:"The tokens sent, cached ones included."`
	OutputTokens int64      `json:"output_tokens" doc:"The tokens written."`
	CostMicroUSD int64      `json:"cost_micro_usd" doc:"The cost in millionths of a US dollar."`
	LastAt       *time.Time `json:"last_at" doc:"The time of the newest run, or null."`
}

// Runs is a page of runs, newest first, as of Cursor. Next is the Before of the page of older ones.
type Runs struct {
	Runs   []Run   `json:"runs" doc:"The runs, newest first."`
	Totals Totals  `json:"totals" doc:"Sums over all of the conversation's runs."`
	Cursor Cursor  `json:"cursor" doc:"Where the event log stood."`
	Next   *string `json:"next" doc:"The before of the page of older runs, or null at the end."`
}

// Timeline is a page of a conversation as people read it, oldest first, as of
// Cursor. Next is the Before of the page of older items.
type Timeline struct {
	Items  []Item  `json:"items" doc:"Messages and runs, oldest first."`
	Cursor Cursor  `json:"cursor" doc:"Where the event log stood."`
	Next   *string `json:"next" doc:"The before of the page of older items, or null at the end."`
}

// Item is a user's message (Kind "user") or a run (Kind "run").
type Item struct {
	ID   string `json:"id" doc:"The message's or run's ID."`
	Kind string `json:"kind" enum:"user,run" doc:"A user's message, or a run."`

	Text   string    `json:"text,omitempty" doc:"The message's text."`
	Sender *Ref      `json:"sender,omitempty" doc:"Who sent the message."`
	At     time.Time `json:"at,omitzero" doc:"When the message came."`
	Parts  []Part    `json:"parts,omitempty" doc:"The message's parts, if any is an attachment."`

	Status       RunStatus    `json:"status,omitempty" enum:"running,waiting,completed,failed,cancelled" doc:"Where the run stands."`
	Steps        []Step       `json:"steps,omitzero" doc:"What the run wrote and called."`
	Model        string       `json:"model,omitempty" doc:"The model that the run used."`
	FinishReason FinishReason `json:"finish_reason,omitempty" enum:"stop,tool_calls,length,refused" doc:"Why the run's latest answer ended."`
	CostMicroUSD int64        `json:"cost_micro_usd,omitempty" doc:"The run's cost in millionths of a US dollar."`
	StartedAt    time.Time    `json:"started_at,omitzero" doc:"When the run began."`
	FinishedAt   time.Time    `json:"finished_at,omitzero" doc:"When the run ended."`
	Error        *Error       `json:"error,omitempty" doc:"Why the run failed."`
	Interrupts   []Interrupt  `json:"interrupts,omitempty" doc:"What the run waits for."`
}

// Step is a piece of a run: Type is text, thinking or tool. A tool's Status is
// running, ok, error or denied.
type Step struct {
	ID   string `json:"id" doc:"The step's ID."`
	Type string `json:"type" enum:"text,thinking,tool" doc:"What it is."`

	Text *string `json:"text,omitempty" doc:"The text so far."`
	Live *bool   `json:"live,omitempty" doc:"Whether the text is still being written."`

	Name      string          `json:"name,omitempty" doc:"The tool."`
	Status    string          `json:"status,omitempty" enum:"running,ok,error,denied" doc:"Where the call stands."`
	Arguments json.RawMessage `json:"arguments,omitempty" doc:"The call's arguments, as an object."`
	Until     time.Time       `json:"until,omitzero" doc:"When the result is due, while the call is deferred."`
	Result    json.RawMessage `json:"result,omitempty" doc:"The call's result."`
	Error     *Error          `json:"error,omitempty" doc:"Why the call failed."`

	Attachments []Part `json:"attachments,omitempty" doc:"The images and documents in the call's result."`
}
