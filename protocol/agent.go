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
	ID           AgentID    `json:"id" doc:"The agent's ID."`
	Conversation string     `json:"conversation,omitempty" doc:"The conversation, unless it is the main one."`
	Status       Status     `json:"status" enum:"idle,running,parked,asleep" doc:"What the conversation is doing."`
	Pending      int        `json:"pending" doc:"How many messages wait behind the current one."`
	Deferred     int        `json:"deferred,omitempty" doc:"How many of its calls await a result. It may sleep meanwhile."`
	Node         *string    `json:"node" doc:"The node that it runs on, or null while it sleeps."`
	NextRun      *time.Time `json:"next_run" doc:"When a trigger next fires, or null."`
	SpentToday   Spend      `json:"spent_today" doc:"Since midnight UTC: the whole agent's spend or, in a list, this conversation's."`
	Quarantine   string     `json:"quarantine,omitempty" doc:"Why it is set aside, if it is. It then reads as asleep."`
	Parent       *Parent    `json:"parent,omitempty" doc:"The call that it answers, or that began it, if it is a subagent's."`
}

// Spend is what all of an agent's conversations used.
type Spend struct {
	Tokens int64   `json:"tokens" doc:"Input and output tokens together."`
	USD    float64 `json:"usd" doc:"US dollars, tools included."`
}

// Snapshot is a Summary with what the conversation is doing and waiting for, as of Cursor.
type Snapshot struct {
	Summary
	Agent      Ref         `json:"agent" doc:"The agent."`
	Activity   Activity    `json:"activity" doc:"What it is doing now."`
	Interrupts []Interrupt `json:"interrupts" doc:"What it waits on a person for."`
	Cursor     Cursor      `json:"cursor" doc:"Where its event log stands."`
}

// Activity is what a conversation is doing now.
type Activity struct {
	Doing   []Doing    `json:"doing" doc:"Everything in progress."`
	Since   *time.Time `json:"since" doc:"When the work began, or null if there is none."`
	Pending int        `json:"pending" doc:"How many messages wait behind the current one."`
}

// Doing is one thing in progress, named by the event that began it.
type Doing struct {
	Type       EventType   `json:"type" doc:"The type of the event that began it."`
	Since      time.Time   `json:"since,omitzero" doc:"When it began."`
	Until      time.Time   `json:"until,omitzero" doc:"When a deferred call's result is due."`
	Message    *Ref        `json:"message,omitempty" doc:"The message that the model is writing."`
	Tool       *Tool       `json:"tool,omitempty" doc:"The call that is running."`
	Attempt    int         `json:"attempt,omitempty" doc:"Which retry comes next."`
	Attempts   int         `json:"attempts,omitempty" doc:"How many retries are allowed."`
	WaitMS     int64       `json:"wait_ms,omitempty" doc:"The pause before that retry, in milliseconds."`
	Interrupts []Interrupt `json:"interrupts,omitempty" doc:"What a parked run waits for."`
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

// Interrupt is a question for a person. An approved call runs with exactly these arguments,
// unless its Decision gives others.
type Interrupt struct {
	ID         string          `json:"id" doc:"What a decision names."`
	Reason     InterruptReason `json:"reason" enum:"tool_approval,model_approval,authorization,in_doubt" doc:"Why the run waits."`
	Message    string          `json:"message" doc:"The question, for a person to read."`
	ToolCallID string          `json:"tool_call_id,omitempty" doc:"The call that waits."`
	Name       string          `json:"name,omitempty" doc:"The tool, such as workers/refund."`
	Arguments  json.RawMessage `json:"arguments,omitempty" doc:"The arguments that an approval runs the call with."`
	Labels     []string        `json:"labels,omitempty" doc:"Marks on the call, such as that it follows outside content."`

	Agent        AgentID  `json:"agent,omitempty" doc:"The subagent that asks, when a parent shows its interrupt."`
	Conversation string   `json:"conversation,omitempty" doc:"That subagent's conversation."`
	Parent       *Parent  `json:"parent,omitempty" doc:"The call that the asking run answers, if it is a subagent's."`
	Chain        []Parent `json:"chain,omitempty" doc:"All the calls that led to that run, from the first to parent."`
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
	ID       string  `json:"id" doc:"The interrupt's ID."`
	Decision Verdict `json:"decision" enum:"approve,reject,approved,rejected" doc:"approve or reject in a request; approved or rejected in an answer."`
	Note     string  `json:"note,omitempty" doc:"Given to the model with an approved call's result."`
	Reason   string  `json:"reason,omitempty" doc:"Given to the model in place of a rejected call's result."`
	// Arguments is a pointer so that decisions can still be compared.
	Arguments *json.RawMessage `json:"arguments,omitempty" level:"2" notnull:"true" doc:"Replaces the arguments of a tool_approval that is approved."`
}

// Authorization is where a person signs in, and the code to enter there.
type Authorization struct {
	URL  string `json:"url" doc:"Where to sign in."`
	Code string `json:"code,omitempty" doc:"The code to enter there."`
}

// Connection is whether a caller is signed in to a provider.
type Connection struct {
	Provider      string         `json:"provider" doc:"The provider's name in Settings."`
	Connected     bool           `json:"connected" doc:"Whether the caller is signed in there."`
	Authorization *Authorization `json:"authorization,omitempty" doc:"Where to finish signing in."`
}

// RunningCall is a tool call in flight.
type RunningCall struct {
	ID        string    `json:"id" doc:"The call's ID."`
	Name      string    `json:"name" doc:"The tool."`
	ElapsedMS int64     `json:"elapsed_ms" doc:"How long it has run, in milliseconds."`
	Until     time.Time `json:"until,omitzero" doc:"When its result is due, if it is deferred."`
}

// Runtime is what an awake agent uses on its node.
type Runtime struct {
	Agent        AgentID `json:"agent" doc:"The agent's ID."`
	Node         string  `json:"node" doc:"The node that it runs on."`
	MemoryBytes  int64   `json:"memory_bytes" doc:"The size of the state that it holds."`
	Processes    int     `json:"processes" doc:"Its goroutines."`
	MessageQueue int     `json:"message_queue" doc:"The inputs that it has yet to handle."`
	Reductions   int64   `json:"reductions" doc:"The inputs that it has handled since it woke."`
}

// Move names the node that an agent goes to. With Live, its run and approvals go along.
type Move struct {
	Node string `json:"node" doc:"The name of the node to go to."`
	Live bool   `json:"live,omitempty" doc:"Carry the run and its approvals along, instead of cancelling them."`
}
