package gateway

import (
	"testing"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/store/config"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/store/rows/rowstest"
)

func TestOpenAISpeaksResponsesOnlyWhereItCan(t *testing.T) {
	for _, c := range []struct{ baseURL, id, want string }{
		{"", "gpt-5", settings.APIResponses},
		{"", "o3-deep-research", settings.APIResponses},
		{"https://API.openai.com/v1/", "gpt-5", settings.APIResponses},
		{"https://eu.api.openai.com/v1", "gpt-5", settings.APIResponses},
		{"https://api.openai.com.example.com/v1", "gpt-5", settings.APIOpenAI},
		{"http://127.0.0.1:8080/v1", "gpt-5", settings.APIOpenAI},
		{"", "gpt-5-search-api", settings.APIOpenAI},
		{"", "gpt-audio", settings.APIOpenAI},
	} {
		env := map[string]string{"OPENAI_BASE_URL": c.baseURL}
		getenv := func(name string) string { return env[name] }
		if _, api := builtin("openai", c.id, capability.Level1, getenv); api != "openai" {
			t.Errorf("%s speaks %s at the first level", c.id, api)
		}
		if _, api := builtin("openai", c.id, capability.Newest, getenv); api != c.want {
			t.Errorf("%s at %q speaks %s, want %s", c.id, c.baseURL, api, c.want)
		}
	}
}

// named stands for a provider that is never called.
type named struct {
	model.Provider
	api string
}

func TestAnEndpointNamedGoogleKeepsItsMeaning(t *testing.T) {
	env := map[string]string{"GEMINI_API_KEY": "from-env\n", "GEMINI_BASE_URL": "http://env.test"}
	getenv := func(name string) string { return env[name] }
	replica, err := fsm.Open(t.TempDir(), fsm.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer replica.Close()
	if err := replica.RaiseLevel(capability.Newest); err != nil {
		t.Fatal(err)
	}
	g := Gateway{Store: replica, Settings: new(config.Cache), Getenv: getenv, Providers: map[string]model.Provider{
		settings.APIGemini: named{api: settings.APIGemini}, settings.APIOpenAI: named{api: settings.APIOpenAI},
	}}
	store := rowstest.New(t)
	expect := func(api, baseURL, key string) {
		t.Helper()
		store.Read(func(r *rows.Reader) {
			got, err := g.route(r, "acme/shop", "google:m")
			if err != nil || got.provider != (named{api: api}) || got.endpoint.BaseURL != baseURL || got.endpoint.Key != key {
				t.Errorf("got %+v, %v", got, err)
			}
		})
	}
	expect(settings.APIGemini, "http://env.test", "from-env")

	document := protocol.Settings{Endpoints: map[string]protocol.Endpoint{
		"google": {API: settings.APIOpenAI, BaseURL: "http://own.test"},
	}}
	if err := settings.Check(document).Err(); err != nil {
		t.Fatal(err)
	}
	tx := store.Begin()
	tx.Save(rows.Settings, document)
	store.Send(tx)
	expect(settings.APIOpenAI, "http://own.test", "")
}
