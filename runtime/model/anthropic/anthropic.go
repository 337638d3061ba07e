// Package anthropic speaks the Anthropic Messages API.
//
// It is internal to Wardrik and may change in any release.
package anthropic

import (
	"context"
	"net/http"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/ssestream"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

const makerURL = "https://api.anthropic.com/"

// apiVersion is the one that compatible servers speak too. The SDK's own is
// newer, and its requests have no temperature or top_p.
const apiVersion = "2023-06-01"

// New is a provider that sends its calls through client.
func New(client *http.Client) model.Provider { return provider{client} }

type provider struct{ client *http.Client }

func (p provider) Stream(ctx context.Context, req model.Request, onDelta func(model.Delta)) (model.Response, error) {
	return adapter.Call(ctx, p.client, makerURL, req, func(ctx context.Context, conn *adapter.Conn) (model.Response, error) {
		body, err := newRequest(req)
		if err != nil {
			return model.Response{}, err
		}
		var resp *http.Response
		if err := newClient(conn).Post(ctx, "v1/messages", body, &resp); err != nil {
			return model.Response{}, err
		}
		return fold(ssestream.NewDecoder(resp), onDelta)
	})
}

// newClient avoids the SDK's constructor, which reads credentials and headers
// from the environment and from files.
func newClient(conn *adapter.Conn) *sdk.Client {
	options := []option.RequestOption{
		option.WithHTTPClient(conn),
		option.WithBaseURL(conn.BaseURL),
		option.WithMaxRetries(0),
		option.WithHeader("anthropic-version", apiVersion),
		option.WithoutOpenTelemetry(),
	}
	if conn.Key != "" {
		// option.WithAPIKey sends a bearer token, which belongs to the newer version.
		options = append(options, option.WithHeader("X-Api-Key", conn.Key))
	}
	return &sdk.Client{Options: options}
}
