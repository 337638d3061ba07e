package anthropic

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
)

func foldText(t *testing.T, stream string) (model.Response, error) {
	var deltas []model.Delta
	events := adapter.NewEvents(strings.NewReader(stream))
	answer := &adapter.Answer{OnDelta: func(d model.Delta) { deltas = append(deltas, d) }}
	resp, err := answer.Response(fold(events, answer))
	modeltest.CheckOutcome(t, deltas, resp, err)
	return resp, err
}

func frame(name, fields string) string { return "event: " + name + "\ndata: {" + fields + "}\n\n" }
func start(block string) string        { return frame("content_block_start", `"content_block":{`+block+"}") }
func more(delta string) string         { return frame("content_block_delta", `"delta":{`+delta+"}") }
func stop(reason string) string {
	return frame("message_delta", `"delta":{"stop_reason":"`+reason+`"},"usage":{"output_tokens":3}`) + frame("message_stop", "")
}

var streams = map[string]struct{ stream, want string }{
	"input in the start": {
		start(`"type":"tool_use","id":"a","name":"f","input":{"s": "a b"}`) + stop("end_turn"),
		`[{"kind":"tool_call","provider_id":"a","name":"f","arguments":{"s":"a b"}}]`,
	},
	"cut before arguments": {
		start(`"type":"tool_use","name":"f","input":{ }`) + stop("max_tokens"),
		`[{"kind":"tool_call","name":"f","arguments":{},"malformed":"the answer was cut off before the arguments were complete"}]`,
	},
	"empty and redacted thinking": {
		start(`"type":"thinking"`) + more(`"signature":"s"`) + start(`"type":"redacted_thinking","data":"d"`) + stop("end_turn"),
		`[{"kind":"reasoning","opaque":{"signature":"s"}},{"kind":"reasoning","opaque":{"redacted":"d"}}]`,
	},
	"unknown blocks and events": {
		start(`"type":"text","text":"h"`) + more(`"text":"i"`) + frame("novel", "") + start(`"type":"novel"`) + more(`"text":"x"`) + stop("end_turn"),
		`[{"kind":"text","text":"hi"}]`,
	},
	"a refused call": {start(`"type":"tool_use","name":"f","input":{"n":1}`) + stop("refusal"), "refused to answer"},
	"words and a refused call": {
		start(`"type":"text","text":"hi"`) + start(`"type":"tool_use","name":"f","input":{"n":1}`) + stop("refusal"),
		`[{"kind":"text","text":"hi"}]`,
	},
	"arguments for no block": {
		start(`"type":"tool_use","name":"f"`) + frame("content_block_delta", `"index":1,"delta":{"partial_json":"{}"}`) + stop("tool_use"),
		"sent a stream that cannot be read",
	},
	"a second start": {start(`"type":"text","text":"hi"`) + frame("message_start", "") + stop("end_turn"), "sent a stream that cannot be read"},
	"a refusal":      {stop("refusal"), "refused to answer"},
}

func TestFold(t *testing.T) {
	for name, tc := range streams {
		resp, err := foldText(t, tc.stream)
		got, _ := json.Marshal(resp.Parts)
		if err != nil {
			got = []byte(err.Error())
		}
		if string(got) != tc.want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestTuning(t *testing.T) {
	for _, tc := range []struct {
		model, effort string
		maxTokens     int
		want          string
	}{
		{"claude-3-haiku-20240307", "high", 0, `{"max_tokens":4096,"temperature":0,"top_p":0.5}`},
		{"claude-3-7-sonnet-latest", "low", 0, `{"max_tokens":32000,"thinking":{"type":"enabled","budget_tokens":2048}}`},
		{"claude-sonnet-4-20250514", "", 0, `{"max_tokens":32000,"temperature":0,"top_p":0.5}`},
		{"claude-haiku-4-5-20251001", "none", 0, `{"max_tokens":32000,"temperature":0}`},
		{"claude-haiku-4-5", "high", 4000, `{"max_tokens":4000,"thinking":{"type":"enabled","budget_tokens":3000}}`},
		{"claude-haiku-4-5", "high", 1024, "max_tokens above 1024"},
		{"claude-opus-4-6", "xhigh", 9, `{"max_tokens":9,"thinking":{"type":"adaptive"},"output_config":{"effort":"high"}}`},
		{"anthropic/claude-opus-4.7", "", 0, `{"max_tokens":32000}`},
		{"claude-opus-5", "max", 0, `{"max_tokens":64000,"thinking":{"type":"adaptive","display":"summarized"},"output_config":{"effort":"max"}}`},
		{"claude-fable-5-1", "none", 0, `"block_binding":{"prefix_mismatch_behavior":"drop_block"}},"output_config":{"effort":"low"}}`},
		{"claude-sonnet-5", "", 0, `{"max_tokens":32000,"thinking":{"type":"adaptive","display":"summarized"}}`},
		{"claude-house-blend", "", 0, `{"max_tokens":32000}`},
		{"claude-mythos-preview", "minimal", 0, `"output_config":{"effort":"low"}`},
		{"qwen3", "medium", 0, `{"max_tokens":8192,"thinking":{"type":"enabled","budget_tokens":6144}}`},
		{"qwen3", "lots", 0, `not "lots"`},
	} {
		tuned, err := tune(tc.model, model.Options{Temperature: new(0.0), TopP: new(0.5), MaxTokens: tc.maxTokens, ReasoningEffort: tc.effort})
		got, _ := json.Marshal(tuned)
		if err != nil {
			got = []byte(err.Error())
		}
		if !strings.Contains(string(got), tc.want) {
			t.Errorf("%s at %q: got %s", tc.model, tc.effort, got)
		}
	}
}

func TestCacheBreakpoints(t *testing.T) {
	req := model.Request{Instructions: "rules"}
	for i, role := range []model.Role{model.User, model.Assistant, model.User, model.Assistant, model.User, model.User} {
		req.Messages = append(req.Messages, model.Message{Role: role, Parts: []model.Part{{Kind: model.Text, Text: string(rune('a' + i))}}})
	}
	body, err := newRequest(req, &adapter.Conn{}, &adapter.Answer{})
	if err != nil {
		t.Fatal(err)
	}
	var marked string
	for _, message := range append([]message{{Content: body.System}}, body.Messages...) {
		for _, block := range message.Content {
			if block.CacheControl != nil {
				marked += block.Text + " "
			}
		}
	}
	if marked != "rules c f " {
		t.Errorf("marked %q", marked)
	}
}

func FuzzFold(f *testing.F) {
	for _, tc := range streams {
		f.Add(tc.stream)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		if resp, err := foldText(t, stream); err == nil {
			history := []model.Message{{Role: model.Assistant, Parts: resp.Parts}, {Role: model.User}}
			if _, err := json.Marshal(messages(model.Request{Messages: history})); err != nil {
				t.Errorf("the answer cannot be sent back: %v", err)
			}
		}
	})
}
