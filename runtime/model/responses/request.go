package responses

import (
	"encoding/json"
	"strings"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

type request struct {
	Model        string `json:"model"`
	Stream       bool   `json:"stream"`
	Store        bool   `json:"store"`
	Instructions string `json:"instructions,omitempty"`
	Input        []item `json:"input"`
	Tools        []tool `json:"tools,omitempty"`
	Text         struct {
		Format format `json:"format"`
	} `json:"text,omitzero"`
	tuning
}

// The types of item that we read and write.
const (
	messageItem   = "message"
	reasoningItem = "reasoning"
	callItem      = "function_call"
	resultItem    = "function_call_output"
)

// item is an entry of a request's input.
type item struct {
	Type      string     `json:"type"`
	ID        string     `json:"id,omitempty"`
	Role      model.Role `json:"role,omitempty"`
	Phase     string     `json:"phase,omitempty"`
	Content   any        `json:"content,omitempty"` // a message's is a string: vLLM takes no list without an ID
	Summary   []content  `json:"summary,omitzero"`  // required of reasoning, even when empty
	Encrypted string     `json:"encrypted_content,omitempty"`
	CallID    string     `json:"call_id,omitempty"`
	Name      string     `json:"name,omitempty"`
	Arguments string     `json:"arguments,omitempty"`
	Output    any        `json:"output,omitempty"` // text, or parts
}

type content struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type tool struct {
	Type        string          `json:"type"`
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters"`
	// Strict is on unless it is sent, and would make the model fill in every optional argument.
	Strict bool `json:"strict"`
}

type format struct {
	Type   string          `json:"type"`
	Name   string          `json:"name"`
	Schema json.RawMessage `json:"schema"`
	Strict bool            `json:"strict"`
}

// opaque is the opaque data of a part. Its JSON is a stored format, whose one
// key keeps it apart from what the same endpoint wrote in another wire format.
type opaque struct {
	Seal *seal `json:"responses"`
}

// seal is what it takes to send an item back as it came.
type seal struct {
	// Model wrote the item. Others may be unable to decrypt it.
	Model     string `json:"model"`
	Encrypted string `json:"encrypted,omitempty"`
	// ID names reasoning. Unless Encrypted is set, it came in the clear, as open models' does.
	ID    string `json:"id,omitempty"`
	Phase string `json:"phase,omitempty"`
}

func sealOf(part model.Part, modelID string) seal {
	var stored opaque
	if json.Unmarshal(part.Opaque, &stored) != nil || stored.Seal == nil || stored.Seal.Model != modelID {
		return seal{}
	}
	return *stored.Seal
}

func newRequest(req model.Request, conn *adapter.Conn) (*request, []model.LeftOut) {
	body := &request{Model: req.Model, Stream: true, tuning: tune(req.Model, req.Options)}
	body.Input = input(withAttachments(req, conn))
	dialect := adapter.DialectOf(req.Model)
	schema := adapter.StrictOutput(req.Output, dialect)
	if schema != nil {
		body.Text.Format = format{Type: "json_schema", Name: "output", Schema: schema, Strict: true}
	}
	// Other servers may pass over the format without a word, as llama.cpp does.
	if schema == nil || !conn.Maker {
		req = adapter.InstructOutput(req)
	}
	if strings.TrimSpace(req.Instructions) != "" {
		body.Instructions = req.Instructions
	}
	tools, leftOut := conn.Tools(req, dialect)
	for _, offered := range tools {
		body.Tools = append(body.Tools, tool{
			Type: "function", Name: offered.Name, Description: offered.Description, Parameters: offered.Schema,
		})
	}
	return body, leftOut
}

// dropIDs leaves no ID that OpenAI would look up in what it has not stored, or
// would want followed by the ID of its first neighbour.
func (r *request) dropIDs() {
	for i := range r.Input {
		if r.Input[i].Encrypted != "" {
			r.Input[i].ID = ""
		}
	}
}

func input(req model.Request) []item {
	var items []item
	for _, message := range adapter.History(req) {
		if message.Role == model.User && message.HasAttachments() {
			items = append(items, userItem(message))
			continue
		}
		for _, part := range callsLast(message.Parts) {
			if part.Kind == model.Blob {
				items[len(items)-1].attach(part)
			} else if next, ok := newItem(message.Role, part, sealOf(part, req.Model)); ok {
				items = append(items, next)
			}
		}
		// Reasoning is refused without the message or call that it led to.
		for len(items) > 0 && items[len(items)-1].Type == reasoningItem {
			items = items[:len(items)-1]
		}
	}
	return items
}

// callsLast moves any text that follows a call ahead of the first call, because
// compatible servers want nothing said between calls and their results.
func callsLast(parts []model.Part) []model.Part {
	var before, after []model.Part
	for _, part := range parts {
		if part.Kind == model.ToolCall || len(after) > 0 && part.Kind != model.Text {
			after = append(after, part)
		} else {
			before = append(before, part)
		}
	}
	return append(before, after...)
}

func newItem(role model.Role, part model.Part, seal seal) (item, bool) {
	saying := func(kind string) []content { return []content{{Type: kind, Text: part.Text}} }
	switch {
	case part.Kind == model.ToolCall:
		return item{Type: callItem, CallID: part.CallID, Name: part.Name, Arguments: string(part.Arguments)}, true
	case part.Kind == model.ToolResult:
		if part.Failed {
			part.Text = "Error: " + part.Text // the format has no flag for it
		}
		return item{Type: resultItem, CallID: part.CallID, Output: part.Text}, true
	case part.Kind == model.Text || seal.Phase != "":
		return item{Type: messageItem, Role: role, Phase: seal.Phase, Content: part.Text}, part.Text != ""
	case seal.Encrypted == "":
		plain := item{Type: reasoningItem, ID: seal.ID, Summary: []content{}, Content: saying("reasoning_text")}
		return plain, seal.ID != ""
	case part.Text == "":
		return item{Type: reasoningItem, ID: seal.ID, Encrypted: seal.Encrypted, Summary: []content{}}, true
	}
	return item{Type: reasoningItem, ID: seal.ID, Encrypted: seal.Encrypted, Summary: saying("summary_text")}, true
}
