//go:build linux

package work

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/lab"
)

const (
	fakeModel    = "fake:paid"
	inputTokens  = 70
	outputTokens = 30
)

// Provider is a model behind Chat Completions that answers as test:echo does, for a price.
type Provider struct {
	// Failing is above zero while calls should stall or fail.
	Failing atomic.Int32

	url    string
	server *http.Server
}

type object = map[string]any

func newProvider() (*Provider, error) {
	listener, err := net.Listen("tcp", lab.Address(lab.Host).String()+":0")
	if err != nil {
		return nil, err
	}
	p := &Provider{url: "http://" + listener.Addr().String()}
	p.server = &http.Server{Handler: http.HandlerFunc(p.answer)}
	go func() { _ = p.server.Serve(listener) }() // until it is closed
	return p, nil
}

func (p *Provider) answer(w http.ResponseWriter, r *http.Request) {
	var call struct {
		Messages []struct{ Role, Content string }
	}
	if err := json.NewDecoder(r.Body).Decode(&call); err != nil || len(call.Messages) == 0 {
		http.Error(w, "no messages", http.StatusBadRequest)
		return
	}
	failing, last := p.Failing.Load() > 0, call.Messages[len(call.Messages)-1]
	if failing && rand.N(3) == 0 {
		http.Error(w, `{"error":{"message":"overloaded"}}`, http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(chunk object) {
		data, _ := json.Marshal(chunk) // it holds only plain values
		fmt.Fprintf(w, "data: %s\n\n", data)
		_ = http.NewResponseController(w).Flush() // the node may have died
	}
	for _, delta := range deltas(last.Content) {
		send(object{"choices": []object{{"delta": delta}}})
		switch {
		case failing && rand.N(2) == 0:
			<-r.Context().Done()
			return
		case failing:
			panic(http.ErrAbortHandler)
		case strings.HasPrefix(last.Content, "/slow"):
			lab.Sleep(r.Context(), 15*time.Millisecond)
		}
	}
	send(object{
		"choices": []object{{"delta": object{}, "finish_reason": "stop"}},
		"usage":   object{"prompt_tokens": inputTokens, "completion_tokens": outputTokens},
	})
	fmt.Fprint(w, "data: [DONE]\n\n")
}

// deltas are the calls that the text asks for, or else its words.
func deltas(text string) (all []object) {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) == 3 && words[0] == "/call" {
			all = append(all, object{"tool_calls": []object{{
				"index": len(all), "id": fmt.Sprint("c", len(all)), "type": "function",
				"function": object{"name": words[1], "arguments": words[2]},
			}}})
		}
	}
	if len(all) == 0 {
		for word := range strings.SplitAfterSeq(text, " ") {
			all = append(all, object{"content": word})
		}
	}
	return all
}
