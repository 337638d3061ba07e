package openai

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
	resp, err := answer.Response(fold(events, model.Request{Model: "m", Tools: []model.Tool{needy}}, answer))
	modeltest.CheckOutcome(t, deltas, resp, err)
	return resp, err
}

var needy = model.Tool{Name: "needy", Schema: json.RawMessage(`{"required":["n"]}`)}

const done = "data: [DONE]\n\n"

func deltaEvent(fields string) string { return `data: {"choices":[{"delta":{` + fields + "}}]}\n\n" }
func call(fields string) string       { return deltaEvent(`"tool_calls":[{` + fields + `}]`) }
func finish(reason string) string {
	return `data: {"choices":[{"finish_reason":"` + reason + "\"}]}\n\n"
}

// Each want lists the parts: text, or a call with ! if it is malformed.
var streams = map[string]struct{ stream, want string }{
	"every index is 0": {
		call(`"index":0,"id":"a","function":{"name":"f","arguments":"{\"n\""}`) + call(`"index":0,"function":{"arguments":":1}"}`) +
			call(`"index":0,"id":"b","function":{"name":"f","arguments":"{\"n\""}`) + call(`"index":0,"function":{"arguments":":2}"}`) + done,
		`f{"n":1} f{"n":2}`,
	},
	"no index": {
		call(`"id":"a","function":{"name":"f"}`) + call(`"id":"b","function":{"name":"g"}`) + call(`"function":{"arguments":"{\"n\":2}"}`) + done,
		`f{} g{"n":2}`,
	},
	"no index and no ID": {
		call(`"function":{"name":"f","arguments":{"n":1}}`) + call(`"function":{"name":"f","arguments":{"n":2}}`) + call(`"function":{"name":"g"}`) + done,
		`f{"n":1} f{"n":2} g{}`,
	},
	"one ID, interleaved by index": {
		call(`"index":0,"id":"call_0","function":{"name":"f"}`) + call(`"index":1,"id":"call_0","function":{"name":"f","arguments":"{\"n\":2}"}`) +
			call(`"index":0,"function":{"arguments":"{\"n\":1}"}`) + done,
		`f{"n":1} f{"n":2}`,
	},
	"the ID and name on every fragment": {
		call(`"index":0,"id":"a","function":{"name":"f","arguments":"{\"n\":"}`) + call(`"index":0,"id":"a","function":{"name":"f","arguments":"{}}"}`) +
			call(`"index":0,"id":"a","function":{"name":"f","arguments":""}`) + done,
		`f{"n":{}}`,
	},
	"a call sent twice":      {strings.Repeat(call(`"index":0,"id":"a","function":{"name":"f","arguments":"{}"}`), 2) + done, `f{}!`},
	"a call under stop":      {call(`"id":"a","function":{"name":"f","arguments":{"n":1}}`) + finish("stop") + done, `f{"n":1}`},
	"a whole call at length": {call(`"id":"a","function":{"name":"f","arguments":"{}"}`) + finish("length") + done, `f{}!`},
	"cut before arguments":   {call(`"id":"a","function":{"name":"f"}`) + finish("length") + done, `f{}!`},
	"no DONE":                {deltaEvent(`"content":"hi"`) + finish("stop"), "hi"},
	"a null error":           {`data: {"error":null,"choices":[{"delta":{"refusal":"no"}}]}` + "\n\n" + done, "no"},
	"reasoning said thrice": {
		deltaEvent(`"reasoning":"hm","reasoning_content":"hm","reasoning_details":[{"type":"reasoning.text","text":"hm"}]`) + deltaEvent(`"content":"hi"`) + done,
		"hm hi",
	},
	"a new ID on each fragment": {
		call(`"index":0,"id":"a","function":{"name":"f"}`) + call(`"index":1,"id":"b","function":{"name":"g"}`) +
			call(`"index":0,"id":"c","function":{"arguments":"{\"n\":1}"}`) + call(`"id":"d","function":{"arguments":"{\"n\":2}"}`) + done,
		`f{"n":1} g{"n":2}`,
	},
	"a new ID and the name on each fragment": {
		call(`"index":0,"id":"a","function":{"name":"f"}`) + call(`"index":0,"id":"b","function":{"name":"f","arguments":"{\"n\":"}`) +
			call(`"index":0,"id":"c","function":{"name":"f","arguments":"1}"}`) + done,
		`f{"n":1}`,
	},
	"a call with no arguments, and then a second in pieces": {
		call(`"index":0,"id":"a","function":{"name":"f","arguments":""}`) +
			call(`"index":0,"id":"b","function":{"name":"f","arguments":"{\"n\""}`) + call(`"index":0,"function":{"arguments":":2}"}`) + done,
		`f{} f{"n":2}`,
	},
	"a call with no arguments, or the head of the whole one after it": {
		call(`"index":0,"id":"a","function":{"name":"f"}`) + call(`"index":0,"id":"b","function":{"name":"f","arguments":"{\"n\":2}"}`) + done,
		`f{}! f{"n":2}`,
	},
	"the head of a call that needs arguments": {
		call(`"index":0,"id":"a","function":{"name":"needy"}`) + call(`"index":0,"id":"b","function":{"name":"needy","arguments":"{\"n\":2}"}`) + done,
		`needy{"n":2}`,
	},
	"the head of a call that has none": {
		call(`"index":0,"id":"a","function":{"name":"f"}`) + call(`"index":0,"id":"b","function":{"name":"f","arguments":"{}"}`) + done, `f{}`,
	},
	"a new index on each fragment": {
		call(`"index":0,"function":{"name":"f"}`) + call(`"index":1,"function":{"arguments":"{\"n\":1}"}`) + done, `f{}! unnamed{}!`,
	},
	"a filtered call": {call(`"id":"a","function":{"name":"f","arguments":"{}"}`) + finish("content_filter") + done, "refused to answer"},
	"content as a list": {
		deltaEvent(`"content":[{"type":"thinking","thinking":[{"type":"text","text":"h"}]},{"type":"thinking","thinking":"m"}]`) +
			deltaEvent(`"content":[{"type":"reference"},{"type":"text","text":"h"}]`) + deltaEvent(`"content":null`) + deltaEvent(`"content":"i"`) + done,
		"hm hi",
	},
	"an upstream's error under stop": {`data: {"choices":[{"finish_reason":"stop","native_finish_reason":"network_error"}]}` + "\n\n" + done, "failed while answering"},
	"an error in the choice":         {`data: {"choices":[{"error":{"message":"gone"}}]}` + "\n\n" + done, "failed while answering"},
	"only DONE":                      {done, "ended its stream before the answer was complete"},
	"an error to stop":               {deltaEvent(`"content":"hi"`) + finish("error") + done, "failed while answering"},
	"filtered":                       {finish("content_filter") + done, "refused to answer"},
}

func TestFold(t *testing.T) {
	for name, tc := range streams {
		resp, err := foldText(t, tc.stream)
		var got []string
		for _, part := range resp.Parts {
			got = append(got, part.Text+part.Name+string(part.Arguments)+strings.Repeat("!", min(len(part.Malformed), 1)))
		}
		if err != nil {
			got = []string{err.Error()}
		}
		if strings.Join(got, " ") != tc.want {
			t.Errorf("%s: got %q, want %s", name, got, tc.want)
		}
	}
}

func TestFinish(t *testing.T) {
	words, aCall := deltaEvent(`"content":"hi"`), call(`"id":"a","function":{"name":"f","arguments":"{}"}`)
	for stream, want := range map[string]model.Finish{
		finish("stop"):                                    model.FinishStop,
		words + finish("tool_calls"):                      model.FinishStop,
		aCall + finish("novel"):                           model.FinishToolCalls,
		aCall + finish("length"):                          model.FinishLength,
		words + finish("model_length"):                    model.FinishLength,
		deltaEvent(`"reasoning":"hm"`) + finish("length"): model.FinishLength,
		words + aCall + finish("sensitive"):               model.FinishRefused,
		deltaEvent(`"refusal":"no"`) + finish("stop"):     model.FinishRefused,
	} {
		if resp, err := foldText(t, stream+done); err != nil || resp.Finish != want {
			t.Errorf("%s: got %q, %v", stream, resp.Finish, err)
		}
	}
}

func TestReasoningIsCountedOnce(t *testing.T) {
	const details = `,"completion_tokens_details":{"reasoning_tokens":80}`
	for _, counts := range []string{
		`"completion_tokens":90,"total_tokens":100` + details,
		`"completion_tokens":90` + details,
		`"completion_tokens":10,"total_tokens":100` + details,
		`"completion_tokens":10` + details,
		`"completion_tokens":10,"total_tokens":100`,
	} {
		usage := `"usage":{"prompt_tokens":10,` + counts + "}"
		for _, event := range []string{usage, `"x_groq":{` + usage + "}", `"choices":[{` + usage + "}]", `"error":"gone",` + usage} {
			if resp, _ := foldText(t, "data: {"+event+"}\n\n"); resp.Usage != (model.Usage{Input: 10, Output: 90}) {
				t.Errorf("%s: got %+v", event, resp.Usage)
			}
		}
	}
}

func TestTheLastUsageWins(t *testing.T) {
	for cost, want := range map[string]int64{
		`"cost":0.000125`: 125,
		`"cost":0.00001,"is_byok":true,"cost_details":{"upstream_inference_cost":0.0002}`: 210,
		`"cost_in_usd_ticks":420000`: 42,
		`"cost":{"total_cost":1}`:    -1,
		`"cost":-3`:                  -1,
	} {
		usage := `data: {"usage":{"prompt_tokens":9,"completion_tokens":4,` + cost + "}}\n\n"
		resp, err := foldText(t, `data: {"usage":{"prompt_tokens":9}}`+"\n\n"+finish("stop")+usage+usage+done)
		got := int64(-1)
		if resp.BilledMicroUSD != nil {
			got = *resp.BilledMicroUSD
		}
		if err != nil || got != want || resp.Usage != (model.Usage{Input: 9, Output: 4}) {
			t.Errorf("%s: got %d, %+v, %v", cost, got, resp.Usage, err)
		}
	}
}

func TestReasoningReturnsOnlyToItsModel(t *testing.T) {
	resp, err := foldText(t, deltaEvent(`"reasoning":"hm"`)+deltaEvent(`"content":"hi"`)+done)
	if err != nil {
		t.Fatal(err)
	}
	for id, want := range map[string]string{"m": "hm", "other": ""} {
		if got := newMessage(model.Message{Parts: resp.Parts}, id); got.Reasoning != want || got.ReasoningContent != "" {
			t.Errorf("%s gets %+v", id, got)
		}
	}
}

func FuzzFold(f *testing.F) {
	for _, tc := range streams {
		f.Add(tc.stream)
	}
	f.Add(call(`"id":"a","extra_content":{"s":"x"},"function":{"name":"f"}`) + `data: {"usage":{"prompt_tokens":1,"prompt_tokens_details":{"cached_tokens":5}}}` + "\n\n" + done)
	f.Fuzz(func(t *testing.T, stream string) {
		if resp, err := foldText(t, stream); err == nil {
			history := []model.Message{{Role: model.Assistant, Parts: resp.Parts}, {Role: model.User}}
			if _, err := json.Marshal(messages(model.Request{Model: "m", Messages: history})); err != nil {
				t.Errorf("the answer cannot be sent back: %v", err)
			}
		}
	})
}
