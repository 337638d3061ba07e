// Package responses speaks OpenAI's Responses API without its stored state:
// every request carries the whole conversation, and the server keeps none of it.
//
// It is internal to Wardrik and may change in any release.
package responses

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
	body, leftOut := newRequest(req, conn)
	answer.LeftOut = leftOut
	// OpenAI gives summaries only to organizations that it has verified.
	if conn.Complained("reasoning summar", "reasoning.summary") {
		body.Reasoning.Summary = ""
	}
	// A deployment's name may hide a model that does not reason.
	if conn.Complained("encrypted content is not supported") {
		body.Include = nil
	}
	// The API's schema requires an ID of reasoning, and some gateways hold to that.
	if !conn.Complained("].id'") {
		body.dropIDs()
	}
	header := http.Header{}
	if conn.Key != "" {
		header.Set("Authorization", "Bearer "+conn.Key)
	}
	events, err := conn.Post(ctx, "responses", header, body)
	if err != nil {
		return err
	}
	return fold(events, req, answer)
}
