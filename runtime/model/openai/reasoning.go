package openai

import (
	"bytes"
	"encoding/json"

	"github.com/wardrikd/wardrik/runtime/model"
)

// The fields in which compatible servers stream plain reasoning.
const (
	fieldReasoning        = "reasoning"
	fieldReasoningContent = "reasoning_content"
)

// trace is the opaque data of a reasoning part: what it takes to send it back as
// it came. Its JSON is a stored format.
type trace struct {
	// Model wrote the reasoning. A router's other models reject its signatures.
	Model   string   `json:"model"`
	Field   string   `json:"field,omitempty"`
	Details []fields `json:"details,omitempty"`
}

func (m *message) returnReasoning(part model.Part, modelID string) {
	var trace trace
	switch {
	case json.Unmarshal(part.Opaque, &trace) != nil || trace.Model != modelID:
	case len(trace.Details) > 0:
		m.ReasoningDetails = trace.Details
	case trace.Field == fieldReasoning:
		m.Reasoning = part.Text
	case trace.Field == fieldReasoningContent:
		m.ReasoningContent = part.Text
	}
}

// addDetail takes a fragment of reasoning_details, and returns its readable text
// and the bytes kept. The fragments of one block are joined, because its
// signature covers the whole.
func (t *trace) addDetail(fragment fields) (text string, kept int) {
	var textField string
	switch fragment.text("type") {
	case "reasoning.text":
		textField = "text"
	case "reasoning.summary":
		textField = "summary"
	}
	if textField == "" || len(t.Details) == 0 || !continues(t.Details[len(t.Details)-1], fragment) {
		t.Details = append(t.Details, fields{})
	}
	detail := t.Details[len(t.Details)-1]
	for name, value := range fragment {
		held := detail[name]
		switch {
		case name == textField && isString(held) && isString(value):
			detail[name] = append(held[:len(held)-1], value[1:]...)
			kept += len(value) - len(`""`)
		case isBlank(held):
			detail[name] = value
			kept += len(name) + len(value)
		}
	}
	if textField != "" {
		text = fragment.text(textField)
	}
	return text, kept + 1
}

func continues(detail, fragment fields) bool {
	sameID := isBlank(detail["id"]) || isBlank(fragment["id"]) || bytes.Equal(detail["id"], fragment["id"])
	return sameID && isBlank(detail["signature"]) &&
		bytes.Equal(detail["type"], fragment["type"]) && bytes.Equal(detail["index"], fragment["index"])
}

// text is the named field if it is a string, and otherwise empty.
func (f fields) text(name string) string {
	var text string
	_ = json.Unmarshal(f[name], &text)
	return text
}

func isString(value json.RawMessage) bool { return len(value) > 0 && value[0] == '"' }

func isBlank(value json.RawMessage) bool {
	return len(value) == 0 || string(value) == "null" || string(value) == `""`
}
