package adapter_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/anthropic"
	"github.com/wardrikd/wardrik/runtime/model/gemini"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/model/openai"
	"github.com/wardrikd/wardrik/runtime/model/responses"
)

// rig is a real adapter in front of the fake provider.
type rig struct {
	*modeltest.Server
	t        *testing.T
	provider model.Provider
	req      model.Request
	calls    int
}

func newRig(t *testing.T, api modeltest.API, respond modeltest.Responder, options ...modeltest.Option) *rig {
	fake := modeltest.New(t, respond, options...)
	return &rig{Server: fake, t: t, provider: newProvider(api, loopbackOnly{t}), req: model.Request{
		Endpoint: fake.Endpoint(api), Model: "m", Messages: []model.Message{user("hi")},
		Options: model.Options{IdleTimeout: time.Minute},
	}}
}

var providers = map[modeltest.API]func(*http.Client) model.Provider{
	modeltest.Anthropic: anthropic.New, modeltest.OpenAI: openai.New,
	modeltest.Responses: responses.New, modeltest.Gemini: gemini.New,
}

func newProvider(api modeltest.API, transport http.RoundTripper) model.Provider {
	return providers[api](&http.Client{Transport: transport})
}

type loopbackOnly struct{ t *testing.T }

func (l loopbackOnly) RoundTrip(req *http.Request) (*http.Response, error) {
	if host := req.URL.Hostname(); host != "127.0.0.1" && host != "::1" {
		l.t.Errorf("a request was made for %s", host)
		return nil, errors.New("not loopback")
	}
	return http.DefaultTransport.RoundTrip(req)
}

func eachAPI(t *testing.T, test func(*testing.T, modeltest.API)) {
	for api := range providers {
		t.Run(string(api), func(t *testing.T) { test(t, api) })
	}
}

func (r *rig) stream(ctx context.Context) (model.Response, error) {
	r.t.Helper()
	before := marshal(r.t, r.req.Messages)
	var deltas []model.Delta
	resp, err := r.provider.Stream(ctx, r.req, func(d model.Delta) { deltas = append(deltas, d) })
	modeltest.CheckOutcome(r.t, deltas, resp, err)
	if marshal(r.t, r.req.Messages) != before {
		r.t.Error("the call changed the caller's history")
	}
	return resp, err
}

// answer makes a call that must succeed, and adds its answer to the history as
// the runtime would: with call IDs, and by way of JSON.
func (r *rig) answer() model.Response {
	r.t.Helper()
	resp, err := r.stream(r.t.Context())
	if err != nil {
		r.t.Fatal(err)
	}
	for i, part := range resp.Parts {
		if part.Kind == model.ToolCall {
			r.calls++
			resp.Parts[i].CallID = fmt.Sprint("c", r.calls)
		}
	}
	var stored model.Message
	encoded := marshal(r.t, model.Message{Role: model.Assistant, Origin: r.req.Endpoint.Name, Parts: resp.Parts})
	if err := json.Unmarshal([]byte(encoded), &stored); err != nil {
		r.t.Fatal(err)
	}
	r.add(stored)
	return resp
}

func (r *rig) failure() *model.Error {
	r.t.Helper()
	_, err := r.stream(r.t.Context())
	failure, ok := errors.AsType[*model.Error](err)
	if !ok {
		r.t.Fatalf("got %v, want a model error", err)
	}
	return failure
}

func (r *rig) add(messages ...model.Message) { r.req.Messages = append(r.req.Messages, messages...) }

func user(text string) model.Message {
	return model.Message{Role: model.User, Parts: []model.Part{{Kind: model.Text, Text: text}}}
}

func result(callID, text string) model.Message {
	return model.Message{Role: model.ToolRole, Parts: []model.Part{{Kind: model.ToolResult, CallID: callID, Text: text}}}
}

func textOf(resp model.Response, kind model.PartKind) (text string) {
	for _, part := range resp.Parts {
		if part.Kind == kind {
			text += part.Text
		}
	}
	return text
}

func callsOf(resp model.Response) (calls []model.Part) {
	for _, part := range resp.Parts {
		if part.Kind == model.ToolCall {
			calls = append(calls, part)
		}
	}
	return calls
}

func marshal(t *testing.T, v any) string {
	t.Helper()
	data, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
