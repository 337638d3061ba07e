// Package openai speaks the Chat Completions API, as OpenAI and the many
// compatible servers each understand it.
//
// It is internal to Wardrik and may change in any release.
package openai

import (
	"context"
	"net/http"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

const makerURL = "https://api.openai.com/v1/"

// New is a provider that sends its calls through client.
func New(client *http.Client) model.Provider { return provider{client} }

type provider struct{ client *http.Client }

func (p provider) Stream(ctx context.Context, req model.Request, onDelta func(model.Delta)) (model.Response, error) {
	return adapter.Call(ctx, p.client, makerURL, req, onDelta, exchange)
}

func exchange(ctx context.Context, conn *adapter.Conn, req model.Request, answer *adapter.Answer) error {
	if barsEffort(req, conn) {
		return errEffortBarred
	}
	body := newRequest(req, conn, answer)
	header := http.Header{}
	if conn.Key != "" {
		header.Set("Authorization", "Bearer "+conn.Key)
	}
	events, err := conn.Post(ctx, "chat/completions", header, body)
	if err != nil {
		return err
	}
	err = fold(events, req, answer)
	noteLimit(answer, req.Options.MaxTokens)
	return err
}
