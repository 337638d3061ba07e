package protocol

import "encoding/json"

// CallResult is an MCP tool result, as it is posted for a call that was deferred.
type CallResult struct {
	Content    []json.RawMessage `json:"content,omitempty" doc:"MCP content blocks, such as a text."`
	Structured json.RawMessage   `json:"structuredContent,omitempty" doc:"The result as JSON."`
	IsError    bool              `json:"isError,omitempty" doc:"Whether the tool failed."`
	Meta       json.RawMessage   `json:"_meta,omitempty" doc:"May hold costUsd."`
	Type       string            `json:"resultType,omitempty" enum:"complete" doc:"May be left out."`
}

// MissingTools is an agent whose turn lately lacked tools that are still not on offer.
type MissingTools struct {
	Agent    AgentID  `json:"agent" doc:"The agent's ID."`
	Patterns []string `json:"patterns" doc:"Its patterns that match no tool."`
}
