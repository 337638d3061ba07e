package adapter_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
)

const verdict = `{"type":"object","properties":{"why":{"type":"string"},"score":{"type":"integer","minimum":1}},` +
	`"required":["why","score"]}`

func TestOutputGoesByMechanismOrByWords(t *testing.T) {
	optional := strings.Replace(verdict, `["why","score"]`, `["why"]`, 1)
	for _, tc := range []struct {
		api               modeltest.API
		model, schema     string
		tools, held, told bool
	}{
		{api: modeltest.Anthropic, model: "claude-haiku-4-5", schema: optional, tools: true, held: true},
		{api: modeltest.Anthropic, model: "claude-sonnet-4-20250514", schema: verdict, told: true},
		{api: modeltest.Anthropic, model: "claude-opus-5", schema: `{"type":"object"}`, told: true},
		{api: modeltest.OpenAI, model: "gpt-4.1", schema: verdict, tools: true, held: true},
		{api: modeltest.OpenAI, model: "gpt-4.1", schema: optional, held: true},
		{api: modeltest.OpenAI, model: "gpt-4.1", schema: `{"type":"array","items":` + verdict + `}`, told: true},
		{api: modeltest.OpenAI, model: "qwen3", schema: verdict, held: true, told: true},
		{api: modeltest.OpenAI, model: "qwen3", schema: verdict, tools: true, told: true},
	} {
		r := newRig(t, tc.api, modeltest.Echo)
		r.req.Model, r.req.Output = tc.model, json.RawMessage(tc.schema)
		if tc.tools {
			r.req.Tools = []model.Tool{{Name: "now"}}
		}
		r.answer()
		if sent := r.latest(); (sent.Output != nil) != tc.held || strings.Contains(sent.Instructions, tc.schema) != tc.told {
			t.Errorf("%+v: sent %s", tc, sent.Body)
		}
	}
}

func TestARefusedFormatIsAskedForInWords(t *testing.T) {
	r := newRig(t, modeltest.OpenAI, modeltest.Echo, modeltest.WithDialect(modeltest.DeepSeek))
	r.req.Model, r.req.Output = "gpt-4-turbo", json.RawMessage(verdict)
	r.turn("one")
	r.turn("two")
	r.wantComplaints(1)
	if sent := r.latest(); strings.Count(sent.Instructions, verdict) != 1 {
		t.Errorf("sent %s", sent.Body)
	}
}

func TestStrictOutput(t *testing.T) {
	for schema, want := range map[string]string{
		verdict: `{"type":"object","properties":{"why":{"type":"string"},"score":{"type":"integer","description":"(minimum: 1)"}},` +
			`"required":["why","score"],"additionalProperties":false}`,
		`{"type":"object","properties":{"a":{"$ref":"#/$defs/A"}},"$defs":{"A":{"type":"null"}}}`: `{"type":"object",` +
			`"properties":{"a":{"type":"null"}},"additionalProperties":false}`,
		`{"type":"object","properties":{"a":{"$ref":"#"}}}`:                                           "",
		`{"type":"object","properties":{"a":{}}}`:                                                     "",
		`{"type":"object","properties":{"a":{"type":"null"}},"required":["b"]}`:                       "",
		`{"type":"object","properties":{"a":{"type":"null"}},"additionalProperties":{"type":"null"}}`: "",
	} {
		if got := adapter.StrictOutput(json.RawMessage(schema), adapter.Anthropic); string(got) != want {
			t.Errorf("%s: got %s", schema, got)
		}
	}
}
