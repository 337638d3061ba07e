package adapter_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
)

// turn adds a message and its answer, which gets an ID as it would from the runtime.
func (r *rig) turn(text string) model.Response {
	r.t.Helper()
	r.add(user(text))
	resp := r.answer()
	last := len(r.req.Messages) - 1
	r.req.Messages[last].ID = fmt.Sprint("m", last)
	return resp
}

func (r *rig) latest() modeltest.Request { return r.Await(len(r.Requests())) }

func (r *rig) wantComplaints(n int) {
	r.t.Helper()
	if got := r.Complaints(); len(got) != n {
		r.t.Errorf("want %d refusals, got %q", n, got)
	}
}

// cancelledCall is what another provider's call leaves when its approval is cancelled.
func cancelledCall() []model.Message {
	call := model.NewCall("refund", "")
	call.CallID, call.ProviderID = "call_0123456789ab", "toolu_01"
	answer := model.Message{ID: "foreign", Role: model.Assistant, Origin: "other", Parts: []model.Part{call}}
	return []model.Message{answer, result(call.CallID, "cancelled")}
}

// A model that is known by its name is never refused. Under another name, each rule costs one refusal and no more.
func TestDialects(t *testing.T) {
	for name, tc := range map[string]struct {
		dialect  modeltest.Dialect
		refusals int
	}{
		"mistral-small-latest": {modeltest.Mistral, 0},
		"french":               {modeltest.Mistral, 1},
		"deepseek-v4-pro":      {modeltest.DeepSeek, 0},
		"thinker":              {modeltest.DeepSeek, 1},
		"moonshotai/kimi-k2":   {modeltest.Groq, 1},
		"grok-4":               {modeltest.XAI, 2},
		"gemini-3-pro":         {modeltest.GeminiOverChat, 0},
		"twin":                 {modeltest.GeminiOverChat, 1},
		"gpt-5.6-terra":        {modeltest.GPT56, 0},
		"azure-deployment":     {modeltest.GPT56, 2},
		"qwen3":                {modeltest.Grammar, 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, modeltest.OpenAI, modeltest.Echo, modeltest.WithDialect(tc.dialect))
			r.req.Model, r.req.Output = name, json.RawMessage(verdict)
			r.req.Options = model.Options{Temperature: new(0.5), MaxTokens: 99, ReasoningEffort: "xhigh"}
			if name == "gpt-5.6-terra" || name == "azure-deployment" {
				r.req.Options.ReasoningEffort = "" // beside tools, its refusal would stand
			}
			r.req.Tools = []model.Tool{toolWith("refund", `{"properties":{"order":{"pattern":"^A"}}}`)}
			r.add(cancelledCall()...)
			for _, text := range []string{"one", "two", "three"} {
				if resp := r.turn(text); textOf(resp, model.Text) != text || len(r.latest().Tools) != 1 {
					t.Errorf("got %+v", resp)
				}
				r.wantComplaints(tc.refusals)
			}
		})
	}
}

func TestAnyComplaintRepairsTheHistoryOfThatConversationAlone(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		stale := func(req modeltest.Request) string {
			if req.Instructions == "new" && strings.Contains(string(req.Body), "fake_1_0") {
				return "words that nobody foresaw"
			}
			return ""
		}
		sealed := modeltest.Reply{Reasoning: "hm", Sealed: true, Calls: []modeltest.Call{{Name: "now"}}}
		r := newRig(t, api, modeltest.Script(sealed), modeltest.WithDialect(stale))
		r.turn("go")
		r.add(result("c1", "noon"))
		other := slices.Clone(r.req.Messages)
		other[2].ID = "another conversation's"

		r.req.Instructions = "new"
		for _, id := range []string{"c2", "c3"} {
			r.turn("again")
			r.add(result(id, "noon"))
		}
		r.wantComplaints(1)

		r.req.Instructions, r.req.Messages = "", other
		r.answer()
		if body := r.latest().Body; !strings.Contains(string(body), "fake_1_0") {
			t.Errorf("another conversation was repaired too: %s", body)
		}
	})
}

func TestARefusedTemperatureLeavesOthersTheirs(t *testing.T) {
	tooWarm := func(req modeltest.Request) string {
		if strings.Contains(string(req.Body), `"temperature":1.9`) {
			return "temperature must be at most 1.5"
		}
		return ""
	}
	r := newRig(t, modeltest.OpenAI, modeltest.Echo, modeltest.WithDialect(tooWarm))
	r.req.Model, r.req.Options.Temperature = "local", new(1.9)
	r.turn("one")
	r.turn("two")
	r.wantComplaints(1)

	r.req.Options.Temperature = new(0.25)
	r.turn("three")
	if body := r.latest().Body; !strings.Contains(string(body), `"temperature":0.25`) {
		t.Errorf("a temperature that was never refused is gone: %s", body)
	}
}

func TestARefusalThatNoRepairHelpsStands(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		r := newRig(t, api, modeltest.Script(modeltest.Reply{Status: http.StatusBadRequest, Error: "no such region"}))
		_ = r.failure()
		if n := len(r.Requests()); n != 1 {
			t.Errorf("sent %d requests with nothing to repair", n)
		}
		r.add(append(cancelledCall(), user("well?"))...)
		for want := 3; want <= 5; want += 2 {
			if err := r.failure(); err.Retryable || !strings.Contains(err.Message, "no such region") || len(r.Requests()) != want {
				t.Errorf("got %+v after %d requests", err, len(r.Requests()))
			}
		}
	})
}

func TestARefusedToolIsMadePlainThenLeftOut(t *testing.T) {
	for _, wording := range []string{
		"tools.%[1]d.custom.input_schema: JSON schema is invalid", "Invalid schema for function '%[2]s': unsupported",
		"* GenerateContentRequest.tools[0].function_declarations[%[1]d].parameters: bad",
	} {
		picky := func(req modeltest.Request) string {
			for i, tool := range req.Tools {
				if strings.Contains(string(tool.Schema), `"format":`) || strings.Contains(string(tool.Schema), "cursed") {
					return fmt.Sprintf(wording, i, tool.Name)
				}
			}
			return ""
		}
		eachAPI(t, func(t *testing.T, api modeltest.API) {
			r := newRig(t, api, modeltest.Echo, modeltest.WithDialect(picky))
			r.req.Tools = []model.Tool{toolWith("broken", "1"), {Name: "fine"}, toolWith("bad", `{"title":"cursed"}`)}
			for i := range 20 {
				r.req.Tools = append(r.req.Tools, toolWith(fmt.Sprint("link", i), `{"properties":{"u":{"format":"uri"}}}`))
			}
			r.turn("one")
			paid := len(r.Complaints())
			if got := leftOut(r.turn("two")); !slices.Equal(got, []string{"broken", "bad"}) || len(r.latest().Tools) != 21 {
				t.Errorf("%s: left out %q", wording, got)
			}
			r.req.Tools[2] = toolWith("bad", `{"title":"mended"}`)
			if got := leftOut(r.turn("three")); len(got) != 1 {
				t.Errorf("%s: still left out %q", wording, got)
			}
			r.wantComplaints(paid)
		})
	}
}

func TestAToolIsNotBlamedForABadCall(t *testing.T) {
	r := newRig(t, modeltest.OpenAI, modeltest.Script(modeltest.Reply{
		Status: http.StatusBadRequest, Error: "tool call validation failed: parameters for tool now did not match schema",
	}, modeltest.Reply{Text: "ok"}))
	r.req.Tools = []model.Tool{{Name: "now"}}
	_ = r.failure()
	if got := leftOut(r.answer()); got != nil {
		t.Errorf("left out %q", got)
	}
}

func TestATemplatesRefusalIsRepairedThoughItIsA500(t *testing.T) {
	r := newRig(t, modeltest.OpenAI, func(req modeltest.Request) modeltest.Reply {
		if modeltest.Mistral(req) != "" {
			return modeltest.Reply{Status: http.StatusInternalServerError, Error: "Conversation roles must alternate"}
		}
		return modeltest.Echo(req)
	})
	r.add(cancelledCall()...)
	if got := textOf(r.turn("well?"), model.Text); got != "well?" {
		t.Errorf("got %q", got)
	}
}

func TestAMistypedEffortIsNotRepaired(t *testing.T) {
	r := newRig(t, modeltest.OpenAI, modeltest.Echo, modeltest.WithDialect(modeltest.XAI))
	r.req.Options.ReasoningEffort = "hihg"
	if err := r.failure(); !strings.Contains(err.Message, "reasoningEffort") {
		t.Error(err)
	}
}

func TestBoundThinkingOutlivesAChangedPrefix(t *testing.T) {
	for name, change := range map[string]func(*model.Request){
		"a compaction":     func(req *model.Request) { req.Messages[0] = user("a summary") },
		"new instructions": func(req *model.Request) { req.Instructions = "Be brief." },
		"a missing server": func(req *model.Request) { req.Tools = nil },
	} {
		for refusals, dialects := range map[int][]modeltest.Dialect{
			0: {modeltest.BoundThinking()},
			2: {modeltest.NoBetas, modeltest.BoundThinking()}, // the header once, and the thinking once
		} {
			t.Run(fmt.Sprint(name, " ", refusals), func(t *testing.T) {
				think := func(req modeltest.Request) modeltest.Reply {
					return modeltest.Reply{Reasoning: req.Prompt(), Text: "ok"}
				}
				r := newRig(t, modeltest.Anthropic, think, modeltest.WithDialect(dialects...))
				r.req.Model, r.req.Tools = "claude-opus-5-5", []model.Tool{{Name: "now"}}
				r.turn("one")
				change(&r.req)
				for _, text := range []string{"two", "three", "four"} {
					r.turn(text)
				}
				r.wantComplaints(refusals)
				if sent := r.latest().Messages; sent[3].Reasoning != "two" || sent[5].Reasoning != "three" {
					t.Errorf("the thinking since the change is lost: %+v", sent)
				}
			})
		}
	}
}

func TestAnEndpointsBetaJoinsOurs(t *testing.T) {
	r := newRig(t, modeltest.Anthropic, modeltest.Echo)
	r.req.Model, r.req.Endpoint.Headers = "claude-fable-5-1", map[string]string{"anthropic-beta": "theirs"}
	r.answer() // the fake wants ours
	if got := r.latest().Header.Get("Anthropic-Beta"); !strings.HasSuffix(got, ",theirs") {
		t.Errorf("sent %q", got)
	}
}

func TestClaudeGetsOptionsThatItTakes(t *testing.T) {
	r := newRig(t, modeltest.Anthropic, modeltest.Echo)
	r.req.Model, r.req.Options = "claude-haiku-4-5", model.Options{Temperature: new(1.5), ReasoningEffort: "low"}
	r.add(cancelledCall()...)
	r.answer()
	if body := string(r.latest().Body); strings.Contains(body, "budget_tokens") {
		t.Errorf("thinking began in the middle of another model's turn: %s", body)
	}
	r.turn("next")
	if body := string(r.latest().Body); !strings.Contains(body, "budget_tokens") {
		t.Errorf("thinking did not begin with the next turn: %s", body)
	}
	r.req.Options.ReasoningEffort = ""
	r.turn("warm")
	if body := string(r.latest().Body); !strings.Contains(body, `"temperature":1}`) {
		t.Errorf("sent %s", body)
	}
}

// One endpoint's name stands for each format and model in turn, and each takes what all the others wrote.
func TestWhateverAModelWroteCanBeSentToAny(t *testing.T) {
	var next modeltest.Reply
	r := newRig(t, modeltest.OpenAI, func(modeltest.Request) modeltest.Reply { return next }, modeltest.WithDialect(
		func(req modeltest.Request) string {
			if req.API == modeltest.OpenAI && req.Model == "mistral" {
				return modeltest.Mistral(req)
			}
			return ""
		}))
	apis := []modeltest.API{modeltest.Anthropic, modeltest.OpenAI, modeltest.Responses, modeltest.Gemini}
	rapid.Check(t, func(rt *rapid.T) {
		pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(rt, "choice") }
		r.req.Messages = []model.Message{user("hi")}
		for range 4 {
			api := rapid.SampledFrom(apis).Draw(rt, "format")
			r.provider, r.req.Endpoint = newProvider(api, loopbackOnly{t}), r.Endpoint(api)
			r.req.Endpoint.Name, r.req.Model = pick("one", "one", "two"), pick("m", "mistral", "claude-opus-5-5")
			next = modeltest.Reply{Text: pick("words", " \n", "\x00"), Reasoning: pick("", "hm"), Sealed: pick("", "y") != ""}
			for range rapid.IntRange(0, 2).Draw(rt, "calls") {
				next.Calls = append(next.Calls, modeltest.Call{
					ID:        pick("call_0", "functions.now:0", "a1B2c3D4e", strings.Repeat("x", 70)),
					Name:      pick("now", "made up.name", strings.Repeat("n", 80)),
					Arguments: pick("{}", `{"s":"\ud83d"}`, `{"s":"\ud83d\ude00\\ud83d"}`, `{"a b":1e999}`),
				})
			}
			for _, call := range callsOf(r.answer()) {
				r.add(result(call.CallID, pick("", "done")))
			}
			if len(next.Calls) == 0 || pick("", "cancel") != "" {
				r.add(user("and now"))
			}
		}
	})
	r.wantComplaints(0)
}

func TestThinkingNeverEndsAMessage(t *testing.T) {
	r := newRig(t, modeltest.Anthropic, modeltest.Script(modeltest.Reply{Reasoning: "hm", Text: "so"}))
	r.answer()
	slices.Reverse(r.req.Messages[1].Parts)
	r.turn("go on")
	if sent := r.latest().Messages[1]; sent.Text != "so" || sent.Reasoning != "" {
		t.Errorf("sent %+v", sent)
	}
}
