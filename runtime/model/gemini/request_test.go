package gemini

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
)

// send makes a call that the strict fake must take, and returns its last request. The base URL is a path on the fake.
func send(t *testing.T, req model.Request, respond modeltest.Responder) modeltest.Request {
	t.Helper()
	fake := modeltest.New(t, respond)
	req.Endpoint = model.Endpoint{BaseURL: fake.BaseURL(modeltest.Gemini) + req.Endpoint.BaseURL}
	if req.Messages == nil {
		req.Messages = []model.Message{{Role: model.User}}
	}
	if _, err := New(nil).Stream(t.Context(), req, func(model.Delta) {}); err != nil {
		t.Fatal(err)
	}
	return fake.Await(len(fake.Requests()))
}

func TestOptionsFitTheModel(t *testing.T) {
	const warm, shown = `"temperature":0.5,`, `,"includeThoughts":true`
	for _, tc := range []struct{ model, effort, want string }{
		{"gemini-2.5-flash", "none", warm + `"thinkingConfig":{"thinkingBudget":0}`},
		{"gemini-2.5-pro", "none", warm + `"thinkingConfig":{"thinkingBudget":128}`},
		{"gemini-2.5-pro", "max", warm + `"thinkingConfig":{"thinkingBudget":24576` + shown + `}`},
		{"gemini-3.1-pro-preview", "minimal", warm + `"thinkingConfig":{"thinkingLevel":"LOW"` + shown + `}`},
		{"gemini-3.5-flash", "none", warm + `"thinkingConfig":{"thinkingLevel":"MINIMAL"}`},
		{"gemini-3.8-flash", "none", `"thinkingConfig":{"thinkingLevel":"LOW"}`},
		{"gemini-flash-latest", "xhigh", `"thinkingConfig":{"thinkingLevel":"HIGH"` + shown + `}`},
		{"gemma-4-31b-it", "", `"temperature":0.5`},
	} {
		options := model.Options{ReasoningEffort: tc.effort, Temperature: new(0.5)}
		got := send(t, model.Request{Model: tc.model, Options: options}, modeltest.Echo).Body
		if !strings.Contains(string(got), `"generationConfig":{`+tc.want+`}`) {
			t.Errorf("%s at %s: sent %s", tc.model, tc.effort, got)
		}
	}
}

func TestOutputIsAskedForInWordsWhereToolsExcludeIt(t *testing.T) {
	schema := json.RawMessage(`{"type":"object","properties":{"total":{"type":"number"}}}`)
	for _, tc := range []struct {
		model  string
		tools  []model.Tool
		native bool
	}{
		{"gemini-2.5-flash", nil, true},
		{"gemini-2.5-flash", []model.Tool{{Name: "f"}}, false},
		{"gemini-3.8-flash", []model.Tool{{Name: "f"}}, true},
	} {
		got := send(t, model.Request{Model: tc.model, Tools: tc.tools, Output: schema}, modeltest.Echo)
		native, inWords := strings.Contains(string(got.Body), "responseJsonSchema"), strings.Contains(got.Instructions, "total")
		if native != tc.native || inWords == tc.native {
			t.Errorf("%+v: sent %s", tc, got.Body)
		}
	}
}

func TestBaseURLsAndModelNames(t *testing.T) {
	for _, base := range []string{"", "/", "/v1beta", "/v1beta/", "/v1/publishers/google"} {
		req := model.Request{Endpoint: model.Endpoint{BaseURL: base}, Model: "models/gemini-3.8-flash"}
		if got := send(t, req, modeltest.Echo); got.Model != "gemini-3.8-flash" {
			t.Errorf("%q reached %q", base, got.Model)
		}
	}
	if got := send(t, model.Request{Model: "../files?x"}, modeltest.Echo); got.Model != "..%2Ffiles%3Fx" {
		t.Errorf("reached %q", got.Model)
	}
}

func TestAHistoryMayBeginWithACall(t *testing.T) {
	call := model.NewCall("f", "")
	call.CallID = "c1"
	got := send(t, model.Request{Model: "m", Messages: []model.Message{
		{Role: model.Assistant, Parts: []model.Part{call}},
		{Role: model.ToolRole, Parts: []model.Part{{Kind: model.ToolResult, CallID: "c1", Text: "noon"}}},
	}}, modeltest.Echo)
	if results := got.Results(); len(results) != 1 || results[0].Text != "noon" {
		t.Errorf("sent %s", got.Body)
	}
}

func TestAServerWithoutCallIDsStillGetsSignatures(t *testing.T) {
	resp, err := foldText(t, piece(`"functionCall":{"name":"f","id":"a"},"thoughtSignature":"S"`)+stop)
	if err != nil {
		t.Fatal(err)
	}
	resp.Parts[1].CallID = "c1"
	got := send(t, model.Request{Model: "m", Messages: []model.Message{
		{Role: model.User},
		{Role: model.Assistant, Parts: resp.Parts},
		{Role: model.ToolRole, Parts: []model.Part{{Kind: model.ToolResult, CallID: "c1"}}},
	}}, func(req modeltest.Request) modeltest.Reply {
		if strings.Contains(string(req.Body), `"id"`) {
			return modeltest.Reply{Status: 400, Error: `Unknown name "id" at 'contents[1].parts[0].function_call'`}
		}
		return modeltest.Reply{Text: "ok"}
	})
	if !strings.Contains(string(got.Body), `"thoughtSignature":"S"`) {
		t.Errorf("sent %s", got.Body)
	}
}

func TestABlockedPromptSaysWhy(t *testing.T) {
	fake := modeltest.New(t, modeltest.Script(modeltest.Reply{Raw: frame(`"promptFeedback":{"blockReason":"BLOCKLIST"}`)}))
	req := model.Request{
		Endpoint: fake.Endpoint(modeltest.Gemini), Model: "m", Messages: []model.Message{{Role: model.User}},
	}
	_, err := New(nil).Stream(t.Context(), req, func(model.Delta) {})
	got, _ := errors.AsType[*model.Error](err)
	if got == nil || got.Type != "refused" || got.Retryable || !strings.Contains(got.Message, "BLOCKLIST") {
		t.Errorf("got %#v", err)
	}
}
