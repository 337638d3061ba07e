// Package anthropic speaks the Anthropic Messages API.
//
// It is internal to Wardrik and may change in any release.
package anthropic

import (
	"context"
	"net/http"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

const makerURL = "https://api.anthropic.com/"

// apiVersion is the one that compatible servers speak too. The SDK's own is
// newer, and its requests have no temperature or top_p.
const apiVersion = "2023-06-01"

// bindingBeta lets a request say what becomes of thinking whose conversation has changed.
const bindingBeta = "thinking-binding-controls-2026-08-01"

// New is a provider that sends its calls through client.
func New(client *http.Client) model.Provider { return provider{client} }

type provider struct{ client *http.Client }

func (p provider) Stream(ctx context.Context, req model.Request, onDelta func(model.Delta)) (model.Response, error) {
	return adapter.Call(ctx, p.client, makerURL, req, onDelta, exchange)
}

func exchange(ctx context.Context, conn *adapter.Conn, req model.Request, answer *adapter.Answer) error {
	body, err := newRequest(req, conn, answer)
	if err != nil {
		return err
	}
	header := http.Header{"Anthropic-Version": {apiVersion}}
	if body.Thinking.BlockBinding != nil {
		header.Set("Anthropic-Beta", bindingBeta)
	}
	if conn.Key != "" {
		header.Set("X-Api-Key", conn.Key)
	}
	events, err := conn.Post(ctx, "v1/messages", header, body)
	if err != nil {
		return err
	}
	return fold(events, answer)
}
