// Package providers is the table of the wire formats that a node speaks.
//
// It is internal to Wardrik and may change in any release.
package providers

import (
	"net/http"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/anthropic"
	"github.com/wardrikd/wardrik/runtime/model/gemini"
	"github.com/wardrikd/wardrik/runtime/model/openai"
	"github.com/wardrikd/wardrik/runtime/model/responses"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
)

// All returns a provider for each value of an endpoint's api. They share client.
func All(client *http.Client) map[string]model.Provider {
	return map[string]model.Provider{
		settings.APIAnthropic: anthropic.New(client),
		settings.APIGemini:    gemini.New(client),
		settings.APIOpenAI:    openai.New(client),
		settings.APIResponses: responses.New(client),
	}
}
