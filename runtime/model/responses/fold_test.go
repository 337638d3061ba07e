package responses

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
)

func foldText(t *testing.T, req model.Request, stream string) (model.Response, error) {
	var deltas []model.Delta
	answer := &adapter.Answer{OnDelta: func(d model.Delta) { deltas = append(deltas, d) }}
	resp, err := answer.Response(fold(adapter.NewEvents(strings.NewReader(stream)), req, answer))
	modeltest.CheckOutcome(t, deltas, resp, err)
	return resp, err
}

func frame(kind, fields string) string {
	return `data: {"type":"response.` + kind + `",` + fields + "}\n\n"
}

func added(index int, item string) string {
	return frame("output_item.added", fmt.Sprintf(`"output_index":%d,"item":{%s}`, index, item))
}

func done(index int, item string) string {
	return frame("output_item.done", fmt.Sprintf(`"output_index":%d,"item":{%s}`, index, item))
}

func delta(index int, kind, text string) string {
	return frame(kind+".delta", fmt.Sprintf(`"output_index":%d,"delta":%q`, index, text))
}

func ended(kind, fields string) string { return frame(kind, `"response":{`+fields+`}`) }

func saying(phase, text string) string {
	return fmt.Sprintf(`"type":"message","phase":%q,"content":[{"type":"output_text","text":%q}]`, phase, text)
}

func calling(id, arguments string) string {
	return fmt.Sprintf(`"type":"function_call","call_id":%q,"name":"f","arguments":%q`, id, arguments)
}

const arguments = "function_call_arguments"

var (
	completed = ended("completed", "")
	cutOff    = ended("incomplete", `"incomplete_details":{"reason":"max_output_tokens"}`)
	filtered  = ended("incomplete", `"incomplete_details":{"reason":"content_filter"}`)
)

// Each want lists the parts (text, or a call with ! if it is malformed) and the finish, or is an error.
var streams = map[string]struct{ stream, want string }{
	"interleaved calls": {
		added(0, calling("a", "")) + added(1, calling("b", "")) + delta(1, arguments, `{"n":2}`) +
			delta(0, arguments, `{"n":1}`) + completed,
		`f{"n":1} f{"n":2} tool_calls`,
	},
	"calls under one index": {
		done(0, calling("a", `{"n":1}`)) + done(0, calling("b", `{"n":2}`)) + completed, `f{"n":1} f{"n":2} tool_calls`,
	},
	"a call that is done twice": {
		strings.Repeat(done(0, calling("a", `{"n":1}`)), 2) + completed, `f{"n":1} tool_calls`,
	},
	"no index": {
		frame("output_item.added", `"item":{`+calling("a", "")+`}`) +
			frame(arguments+".delta", `"item_id":"a","delta":"{\"n\""`) +
			frame("output_item.done", `"item":{`+calling("a", `{"n":1}`)+`}`) + completed,
		`f{"n":1} tool_calls`,
	},
	"arguments written again": {
		added(0, calling("a", "")) + delta(0, arguments, `{"n": 1}`) + done(0, calling("a", `{"n":1}`)) + completed,
		`f{"n":1} tool_calls`,
	},
	"arguments that change": {
		added(0, calling("a", "")) + delta(0, arguments, `{"n":1}`) + done(0, calling("a", `{"n":2}`)) + completed,
		"sent a stream that cannot be read",
	},
	"arguments that never come": {
		added(0, calling("a", "")) + completed, "ended its stream before the answer was complete",
	},
	"only the final list": {
		ended("completed", `"output":[{`+saying("", "hi")+`},{`+calling("a", "{}")+`}]`), "hi f{} tool_calls",
	},
	"a call only in the final list": {
		delta(0, "output_text", "hi") + ended("completed", `"output":[{`+saying("", "hi")+`},{`+calling("a", "{}")+`}]`),
		"hi f{} tool_calls",
	},
	"reasoning and text under one index": {
		delta(0, "reasoning_text", "hm") + delta(0, "output_text", "hi") + completed, "hm hi stop",
	},
	"completed at the limit": {
		delta(0, "output_text", "$1") + ended("completed", `"usage":{"output_tokens":20}`), "$1 length",
	},
	"an unknown item": {
		done(0, `"type":"tool_search_call","arguments":{},"output":[]`) + done(1, saying("", "hi")) + completed, "hi stop",
	},
	"two summaries": {
		delta(0, "reasoning_summary_text", "a") + frame("reasoning_summary_part.added", `"output_index":0`) +
			delta(0, "reasoning_summary_text", "b") + delta(1, "output_text", "hi") + completed,
		"a\n\nb hi stop",
	},
	"cut in the text":       {delta(0, "output_text", "$1") + cutOff, "$1 length"},
	"cut before arguments":  {added(0, calling("a", "")) + cutOff, "f{}! length"},
	"a refusal":             {delta(0, "refusal", "no") + completed, "no refused"},
	"a call, then a filter": {done(0, calling("a", "{}")) + filtered, "refused to answer"},
	"a failure": {
		ended("failed", `"error":{"code":"server_error","message":"oops"}`), "failed while answering",
	},
	"a failure by policy": {ended("failed", `"error":{"code":"bio_policy"}`), "refused to answer"},
	"an error by policy": {
		"event: error\n" + `data: {"error":{"code":"cyber_policy"}}` + "\n\n", "refused to answer",
	},
	"an overflow": {
		ended("failed", `"error":{"code":"context_length_exceeded"}`), "found the conversation too long for the model",
	},
	"no last event": {
		done(0, calling("a", "{}")) + "data: [DONE]\n\n", "ended its stream before the answer was complete",
	},
}

func TestFold(t *testing.T) {
	req := model.Request{Options: model.Options{MaxTokens: 20}}
	for name, tc := range streams {
		if got := modeltest.Describe(foldText(t, req, tc.stream)); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestAFailedResponseIsMetered(t *testing.T) {
	usage := `"usage":{"input_tokens":9,"output_tokens":4,` +
		`"input_tokens_details":{"cached_tokens":5,"cache_write_tokens":3}}`
	resp, err := foldText(t, model.Request{}, ended("failed", usage))
	if want := (model.Usage{Input: 9, Output: 4, CacheRead: 5, CacheWrite: 3}); err == nil || resp.Usage != want {
		t.Errorf("got %+v, %v", resp.Usage, err)
	}
}

// sentBack is the input that an answer becomes for a model, between two messages of the user's.
func sentBack(modelID string, parts []model.Part) []item {
	history := []model.Message{{Role: model.User}, {Role: model.Assistant, Parts: parts}, {Role: model.User}}
	items := input(model.Request{Model: modelID, Messages: history})
	return items[1 : len(items)-1]
}

func TestWhatGoesBack(t *testing.T) {
	const (
		sealed = `"type":"reasoning","id":"rs_1","encrypted_content":"E"`
		bare   = `"type":"reasoning","id":"rs_1"`
		hi     = `{"type":"message","role":"assistant","content":"hi"}`
		again  = `{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"E"},` + hi
	)
	answer := done(1, saying("", "hi"))
	for name, tc := range map[string]struct{ stream, reader, want string }{
		"encrypted reasoning":    {done(0, sealed) + answer + completed, "m", again},
		"encrypted at the end":   {done(0, bare) + answer + ended("completed", `"output":[{`+sealed+`}]`), "m", again},
		"to another model":       {done(0, sealed) + done(1, saying("final_answer", "hi")) + completed, "other", hi},
		"kept only by the maker": {done(0, bare+`,"summary":[{"text":"hm"}]`) + answer + completed, "m", hi},
		"with nothing to follow": {answer + done(2, sealed) + cutOff, "m", hi},
		"in the clear": {
			done(0, bare+`,"content":[{"text":"hm"}]`) + answer + completed, "m",
			`{"type":"reasoning","id":"rs_1","content":[{"type":"reasoning_text","text":"hm"}],"summary":[]},` + hi,
		},
	} {
		resp, err := foldText(t, model.Request{Model: "m"}, tc.stream)
		if got, _ := json.Marshal(sentBack(tc.reader, resp.Parts)); err != nil || string(got) != "["+tc.want+"]" {
			t.Errorf("%s: sent %s, %v", name, got, err)
		}
	}
}

func TestCommentaryKeepsItsPhaseAndStaysOutOfAnOutput(t *testing.T) {
	stream := done(0, saying("commentary", "Let me see.")) + done(1, saying("final_answer", "{}")) + completed
	for kind, output := range map[model.PartKind][]byte{model.Text: nil, model.Reasoning: []byte("{}")} {
		resp, err := foldText(t, model.Request{Model: "m", Output: output}, stream)
		if err != nil || len(resp.Parts) != 2 || resp.Parts[0].Kind != kind || resp.Parts[1].Kind != model.Text {
			t.Fatalf("got %+v, %v", resp.Parts, err)
		}
		sent := sentBack("m", resp.Parts)
		if len(sent) != 2 || sent[0].Type != messageItem || sent[0].Phase != "commentary" ||
			sent[1].Phase != "final_answer" {
			t.Errorf("sent %+v", sent)
		}
	}
}

func FuzzFold(f *testing.F) {
	for _, tc := range streams {
		f.Add(tc.stream)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		resp, err := foldText(t, model.Request{Model: "m"}, stream)
		if err != nil {
			return
		}
		history := []model.Message{{Role: model.Assistant, Parts: resp.Parts}, {Role: model.User}}
		if _, err := json.Marshal(input(model.Request{Model: "m", Messages: history})); err != nil {
			t.Errorf("the answer cannot be sent back: %v", err)
		}
	})
}
