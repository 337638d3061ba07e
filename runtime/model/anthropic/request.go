package anthropic

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

type request struct {
	Model      string    `json:"model"`
	Stream     bool      `json:"stream"`
	System     []block   `json:"system,omitempty"`
	Messages   []message `json:"messages"`
	Tools      []tool    `json:"tools,omitempty"`
	ToolChoice *typed    `json:"tool_choice,omitempty"`
	tuning
}

type typed struct {
	Type string `json:"type"`
}

type message struct {
	Role    model.Role `json:"role"`
	Content []block    `json:"content"`
}

type block struct {
	Type         string          `json:"type"`
	Text         string          `json:"text,omitempty"`
	Thinking     *string         `json:"thinking,omitempty"` // a pointer, because empty thinking is signed too
	Signature    string          `json:"signature,omitempty"`
	Data         string          `json:"data,omitempty"`
	ID           string          `json:"id,omitempty"`
	Name         string          `json:"name,omitempty"`
	Input        json.RawMessage `json:"input,omitempty"`
	ToolUseID    string          `json:"tool_use_id,omitempty"`
	Content      any             `json:"content,omitempty"` // text, or blocks
	Source       *source         `json:"source,omitempty"`
	Title        string          `json:"title,omitempty"`
	IsError      bool            `json:"is_error,omitempty"`
	CacheControl *typed          `json:"cache_control,omitempty"`
}

type tool struct {
	Name         string `json:"name"`
	Description  string `json:"description,omitempty"`
	InputSchema  any    `json:"input_schema"`
	CacheControl *typed `json:"cache_control,omitempty"`
}

// seal is the opaque data of a reasoning part. Its JSON is a stored format.
type seal struct {
	Signature string `json:"signature,omitempty"`
	Redacted  string `json:"redacted,omitempty"`
}

var legalCallID = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func newRequest(req model.Request, conn *adapter.Conn, answer *adapter.Answer) (*request, error) {
	tuning, err := tune(req.Model, req.Options)
	if err != nil {
		return nil, err
	}
	body := &request{Model: req.Model, Stream: true, Messages: messages(withAttachments(req, conn)), tuning: tuning}
	body.omitRefused(conn)
	req = body.askForOutput(req)
	if body.Thinking.BudgetTokens > 0 && turnBeganWithoutThinking(body.Messages) {
		body.Thinking = thinking{}
	}
	if strings.TrimSpace(req.Instructions) != "" {
		body.System = []block{{Type: "text", Text: req.Instructions}}
	}
	var offered []model.Tool
	offered, answer.LeftOut = conn.Tools(req, adapter.Anthropic)
	for _, t := range offered {
		body.Tools = append(body.Tools, tool{Name: t.Name, Description: t.Description, InputSchema: t.Schema})
	}
	if len(body.Tools) == 0 {
		body.declarePastTools()
	}
	if !conn.Complained("cache_control") {
		body.markForCache()
	}
	return body, nil
}

func messages(req model.Request) []message {
	var sent []message
	for _, entry := range adapter.History(req) {
		role := entry.Role
		if role == model.ToolRole {
			role = model.User
		}
		if len(sent) == 0 || sent[len(sent)-1].Role != role {
			sent = append(sent, message{Role: role})
		}
		last := &sent[len(sent)-1]
		for _, part := range entry.Parts {
			if part.Kind == model.Blob && entry.Role == model.ToolRole {
				last.Content[len(last.Content)-1].attach(part.Attachment)
			} else if block, ok := newBlock(part); ok {
				last.Content = append(last.Content, block)
			}
		}
		for last.Content[len(last.Content)-1].isThinking() { // as a cut-off answer can end, and no message may
			last.Content = last.Content[:len(last.Content)-1]
		}
	}
	return sent
}

func (b block) isThinking() bool { return b.Thinking != nil || b.Data != "" }

// turnBeganWithoutThinking spots a turn that another model began. Thinking with a budget cannot start in mid-turn.
func turnBeganWithoutThinking(messages []message) bool {
	without := false
	for _, message := range slices.Backward(messages) {
		switch first := message.Content[0]; {
		case message.Role == model.Assistant:
			without = !first.isThinking()
		case first.ToolUseID == "":
			return without
		}
	}
	return without
}

func newBlock(part model.Part) (block, bool) {
	if part.CallID != "" && !legalCallID.MatchString(part.CallID) {
		part.CallID = adapter.ShortID(part.CallID)
	}
	switch part.Kind {
	case model.ToolCall:
		return block{Type: "tool_use", ID: part.CallID, Name: part.Name, Input: part.Arguments}, true
	case model.ToolResult:
		return block{Type: "tool_result", ToolUseID: part.CallID, Content: part.Text, IsError: part.Failed}, true
	case model.Blob:
		return attachmentBlock(part.Attachment), true
	case model.Reasoning:
		var seal seal
		if json.Unmarshal(part.Opaque, &seal) != nil {
			return block{}, false
		}
		if seal.Redacted != "" {
			return block{Type: "redacted_thinking", Data: seal.Redacted}, true
		}
		return block{Type: "thinking", Thinking: &part.Text, Signature: seal.Signature}, seal.Signature != ""
	}
	return block{Type: "text", Text: part.Text}, true
}

// declarePastTools names the tools that the history called, and forbids calling
// them. Some servers refuse a history with calls in a request with no tools.
func (r *request) declarePastTools() {
	declared := map[string]bool{}
	for _, message := range r.Messages {
		for _, block := range message.Content {
			if block.Type == "tool_use" && !declared[block.Name] {
				declared[block.Name] = true
				r.Tools = append(r.Tools, tool{Name: block.Name, Description: "No longer available.", InputSchema: typed{"object"}})
				r.ToolChoice = &typed{"none"}
			}
		}
	}
}

// markForCache sets three of the four breakpoints allowed: after what all of an
// agent's conversations share, at the end, and where the previous request ended,
// since the server looks back only twenty blocks for a match.
func (r *request) markForCache() {
	mark := &typed{"ephemeral"}
	if len(r.System) > 0 {
		r.System[0].CacheControl = mark
	} else if len(r.Tools) > 0 {
		r.Tools[len(r.Tools)-1].CacheControl = mark
	}
	marks := 0
	for _, message := range slices.Backward(r.Messages) {
		if message.Role != model.User {
			continue
		}
		message.Content[len(message.Content)-1].CacheControl = mark
		if marks++; marks == 2 {
			return
		}
	}
}
