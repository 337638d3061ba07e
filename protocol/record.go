package protocol

import "encoding/json"

// MaxArchiveBytes bounds an archive that is imported.
const MaxArchiveBytes = 1 << 30

// Fork says where to cut a conversation, and where its copy goes.
type Fork struct {
	At Cursor     `json:"at,omitempty" doc:"The place in its log up to which it is copied: its end by default."`
	To ForkTarget `json:"to" doc:"Where the copy goes."`
}

// ForkTarget names a conversation or an agent that does not exist yet.
type ForkTarget struct {
	Agent        AgentID `json:"agent,omitempty" doc:"The copy's agent: the same by default. A new one gets the definition and the files too."`
	Conversation string  `json:"conversation,omitempty" doc:"The copy's conversation: the main one by default."`
}

// Requests is a page of a run's model calls, oldest first.
type Requests struct {
	Requests []Request `json:"requests" doc:"The run's model calls, oldest first, failed ones included."`
	Next     *string   `json:"next" doc:"The after of the next page, or null at the end."`
}

// Request is what one model call was given, before it was put in its provider's format.
type Request struct {
	ID           string          `json:"id" doc:"The call's ID, which its answer has as a message."`
	Purpose      string          `json:"purpose" enum:"answer,summary" doc:"Whether it asked for an answer, or for a summary of older history."`
	Model        string          `json:"model" doc:"The model, as provider:model."`
	Instructions string          `json:"instructions" doc:"The system prompt."`
	Messages     []Message       `json:"messages" doc:"The messages, of which the first may be a summary. Attachments have no bytes."`
	Tools        []RequestTool   `json:"tools" doc:"The tools that it could call."`
	Output       json.RawMessage `json:"output,omitempty" doc:"The schema that the answer had to fit."`
}

// RequestTool is a tool as a model sees it.
type RequestTool struct {
	Name        string          `json:"name" doc:"The name that the model calls it by."`
	Description string          `json:"description,omitempty" doc:"What the model is told of it."`
	Schema      json.RawMessage `json:"schema" doc:"The JSON Schema of its arguments."`
}

// ReplayOptions says what a replay changes in the definition that the agent has now.
type ReplayOptions struct {
	Version int    `json:"version,omitempty" doc:"A version of the agent's template, which may be a draft."`
	Model   string `json:"model,omitempty" doc:"Another model, as provider:model."`
}

// Replay compares a recorded run with the same turn taken again.
type Replay struct {
	RecordedRun
	Message       string `json:"message" doc:"The text of the message that began the turn."`
	Recorded      Take   `json:"recorded" doc:"What happened."`
	Replayed      Take   `json:"replayed" doc:"What happens now."`
	CallsDiffer   bool   `json:"calls_differ" doc:"Whether the tools or their arguments differ. Order within one answer does not count."`
	AnswerDiffers bool   `json:"answer_differs" doc:"Whether the last answer's text or value differs, or only one of them failed."`
}

// Take is one way that a turn went.
type Take struct {
	Model        string      `json:"model" doc:"The model that it used."`
	Calls        []TakenCall `json:"calls" doc:"Its tool calls, in order."`
	Answer       string      `json:"answer" doc:"The text of its last answer, if it completed."`
	Error        *Error      `json:"error,omitempty" doc:"Why it failed."`
	Tokens       int64       `json:"tokens" doc:"The tokens that it sent and wrote, not counting subagents'."`
	CostMicroUSD int64       `json:"cost_micro_usd" doc:"Its cost in millionths of a US dollar, not counting subagents'."`
}

// TakenCall is a tool call of a Take.
type TakenCall struct {
	Name      string          `json:"name" doc:"The tool's real name."`
	Arguments json.RawMessage `json:"arguments" doc:"The arguments that the model wrote, as an object."`
	Step      int             `json:"step" doc:"Which of the turn's answers made it, from 1."`
	Differs   bool            `json:"differs,omitempty" doc:"Whether the other take lacks this call at this step."`
}

// RecordedRun names a run of any agent.
type RecordedRun struct {
	Agent        AgentID `json:"agent" doc:"The agent."`
	Conversation string  `json:"conversation,omitempty" doc:"The conversation, unless it is the main one."`
	Run          string  `json:"run" doc:"The run's ID."`
}

// Target is the run's conversation.
func (r RecordedRun) Target() Target { return Target{Agent: r.Agent, Conversation: r.Conversation} }
