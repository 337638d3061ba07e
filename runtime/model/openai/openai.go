// Package openai speaks the Chat Completions API, as OpenAI and the many
// compatible servers each understand it.
//
// It is internal to Wardrik and may change in any release.
package openai

import (
	"context"
	"net/http"

	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

const makerURL = "https://api.openai.com/v1/"

// New is a provider that sends its calls through client.
func New(client *http.Client) model.Provider { return provider{client} }

type provider struct{ client *http.Client }

func (p provider) Stream(ctx context.Context, req model.Request, onDelta func(model.Delta)) (model.Response, error) {
	return adapter.Call(ctx, p.client, makerURL, req, func(ctx context.Context, conn *adapter.Conn) (model.Response, error) {
		body, err := newRequest(req, conn.Maker)
		if err != nil {
			return model.Response{}, err
		}
		header := http.Header{}
		if conn.Key != "" {
			header.Set("Authorization", "Bearer "+conn.Key)
		}
		resp, err := conn.Post(ctx, "chat/completions", header, body) //nolint:bodyclose // Call closes it
		if err != nil {
			return model.Response{}, err
		}
		return fold(ssestream.NewDecoder(resp), req.Model, onDelta)
	})
}
