package adapter_test

import (
	"context"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
)

func TestWhatWasServedIsMetered(t *testing.T) {
	reported := model.Usage{Input: 100, Output: 7}
	words := strings.Repeat("x", 400) + " and more"
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		for name, reply := range map[string]modeltest.Reply{
			"cancelled":   {Hold: modeltest.NewGate()},
			"hung up":     {Fault: modeltest.HangUp},
			"ended early": {Fault: modeltest.EndEarly},
			"an error":    {Fault: modeltest.ErrorInStream},
		} {
			reply.Text, reply.Usage = words, reported
			r := newRig(t, api, modeltest.Script(reply))
			ctx, cancel := context.WithCancel(t.Context())
			resp, err := r.provider.Stream(ctx, r.req, func(model.Delta) {
				if reply.Hold != nil {
					cancel()
				}
			})
			cancel()
			if err == nil || !resp.Estimated || resp.Usage.Input == 0 || resp.Usage.Output < 100 || resp.Usage.Output > 110 {
				t.Errorf("%s: got %+v, %v", name, resp, err)
			}
		}
		for name, c := range map[string]struct {
			reply modeltest.Reply
			want  model.Usage
		}{
			"whole":             {modeltest.Reply{Text: words, Usage: reported}, reported},
			"too large":         {modeltest.Reply{Text: strings.Repeat("x", 6<<20+1), Usage: reported}, reported},
			"too large a call":  {modeltest.Reply{Calls: []modeltest.Call{{Name: "f", Arguments: strings.Repeat("x", 5<<20)}}, Usage: reported}, reported},
			"refused by status": {modeltest.Reply{Status: 429}, model.Usage{}},
			"refused by event":  {modeltest.Reply{Raw: "event: error\ndata: {\"error\":\"busy\"}\n\n"}, model.Usage{}},
		} {
			resp, err := newRig(t, api, modeltest.Script(c.reply)).stream(t.Context())
			if resp.Usage != c.want || resp.Estimated || (err == nil) != (name == "whole") {
				t.Errorf("%s: got %+v, estimated %v, %v", name, resp.Usage, resp.Estimated, err)
			}
		}
	})
}

func TestAPromptThatWasLeftWithTheProviderIsMetered(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		r := newRig(t, api, func(modeltest.Request) modeltest.Reply {
			cancel()
			return modeltest.Reply{Fault: modeltest.Silence}
		})
		resp, err := r.stream(ctx)
		if want := (model.Usage{Input: int64(len(r.latest().Body)+3) / 4}); err == nil || !resp.Estimated || resp.Usage != want {
			t.Errorf("got %+v, %v", resp, err)
		}
		if resp, err := r.stream(ctx); err == nil || resp.Usage != (model.Usage{}) {
			t.Errorf("a request that was never sent: got %+v, %v", resp, err)
		}
	})
}

func TestAnAnswerWithNoUsageIsEstimated(t *testing.T) {
	raw := "data: {\"choices\":[{\"delta\":{\"content\":\"twelve bytes\"}}]}\n\ndata: [DONE]\n\n"
	r := newRig(t, modeltest.OpenAI, modeltest.Script(modeltest.Reply{Raw: raw}))
	r.add(user(strings.Repeat("x", 4000)))
	if resp := r.answer(); !resp.Estimated || resp.Usage.Output != 3 || resp.Usage.Input < 1000 || resp.Usage.Input > 1100 {
		t.Errorf("got %+v", resp)
	}
}

func TestAnEventTooLargeToReadCountsAsOneLongAnswer(t *testing.T) {
	r := newRig(t, modeltest.OpenAI, modeltest.Script(modeltest.Reply{Raw: "data: " + strings.Repeat("x", 13<<20)}))
	if resp, err := r.stream(t.Context()); err == nil || !resp.Estimated || resp.Usage.Output != 128_000 {
		t.Errorf("got %+v, %v", resp, err)
	}
}
