package adapter_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
)

// llama.cpp closes a connection that it promised to keep, at times only once the next request is on its way.
func TestAKeptConnectionThatWasClosedCostsNoCall(t *testing.T) {
	type usedKey struct{}
	var dropped atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if r.Context().Value(usedKey{}).(*atomic.Bool).Swap(true) {
			dropped.Add(1)
			panic(http.ErrAbortHandler)
		}
		if _, sent := r.Header["Idempotency-Key"]; sent {
			t.Error("an idempotency key was sent")
		}
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, "data: {\"choices\":[{\"delta\":{\"content\":\"hi\"}}]}\n\ndata: [DONE]\n\n")
	}))
	server.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		return context.WithValue(ctx, usedKey{}, new(atomic.Bool))
	}
	server.Start()
	defer server.Close()

	provider := newProvider(modeltest.OpenAI, server.Client().Transport)
	req := model.Request{Endpoint: model.Endpoint{BaseURL: server.URL}, Model: "m", Messages: []model.Message{user("hi")}}
	for range 10 {
		if _, err := provider.Stream(t.Context(), req, func(model.Delta) {}); err != nil {
			t.Fatal(err)
		}
	}
	if dropped.Load() == 0 {
		t.Error("no connection was used twice")
	}
}

func TestA404NamesItsLikelyCausesAndAHostHeaderIsSent(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host != "models.example" {
			t.Errorf("the host is %s", r.Host)
		}
		http.NotFound(w, r)
	}))
	defer server.Close()
	r := newRig(t, modeltest.OpenAI, modeltest.Echo)
	r.req.Endpoint.BaseURL, r.req.Endpoint.Headers = server.URL, map[string]string{"host": "models.example"}
	if err := r.failure(); !strings.Contains(err.Message, "the model's name and the base URL") {
		t.Error(err)
	}
}
