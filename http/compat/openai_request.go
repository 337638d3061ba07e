package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
)

// completionRequest is what we read of OpenAI's request. The agent's definition sets the rest, such as temperature.
type completionRequest struct {
	Model         protocol.AgentID `json:"model"`
	Messages      []chatMessage    `json:"messages"`
	Stream        bool             `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	ResponseFormat struct {
		Type       string          `json:"type"`
		JSONSchema protocol.Output `json:"json_schema"`
	} `json:"response_format"`
	N         int               `json:"n"`
	Tools     []json.RawMessage `json:"tools"`
	Functions []json.RawMessage `json:"functions"`
}

type chatMessage struct {
	Role    string      `json:"role"`
	Content chatContent `json:"content"`
}

type chatContent []chatPart

type chatPart struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	ImageURL struct {
		URL string `json:"url"`
	} `json:"image_url"`
	File struct {
		Name string `json:"filename"`
		Data string `json:"file_data"`
	} `json:"file"`
}

// UnmarshalJSON takes a string as one text part.
func (c *chatContent) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		*c = chatContent{{Type: "text"}}
		return json.Unmarshal(data, &(*c)[0].Text)
	}
	return json.Unmarshal(data, (*[]chatPart)(c))
}

// translate returns the last user message, and all the others as history.
func (r completionRequest) translate() (ask protocol.Ask, history []protocol.Message, err error) {
	switch {
	case r.Model == "":
		return ask, nil, invalid("model: must be an agent's ID; GET /v1/models lists them")
	case len(r.Tools)+len(r.Functions) > 0:
		return ask, nil, invalid("tools: an agent has only the tools of its definition; offer yours from a worker")
	case r.N > 1:
		return ask, nil, invalid("n: an agent gives one answer")
	}
	last := len(r.Messages) - 1
	for last >= 0 && r.Messages[last].isSystem() {
		last--
	}
	if last < 0 || r.Messages[last].Role != "user" {
		return ask, nil, invalid("messages: must end with one whose role is user")
	}
	for i, message := range r.Messages {
		if i == last {
			continue
		}
		earlier, ok := message.asHistory()
		if !ok {
			return ask, nil, invalid("messages[%d].role: must be system, developer, user or assistant", i)
		}
		history = append(history, earlier)
	}
	ask.Parts, err = r.Messages[last].Content.parts(fmt.Sprintf("messages[%d].content", last))
	if err != nil {
		return ask, nil, err
	}
	ask.Output, err = r.output()
	return ask, history, err
}

func (m chatMessage) isSystem() bool { return m.Role == "system" || m.Role == "developer" }

// asHistory makes a system message the user's, so that it has no more authority than its sender.
func (m chatMessage) asHistory() (message protocol.Message, ok bool) {
	var lines []string
	for _, part := range m.Content {
		switch {
		case part.Text != "":
			lines = append(lines, part.Text)
		case part.Type == "image_url" || part.Type == "file":
			lines = append(lines, "[An attachment was here.]")
		}
	}
	message = protocol.Message{Role: m.Role, Parts: []protocol.Part{textPart(strings.Join(lines, "\n"))}}
	if m.isSystem() {
		message.Role = "user"
	}
	return message, message.Role == "user" || message.Role == "assistant"
}

func (c chatContent) parts(field string) (parts []protocol.Part, err error) {
	for i, given := range c {
		part, at := textPart(given.Text), fmt.Sprintf("%s[%d]", field, i)
		switch given.Type {
		case "text":
		case "image_url":
			part, err = attachment(at+".image_url.url", "", given.ImageURL.URL)
		case "file":
			part, err = attachment(at+".file.file_data", given.File.Name, given.File.Data)
		default:
			err = invalid("%s.type: must be text, image_url or file", at)
		}
		if err != nil {
			return nil, err
		}
		if part.Type != protocol.TextPart || part.Content != "" {
			parts = append(parts, part)
		}
	}
	return parts, nil
}

func (r completionRequest) output() (*protocol.Output, error) {
	switch r.ResponseFormat.Type {
	case "", "text":
		return nil, nil
	case "json_object":
		return &protocol.Output{Schema: json.RawMessage(`{"type":"object"}`)}, nil
	case "json_schema":
		return &r.ResponseFormat.JSONSchema, nil
	}
	return nil, invalid("response_format.type: must be text, json_object or json_schema")
}
