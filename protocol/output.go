package protocol

import "encoding/json"

// Output asks for an answer that is one JSON value.
type Output struct {
	Schema json.RawMessage `json:"schema" doc:"The JSON Schema that the answer must fit."`
}

// FinishReason is why a model's answer ended.
type FinishReason string

// The ways for an answer to end. FinishLength means that it was cut off at a limit of tokens.
const (
	FinishStop      FinishReason = "stop"
	FinishToolCalls FinishReason = "tool_calls"
	FinishLength    FinishReason = "length"
	FinishRefused   FinishReason = "refused"
)
