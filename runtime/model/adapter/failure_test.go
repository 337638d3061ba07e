package adapter_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
)

func TestFailures(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		for _, tc := range []struct {
			reply     modeltest.Reply
			kind      string
			retryable bool
		}{
			{modeltest.Reply{Status: 400, Error: "no such option"}, "invalid_request", false},
			{modeltest.Reply{Status: 401}, "unauthorized", false},
			{modeltest.Reply{Status: 403, Error: "not in your region"}, "unauthorized", false},
			{modeltest.Reply{Status: 404}, "invalid_request", false},
			{modeltest.Reply{Status: 408}, "timeout", true},
			{modeltest.Reply{Status: 409}, "invalid_request", false},
			{modeltest.Reply{Status: 413}, model.ContextOverflow, false},
			{modeltest.Reply{Status: 425}, "provider_error", true},
			{modeltest.Reply{Status: 429, RetryAfter: 7 * time.Second}, "rate_limited", true},
			{modeltest.Reply{Status: 500, Error: "the request exceeds the available context size"}, model.ContextOverflow, false},
			{modeltest.Reply{Status: 503, RetryAfter: time.Second}, "provider_error", true},
			{modeltest.Reply{Status: 529}, "provider_error", true},
			{modeltest.Reply{Fault: modeltest.ErrorInStream, Error: "too busy"}, "provider_error", true},
			{modeltest.Reply{Fault: modeltest.ErrorInStream, Error: "prompt is too long"}, model.ContextOverflow, false},
			{modeltest.Reply{Fault: modeltest.EndEarly}, "stream_ended", true},
			{modeltest.Reply{Fault: modeltest.HangUp}, "connection_failed", true},
			{modeltest.Reply{Raw: "data: {oops\n\n"}, "provider_error", true},
		} {
			tc.reply.Text = "one two"
			r := newRig(t, api, modeltest.Script(tc.reply, modeltest.Reply{Text: "one two"}))
			got := r.failure()
			if got.Type != tc.kind || got.Retryable != tc.retryable || got.RetryAfter != tc.reply.RetryAfter || !strings.Contains(got.Message, tc.reply.Error) {
				t.Errorf("%+v gave %#v", tc.reply, got)
			}
			if n := len(r.Requests()); n != 1 {
				t.Errorf("%+v took %d requests", tc.reply, n)
			}
			if text := textOf(r.answer(), model.Text); text != "one two" {
				t.Errorf("the next attempt said %q", text)
			}
		}
	})
}

func TestContextOverflow(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		r := newRig(t, api, modeltest.Echo, modeltest.WithWindow(10))
		r.answer()
		r.add(user(strings.Repeat("long ", 10)))
		if got := r.failure(); got.Type != model.ContextOverflow || got.Retryable {
			t.Errorf("got %#v", got)
		}
	})
}

func TestSilenceTripsTheIdleTimeout(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		for _, fault := range []modeltest.Fault{modeltest.Silence, modeltest.Stall} {
			r := newRig(t, api, modeltest.Script(modeltest.Reply{Text: "one two", Fault: fault}))
			r.req.Options.IdleTimeout = 200 * time.Millisecond
			if got := r.failure(); got.Type != "timeout" || !got.Retryable {
				t.Errorf("got %#v", got)
			}
		}
	})
}

// trickle answers in memory, with a pause before each frame.
type trickle []string

func (frames trickle) RoundTrip(req *http.Request) (*http.Response, error) {
	body, w := io.Pipe()
	context.AfterFunc(req.Context(), func() { w.CloseWithError(req.Context().Err()) })
	go func() {
		for _, frame := range frames {
			time.Sleep(900 * time.Millisecond)
			_, _ = io.WriteString(w, frame)
		}
	}()
	return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
}

func TestOnlySilenceCountsAsIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		word := "data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\n"
		provider := newProvider(modeltest.OpenAI, trickle{": wait\n\n", ": wait\n\n", word, word, "data: [DONE]\n\n"})
		req := model.Request{Endpoint: model.Endpoint{BaseURL: "http://127.0.0.1"}, Options: model.Options{IdleTimeout: time.Second}}
		resp, err := provider.Stream(t.Context(), req, func(model.Delta) { time.Sleep(time.Minute) })
		if err != nil || textOf(resp, model.Text) != "aa" {
			t.Errorf("got %+v, %v", resp, err)
		}
	})
}

func TestAHeldStreamIsCancelledOrReleased(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		gate := modeltest.NewGate()
		r := newRig(t, api, modeltest.Script(modeltest.Reply{Text: "one two", Hold: gate}))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var said string
		_, err := r.provider.Stream(ctx, r.req, func(d model.Delta) { said += d.Text; cancel() })
		if !errors.Is(err, context.Canceled) || said != "one " {
			t.Errorf("got %q, %v", said, err)
		}
		<-gate.Reached()
		resp, err := r.provider.Stream(t.Context(), r.req, func(model.Delta) { gate.Release() })
		if err != nil || textOf(resp, model.Text) != "one two" {
			t.Errorf("got %+v, %v", resp, err)
		}
	})
}

func TestAnswerSize(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		line := strings.Repeat("x", 4<<20)
		if got := textOf(newRig(t, api, modeltest.Script(modeltest.Reply{Text: line})).answer(), model.Text); got != line {
			t.Errorf("a line of 4 MiB gave %d bytes", len(got))
		}
		for name, reply := range map[string]modeltest.Reply{
			"text and arguments": {Text: line, Calls: []modeltest.Call{{Name: "f", Arguments: line}}},
			"escaped text":       {Text: strings.Repeat("<", 1<<20+1)},
			"many calls":         {Calls: make([]modeltest.Call, 1025)},
		} {
			if got := newRig(t, api, modeltest.Script(reply)).failure(); got.Type != "response_too_large" || got.Retryable {
				t.Errorf("%s gave %#v", name, got)
			}
		}
	})
}

func TestServersThatDoNotStream(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		r := newRig(t, api, modeltest.Echo)
		inAnHour := time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)
		for _, tc := range []struct {
			status                int
			header, value, body   string
			says                  string
			retryable, namesAWait bool
		}{
			{307, "Location", r.BaseURL(api), "", "base URL", false, false},
			{200, "Content-Type", "text/html; charset=utf-8", "<html>", "base URL", false, false},
			{200, "Content-Type", "application/json", `{"error":{"message":"no capacity"}}`, "no capacity", true, false},
			{502, "Retry-After", inAnHour, "bad\x1b[2J\ngateway " + strings.Repeat("é", 1<<20), "bad [2J gateway", true, true},
			{429, "Retry-After-Ms", "1500", `{"error":"slow down"}`, "slow down", true, true},
			{429, "Retry-After", "NaN", "", "429", true, false},
		} {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set(tc.header, tc.value)
				w.WriteHeader(tc.status)
				_, _ = io.WriteString(w, tc.body)
			}))
			r.req.Endpoint.BaseURL = server.URL
			got := r.failure()
			server.Close()
			if !strings.Contains(got.Message, tc.says) || len(got.Message) > 700 || got.Retryable != tc.retryable || (got.RetryAfter != 0) != tc.namesAWait {
				t.Errorf("%d %s gave %#v", tc.status, tc.header, got)
			}
		}
		if len(r.Requests()) > 0 {
			t.Error("the redirect was followed")
		}
	})
}
