// Package gemini speaks Gemini's own API, generateContent, as Google AI and
// Vertex AI serve it.
//
// It is internal to Wardrik and may change in any release.
package gemini

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

const makerURL = "https://generativelanguage.googleapis.com/"

// New is a provider that sends its calls through client.
func New(client *http.Client) model.Provider { return provider{client} }

type provider struct{ client *http.Client }

func (p provider) Stream(ctx context.Context, req model.Request, onDelta func(model.Delta)) (model.Response, error) {
	return adapter.Call(ctx, p.client, makerURL, req, onDelta, exchange)
}

func exchange(ctx context.Context, conn *adapter.Conn, req model.Request, answer *adapter.Answer) error {
	var tools []model.Tool
	tools, answer.LeftOut = conn.Tools(req, adapter.Gemini)
	body, err := newRequest(withAttachments(req, conn), tools)
	if err != nil {
		return err
	}
	// Some versions of Vertex have no field for a call's ID.
	if conn.Complained(`unknown name "id"`) {
		body.dropIDs()
	}
	header := http.Header{}
	if conn.Key != "" {
		header.Set("X-Goog-Api-Key", conn.Key)
	}
	events, err := conn.Post(ctx, path(req), header, body)
	if err != nil {
		return err
	}
	return fold(events, req.Model, answer)
}

var versioned = regexp.MustCompile(`[^/]/v1(alpha|beta)?\d?(/|$|\?)`)

// path takes a base URL with or without the API's version, since Google's own
// libraries differ on that. Vertex's has it in the middle.
func path(req model.Request) string {
	// Escaping keeps a model's name from reaching another route with the key.
	method := "models/" + url.PathEscape(strings.TrimPrefix(req.Model, "models/")) + ":streamGenerateContent?alt=sse"
	if versioned.MatchString(req.Endpoint.BaseURL) {
		return method
	}
	return "v1beta/" + method
}
