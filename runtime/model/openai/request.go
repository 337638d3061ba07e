package openai

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

type request struct {
	Model         string `json:"model"`
	Stream        bool   `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	Messages            []message `json:"messages"`
	Tools               []tool    `json:"tools,omitempty"`
	Temperature         *float64  `json:"temperature,omitempty"`
	TopP                *float64  `json:"top_p,omitempty"`
	MaxTokens           int       `json:"max_tokens,omitempty"`
	MaxCompletionTokens int       `json:"max_completion_tokens,omitempty"`
	ReasoningEffort     string    `json:"reasoning_effort,omitempty"`
}

type message struct {
	Role             model.Role       `json:"role"`
	Content          *string          `json:"content"` // null beside calls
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

// reasoningModel matches the maker's models that refuse max_tokens, even
// through a proxy. Many compatible servers know nothing else.
var reasoningModel = regexp.MustCompile(`^(o[1-9]|gpt-[5-9])`)

func newRequest(req model.Request, maker bool) (*request, error) {
	body := &request{
		Model: req.Model, Stream: true, Messages: messages(req),
		Temperature: req.Options.Temperature, TopP: req.Options.TopP, ReasoningEffort: req.Options.ReasoningEffort,
	}
	body.StreamOptions.IncludeUsage = true
	if maker || reasoningModel.MatchString(req.Model) {
		body.MaxCompletionTokens = req.Options.MaxTokens
	} else {
		body.MaxTokens = req.Options.MaxTokens
	}
	for _, offered := range req.Tools {
		schema, err := adapter.Schema(offered)
		if err != nil {
			return nil, err
		}
		body.Tools = append(body.Tools, tool{"function", function{Name: offered.Name, Description: offered.Description, Parameters: schema}})
	}
	return body, nil
}

func messages(req model.Request) []message {
	var sent []message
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
	var texts []string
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
