package gemini

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

type request struct {
	System   content   `json:"systemInstruction,omitzero"`
	Contents []content `json:"contents"`
	Tools    []tool    `json:"tools,omitempty"`
	Config   config    `json:"generationConfig,omitzero"`
}

const (
	userRole  = "user"
	modelRole = "model"
)

type content struct {
	Role  string `json:"role,omitempty"`
	Parts []part `json:"parts"`
}

type part struct {
	Text      string      `json:"text,omitempty"`
	Thought   bool        `json:"thought,omitempty"`
	Call      *call       `json:"functionCall,omitempty"`
	Result    *result     `json:"functionResponse,omitempty"`
	Signature string      `json:"thoughtSignature,omitempty"`
	Inline    *inlineData `json:"inlineData,omitempty"`
}

type call struct {
	ID   string          `json:"id,omitempty"`
	Name string          `json:"name"`
	Args json.RawMessage `json:"args"`
}

type result struct {
	ID       string            `json:"id,omitempty"`
	Name     string            `json:"name"`
	Response map[string]string `json:"response"`
}

type tool struct {
	Functions []function `json:"functionDeclarations"`
}

type function struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parametersJsonSchema"`
}

// opaque is the opaque data of a part. Its JSON is a stored format, whose one
// key keeps it apart from what the same endpoint wrote in another wire format.
type opaque struct {
	Seal seal `json:"gemini"`
}

// seal is a thought signature. A call's is stored in a reasoning part just
// before it, since Chat Completions would send on whatever the call itself held.
type seal struct {
	// Model made the signature. Others may find it corrupt.
	Model     string `json:"model"`
	Signature string `json:"signature"`
	OfCall    bool   `json:"of_call,omitempty"`
}

func sealOf(stored model.Part, modelID string) seal {
	var data opaque
	if json.Unmarshal(stored.Opaque, &data) != nil || data.Seal.Model != modelID {
		return seal{}
	}
	return data.Seal
}

const (
	// unsigned is Google's documented signature for a call that this model did not make.
	unsigned = "skip_thought_signature_validator"
	// opening stands before a history that begins with the model, which Gemini refuses.
	opening = "(start of the conversation)"
)

func newRequest(req model.Request, tools []model.Tool) (*request, error) {
	config, err := tune(req.Model, req.Options)
	if err != nil {
		return nil, err
	}
	body := &request{Contents: contents(req), Config: config}
	var functions []function
	for _, offered := range tools {
		functions = append(functions, function{offered.Name, offered.Description, offered.Schema})
	}
	if len(functions) > 0 {
		body.Tools = []tool{{functions}}
	}
	schema := adapter.StrictOutput(req.Output, adapter.Gemini)
	if schema != nil && (len(tools) == 0 || generationOf(req.Model) >= formatsWithTools) {
		body.Config.MediaType, body.Config.Schema = "application/json", schema
	} else {
		req = adapter.InstructOutput(req)
	}
	if strings.TrimSpace(req.Instructions) != "" {
		body.System.Parts = []part{{Text: req.Instructions}}
	}
	return body, nil
}

func contents(req model.Request) []content {
	var sent []content
	calls := map[string]*call{}
	for _, message := range adapter.History(req) {
		if message.Role != model.Assistant {
			sent = append(sent, content{userRole, userParts(message.Parts, calls)})
			continue
		}
		if len(sent) == 0 {
			sent = append(sent, content{userRole, []part{{Text: opening}}})
		}
		// A turn with calls must come straight after one of the user's, so the model's neighbouring turns are one.
		if sent[len(sent)-1].Role != modelRole {
			sent = append(sent, content{Role: modelRole})
		}
		last := &sent[len(sent)-1]
		last.Parts = append(last.Parts, modelParts(message.Parts, req.Model, calls)...)
	}
	return sent
}

func userParts(stored []model.Part, calls map[string]*call) []part {
	parts := make([]part, len(stored))
	for i, from := range stored {
		answered := calls[from.CallID]
		switch {
		case from.Kind == model.Blob:
			parts[i].Inline = &inlineData{from.Attachment.MIMEType, from.Attachment.Data}
		case from.Kind != model.ToolResult || answered == nil:
			parts[i].Text = from.Text
		case from.Failed:
			parts[i].Result = &result{answered.ID, answered.Name, map[string]string{"error": from.Text}}
		default:
			parts[i].Result = &result{answered.ID, answered.Name, map[string]string{"output": from.Text}}
		}
	}
	return parts
}

// modelParts also notes each call in calls, by the ID that its result has.
func modelParts(stored []model.Part, modelID string, calls map[string]*call) []part {
	var parts []part
	var callSignature string
	for _, from := range stored {
		switch seal := sealOf(from, modelID); {
		case from.Kind == model.ToolCall:
			made := &call{Name: from.Name, Args: from.Arguments}
			// Where Gemini gave no ID it pairs by order, and Vertex may refuse one.
			if from.CallID == from.ProviderID {
				made.ID = from.CallID
			}
			calls[from.CallID] = made
			parts, callSignature = append(parts, part{Call: made, Signature: callSignature}), ""
		case seal.OfCall:
			callSignature = seal.Signature
		case from.Kind == model.Text || seal.Signature != "" && from.Text != "":
			thought := from.Kind == model.Reasoning
			parts = append(parts, part{Text: from.Text, Thought: thought, Signature: seal.Signature})
		}
	}
	first := slices.IndexFunc(parts, func(p part) bool { return p.Call != nil })
	if first >= 0 && parts[first].Signature == "" && generationOf(modelID) >= checksSignatures {
		parts[first].Signature = unsigned
	}
	return parts
}

func (r *request) dropIDs() {
	for _, turn := range r.Contents {
		for _, each := range turn.Parts {
			switch {
			case each.Call != nil:
				each.Call.ID = ""
			case each.Result != nil:
				each.Result.ID = ""
			}
		}
	}
}
