package openai

import (
	"encoding/json"
	"strings"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

type responseFormat struct {
	Type       string `json:"type"`
	JSONSchema struct {
		Name   string          `json:"name"`
		Strict bool            `json:"strict"`
		Schema json.RawMessage `json:"schema"`
	} `json:"json_schema"`
}

// askForOutput is the format that holds the answer to req.Output, if one can, and req with any words that it needs.
func askForOutput(req model.Request) (*responseFormat, model.Request) {
	makers := generationOf(req.Model) > 0
	// Other servers hold every answer to the format, so that no tool can be called, or else refuse the two together.
	if req.Output == nil || !makers && len(req.Tools) > 0 || strings.HasPrefix(req.Model, "deepseek-") {
		return nil, adapter.InstructOutput(req)
	}
	format := &responseFormat{Type: "json_schema"}
	schema := &format.JSONSchema
	schema.Name, schema.Schema, schema.Strict = "output", adapter.StrictOutput(req.Output, adapter.OpenAI), true
	if schema.Schema == nil {
		// Anthropic's form differs only in that a property may be optional.
		schema.Schema, schema.Strict = adapter.StrictOutput(req.Output, adapter.Anthropic), false
	}
	switch {
	case schema.Schema == nil:
		return nil, adapter.InstructOutput(req)
	case makers:
		return format, req
	}
	// A server such as llama.cpp only constrains the tokens, and does not show the schema to the model.
	return format, adapter.InstructOutput(req)
}
