package responses

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
)

// send makes a call that the strict fake must take, and returns its last request.
func send(t *testing.T, req model.Request, respond modeltest.Responder) modeltest.Request {
	t.Helper()
	fake := modeltest.New(t, respond)
	req.Endpoint, req.Messages = fake.Endpoint(modeltest.Responses), []model.Message{{Role: model.User}}
	if _, err := New(nil).Stream(t.Context(), req, func(model.Delta) {}); err != nil {
		t.Fatal(err)
	}
	return fake.Await(len(fake.Requests()))
}

func TestOptionsFitTheModel(t *testing.T) {
	for _, tc := range []struct {
		model, effort, want string
		samples             bool
	}{
		{"gpt-4.1", "high", "", true},
		{"gpt-4o-mini", "", "", true},
		{"o3", "none", "low", false},
		{"gpt-5-mini", "none", "minimal", false},
		{"gpt-5.1", "max", "high", false},
		{"gpt-5.4", "max", "xhigh", false},
		{"gpt-5.6", "", "", false},
		{"gpt-5.6", "none", "none", true},
		{"gpt-5.6", "minimal", "low", false},
		{"openai.gpt-5.6-sol", "max", "max", false},
		{"gpt-6-astra", "none", "low", false},
		{"gpt-oss-20b", "high", "high", true},
	} {
		options := model.Options{ReasoningEffort: tc.effort, Temperature: new(0.5), MaxTokens: 1}
		var got tuning
		err := json.Unmarshal(send(t, model.Request{Model: tc.model, Options: options}, modeltest.Echo).Body, &got)
		if err != nil || got.Reasoning.Effort != tc.want || (got.Temperature != nil) != tc.samples {
			t.Errorf("%+v: sent %+v, %v", tc, got, err)
		}
	}
}

func TestOutputIsStrictOrAskedForInWords(t *testing.T) {
	for schema, strict := range map[string]bool{
		`{"type":"object","properties":{"total":{"type":"number"}},"required":["total"]}`: true,
		`{"type":"object","properties":{"total":{"type":"number"}}}`:                      false,
		`{"type":"array","title":"total"}`:                                                false,
	} {
		req := model.Request{Model: "gpt-5.6", Output: json.RawMessage(schema), Tools: []model.Tool{{Name: "f"}}}
		got := send(t, req, modeltest.Echo)
		if strings.Contains(string(got.Body), `"strict":true`) != strict ||
			!strings.Contains(got.Instructions, "total") {
			t.Errorf("%s: sent %s", schema, got.Body)
		}
		if toMaker, _ := newRequest(req, &adapter.Conn{Maker: true}); (toMaker.Instructions == "") != strict {
			t.Errorf("%s: told the maker %q", schema, toMaker.Instructions)
		}
	}
}

func TestWhatAnAccountOrADeploymentRefusesIsLeftOff(t *testing.T) {
	for field, complaint := range map[string]string{
		`"summary"`: "Your organization must be verified to generate reasoning summaries.",
		`"include"`: "Encrypted content is not supported with this model.",
	} {
		req := model.Request{Model: "deployment", Options: model.Options{ReasoningEffort: "high"}}
		got := send(t, req, func(req modeltest.Request) modeltest.Reply {
			if strings.Contains(string(req.Body), field) {
				return modeltest.Reply{Status: 400, Error: complaint}
			}
			return modeltest.Reply{Text: "ok"}
		})
		if !strings.Contains(string(got.Body), `"effort":"high"`) {
			t.Errorf("without %s sent %s", field, got.Body)
		}
	}
}

func TestReasoningGetsItsIDOnlyWhereThatIsDemanded(t *testing.T) {
	req := model.Request{Model: "m"}
	stream := done(0, `"type":"reasoning","id":"rs_1","encrypted_content":"E"`) + done(1, saying("", "hi")) + completed
	resp, _ := foldText(t, req, stream)
	req.Messages = []model.Message{{Role: model.User}, {Role: model.Assistant, Parts: resp.Parts}, {Role: model.User}}

	var requests atomic.Int32
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if body, _ := io.ReadAll(r.Body); !strings.Contains(string(body), "rs_1") {
			http.Error(w, "Missing required parameter: 'input[1].id'.", http.StatusBadRequest)
			return
		}
		_, _ = io.WriteString(w, stream)
	}))
	defer gateway.Close()
	req.Endpoint.BaseURL = gateway.URL
	if _, err := New(nil).Stream(t.Context(), req, func(model.Delta) {}); err != nil || requests.Load() != 2 {
		t.Errorf("took %d requests: %v", requests.Load(), err)
	}
}
