// Package openai speaks the Chat Completions API, as OpenAI and the many
// compatible servers each understand it.
//
// It is internal to Wardrik and may change in any release.
package openai

import (
	"context"
	"net/http"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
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
		var resp *http.Response
		if err := newClient(conn).Post(ctx, "chat/completions", body, &resp); err != nil {
			return model.Response{}, err
		}
		return fold(ssestream.NewDecoder(resp), req.Model, onDelta)
	})
}

// newClient avoids the SDK's constructor, which reads keys, an organisation and
// headers from the environment.
func newClient(conn *adapter.Conn) *sdk.Client {
	options := []option.RequestOption{option.WithHTTPClient(conn), option.WithBaseURL(conn.BaseURL), option.WithMaxRetries(0)}
	if conn.Key != "" {
		options = append(options, option.WithAPIKey(conn.Key))
	}
	return &sdk.Client{Options: options}
}
