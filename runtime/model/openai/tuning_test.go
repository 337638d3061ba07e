package openai

import (
	"encoding/json"
	"testing"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

func TestTuning(t *testing.T) {
	for _, tc := range []struct {
		model, effort string
		maker, tools  bool
		want          string
	}{
		{"gpt-4o", "", true, true, `{"temperature":0,"max_completion_tokens":9}`},
		{"gpt-oss-20b", "low", false, true, `{"temperature":0,"max_tokens":9,"reasoning_effort":"low"}`},
		{"o3", "", false, false, `{"max_completion_tokens":9}`},
		{"gpt-5-mini", "low", false, true, `{"max_completion_tokens":9,"reasoning_effort":"low"}`},
		{"gpt-5-chat-latest", "", false, false, `{"temperature":0,"max_completion_tokens":9}`},
		{"gpt-5.2", "", false, true, `{"temperature":0,"max_completion_tokens":9}`},
		{"gpt-5.4", "high", false, true, `{"max_completion_tokens":9,"reasoning_effort":"high"}`},
		{"gpt-5.6-luna", "high", false, false, `{"max_completion_tokens":9,"reasoning_effort":"high"}`},
		{"gpt-5.6-luna", "high", false, true, `{"max_completion_tokens":9,"reasoning_effort":"high"}`},
		{"gpt-6-sol", "", false, true, `{"temperature":0,"max_completion_tokens":9,"reasoning_effort":"none"}`},
		{"openai/gpt-6-sol", "high", false, true, `{"temperature":0,"max_tokens":9,"reasoning_effort":"high"}`},
		{"gpt-35-turbo", "", false, true, `{"temperature":0,"max_tokens":9}`},
	} {
		req := model.Request{Model: tc.model}
		req.Options = model.Options{MaxTokens: 9, Temperature: new(0.0), ReasoningEffort: tc.effort}
		if tc.tools {
			req.Tools = []model.Tool{{Name: "now"}}
		}
		if got, _ := json.Marshal(tune(req, &adapter.Conn{Maker: tc.maker})); string(got) != tc.want {
			t.Errorf("%+v: got %s", tc, got)
		}
	}
}
