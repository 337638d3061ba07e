package adapter_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
)

func (r *rig) sent(text string) bool { return strings.Contains(string(r.latest().Body), text) }

func TestAnEffortRefusedBesideToolsIsKeptWithoutThem(t *testing.T) {
	notBoth := func(req modeltest.Request) string {
		if len(req.Tools) > 0 && strings.Contains(string(req.Body), "reasoning_effort") {
			return "an effort cannot be set for this request"
		}
		return ""
	}
	r := newRig(t, modeltest.OpenAI, modeltest.Echo, modeltest.WithDialect(notBoth))
	r.req.Options.ReasoningEffort, r.req.Tools = "high", []model.Tool{{Name: "now"}}
	r.turn("one")
	r.turn("two")
	r.req.Tools = nil
	r.turn("three")
	r.wantComplaints(1)
	if !r.sent(`"reasoning_effort":"high"`) {
		t.Errorf("sent %s", r.latest().Body)
	}
}

func TestAChosenEffortIsNotTradedForTools(t *testing.T) {
	for _, name := range []string{"gpt-5.6-terra", "azure-deployment"} {
		r := newRig(t, modeltest.OpenAI, modeltest.Echo, modeltest.WithDialect(modeltest.GPT56))
		r.req.Model, r.req.Tools = name, []model.Tool{{Name: "now"}}
		for range 2 { // the second time, another agent has taught the node to send none
			r.req.Options.ReasoningEffort = "high"
			if err := r.failure(); err.Retryable || !strings.Contains(err.Message, "openai-responses") {
				t.Errorf("%s: got %+v", name, err)
			}
			r.req.Options.ReasoningEffort = ""
			r.turn("with no effort chosen")
		}
	}
}

func TestARefusedFieldIsLeftOutFromThenOn(t *testing.T) {
	for field, tc := range map[string]struct {
		api     modeltest.API
		dialect modeltest.Dialect
	}{
		"stream_options": {modeltest.OpenAI, modeltest.NoStreamOptions},
		"cache_control":  {modeltest.Anthropic, modeltest.NoCaching},
		"display":        {modeltest.Anthropic, modeltest.NoDisplay},
	} {
		t.Run(field, func(t *testing.T) {
			r := newRig(t, tc.api, modeltest.Echo, modeltest.WithDialect(tc.dialect))
			r.req.Model, r.req.Options.ReasoningEffort = "claude-opus-5-5", "high"
			for _, text := range []string{"one", "two"} {
				resp := r.turn(text)
				if resp.Usage.Output == 0 || resp.Estimated != (field == "stream_options") || !r.sent(`"high"`) {
					t.Errorf("got %+v for %s", resp, r.latest().Body)
				}
				r.wantComplaints(1)
			}
		})
	}
}

func TestALimitOnToolsIsLearnedFromItsRefusal(t *testing.T) {
	const tools = 210
	for name, tc := range map[string]struct {
		dialect        modeltest.Dialect
		sent, refusals int
	}{
		"no limit": {modeltest.Grammar, tools, 0},
		"Azure":    {modeltest.OpenAIToolLimit, 128, 1},
		"Groq":     {modeltest.Groq, 128, 1},
		"xAI":      {modeltest.XAI, 200, 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, modeltest.OpenAI, modeltest.Echo, modeltest.WithDialect(tc.dialect))
			for i := range tools {
				r.req.Tools = append(r.req.Tools, model.Tool{Name: fmt.Sprint("t", i)})
			}
			for _, text := range []string{"one", "two"} {
				if resp := r.turn(text); len(r.latest().Tools) != tc.sent || len(resp.LeftOut) != tools-tc.sent {
					t.Errorf("sent %d tools, and left out %d", len(r.latest().Tools), len(resp.LeftOut))
				}
				r.wantComplaints(tc.refusals)
			}
		})
	}
}

func TestARefusalInsideAStreamIsRepaired(t *testing.T) {
	const refusal = `{"error":{"type":"invalid_request_error","message":"temperature is not supported"}}`
	const event = "event: error\ndata: " + refusal + "\n\n"
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		for _, refuse := range []modeltest.Reply{{Raw: event}, {JSON: refusal}} {
			r := newRig(t, api, func(req modeltest.Request) modeltest.Reply {
				if strings.Contains(string(req.Body), "temperature") || req.Prompt() == "never" {
					return refuse
				}
				return modeltest.Echo(req)
			})
			r.req.Options.Temperature = new(0.5)
			r.turn("one")
			if resp := r.turn("two"); len(r.Requests()) != 3 || resp.Estimated {
				t.Errorf("got %+v after %d requests", resp, len(r.Requests()))
			}
			r.add(user("never"))
			if err := r.failure(); err.Type != "invalid_request" || err.Retryable {
				t.Errorf("got %+v", err)
			}
		}
	})
	// Once words have gone out, only the runtime can start again.
	words := "data: {\"choices\":[{\"delta\":{\"content\":\"hi\"}}]}\n\n"
	r := newRig(t, modeltest.OpenAI, modeltest.Script(modeltest.Reply{Raw: words + event}))
	r.req.Options.Temperature = new(0.5)
	if err := r.failure(); !err.Retryable || len(r.Requests()) != 1 {
		t.Errorf("got %+v after %d requests", err, len(r.Requests()))
	}
}

func TestEachServersOverflowIsKnownAndNotRepaired(t *testing.T) {
	for server := range modeltest.Overflows {
		r := newRig(t, modeltest.OpenAI, modeltest.Echo, modeltest.WithDialect(modeltest.Window(server, 100)))
		r.turn("short")
		r.add(user(strings.Repeat("long ", 100)))
		if err := r.failure(); err.Type != model.ContextOverflow || strings.Contains(err.Message, "%") {
			t.Errorf("%s: got %+v", server, err)
		}
		r.wantComplaints(1)
	}
}
