package openai

import (
	"encoding/json"
	"strings"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

type request struct {
	Model          string          `json:"model"`
	Stream         bool            `json:"stream"`
	StreamOptions  streamOptions   `json:"stream_options,omitzero"`
	Messages       []message       `json:"messages"`
	Tools          []tool          `json:"tools,omitempty"`
	ResponseFormat *responseFormat `json:"response_format,omitempty"`
	tuning
}

type streamOptions struct {
	IncludeUsage bool `json:"include_usage"`
}

type message struct {
	Role             model.Role       `json:"role"`
	Content          any              `json:"content"` // text or parts, and null beside calls
	ToolCallID       string           `json:"tool_call_id,omitempty"`
	ToolCalls        []map[string]any `json:"tool_calls,omitempty"`
	Reasoning        string           `json:"reasoning,omitempty"`
	ReasoningContent string           `json:"reasoning_content,omitempty"`
	ReasoningDetails []fields         `json:"reasoning_details,omitempty"`
}

type tool struct {
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type function struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Parameters  any    `json:"parameters,omitempty"`
	Arguments   string `json:"arguments,omitempty"`
}

// fields is a JSON object whose values are passed on unread.
type fields map[string]json.RawMessage

func newRequest(req model.Request, conn *adapter.Conn, answer *adapter.Answer) *request {
	req = withAttachments(req, conn)
	if mistral.MatchString(req.Model) {
		req = adapter.Alternate(req)
	}
	body := &request{Model: req.Model, Stream: true, tuning: tune(req, conn)}
	body.StreamOptions.IncludeUsage = !conn.Complained("stream_options")
	body.ResponseFormat, req = askForOutput(req)
	body.Messages = messages(req)
	fillIn(body.Messages, req.Model, conn)

	var offered []model.Tool
	offered, answer.LeftOut = conn.Tools(req, adapter.DialectOf(req.Model))
	for _, t := range offered {
		declared := function{Name: t.Name, Description: t.Description, Parameters: t.Schema}
		body.Tools = append(body.Tools, tool{"function", declared})
	}
	return body
}

func messages(req model.Request) []message {
	sent := make([]message, 0, 1+len(req.Messages))
	if strings.TrimSpace(req.Instructions) != "" {
		sent = append(sent, message{Role: "system", Content: &req.Instructions})
	}
	for _, entry := range adapter.History(req) {
		if entry.Role != model.ToolRole {
			sent = append(sent, newMessage(entry, req.Model))
			continue
		}
		for _, result := range entry.Parts {
			if result.Failed {
				result.Text = "Error: " + result.Text // the format has no flag for it
			}
			sent = append(sent, message{Role: model.ToolRole, ToolCallID: result.CallID, Content: &result.Text})
		}
	}
	return sent
}

func newMessage(entry model.Message, modelID string) message {
	sent := message{Role: entry.Role}
	if entry.HasAttachments() {
		sent.Content = inputParts(entry.Parts)
		return sent
	}
	texts := make([]string, 0, 1)
	for _, part := range entry.Parts {
		switch part.Kind {
		case model.Text:
			texts = append(texts, part.Text)
		case model.Reasoning:
			sent.returnReasoning(part, modelID)
		case model.ToolCall:
			sent.ToolCalls = append(sent.ToolCalls, newCall(part))
		}
	}
	if len(texts) > 0 {
		sent.Content = new(strings.Join(texts, "\n\n"))
	}
	return sent
}

func newCall(part model.Part) map[string]any {
	call := map[string]any{}
	var extra fields
	if json.Unmarshal(part.Opaque, &extra) == nil {
		for name, value := range extra {
			call[name] = value
		}
	}
	call["id"], call["type"] = part.CallID, "function"
	call["function"] = function{Name: part.Name, Arguments: string(part.Arguments)}
	return call
}
