package adapter_test

import (
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
)

func TestAWholeAnswerIsReadAndMetered(t *testing.T) {
	answers := map[modeltest.API]string{
		modeltest.OpenAI: `{"choices":[{"finish_reason":"tool_calls","message":{"content":"hi","tool_calls":[
			{"id":"a","function":{"name":"f","arguments":""}},{"id":"b","function":{"name":"f","arguments":"{\"n\":2}"}}]}}],
			"usage":{"prompt_tokens":100,"completion_tokens":7}}`,
		modeltest.Anthropic: `{"stop_reason":"tool_use","content":[{"type":"text","text":"hi"},
			{"type":"tool_use","id":"a","name":"f","input":{}},{"type":"tool_use","id":"b","name":"f","input":{"n":2}}],
			"usage":{"input_tokens":100,"output_tokens":7}}`,
		modeltest.Responses: `{"status":"completed","error":null,"output":[{"type":"message","content":[{"text":"hi"}]},
			{"type":"function_call","call_id":"a","name":"f","arguments":"{}"},
			{"type":"function_call","call_id":"b","name":"f","arguments":"{\"n\":2}"}],
			"usage":{"input_tokens":100,"output_tokens":7}}`,
		modeltest.Gemini: `{"candidates":[{"finishReason":"STOP","content":{"parts":[{"text":"hi"},
			{"functionCall":{"name":"f","args":{}}},{"functionCall":{"name":"f","args":{"n":2}}}]}}],
			"usageMetadata":{"promptTokenCount":100,"candidatesTokenCount":7}}`,
	}
	cut := strings.NewReplacer(`n":"tool_calls"`, `n":"length"`, `n":"tool_use"`, `n":"max_tokens"`, "STOP", "MAX_TOKENS",
		`"completed"`, `"incomplete","incomplete_details":{"reason":"max_output_tokens"}`)
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		r := newRig(t, api, modeltest.Script(
			modeltest.Reply{JSON: `{"status":"ok"}`}, modeltest.Reply{JSON: cut.Replace(answers[api])}, modeltest.Reply{JSON: answers[api]},
		))
		if resp, err := r.stream(t.Context()); err == nil || !strings.Contains(err.Error(), "base URL") || resp.Usage.Input != 0 {
			t.Errorf("another service's JSON: got %+v, %v", resp, err)
		}
		if resp, err := r.stream(t.Context()); resp.Finish != model.FinishLength {
			t.Errorf("a cut answer: got %+v, %v", resp, err)
		}
		resp := r.answer()
		got := textOf(resp, model.Text)
		for _, call := range callsOf(resp) {
			got += " " + call.Name + string(call.Arguments) + call.Malformed
		}
		if got != `hi f{} f{"n":2}` || resp.Estimated || resp.Usage != (model.Usage{Input: 100, Output: 7}) {
			t.Errorf("got %s, %+v", got, resp)
		}
	})
}
