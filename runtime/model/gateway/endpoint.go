package gateway

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/echo"
	"github.com/wardrikd/wardrik/runtime/plan"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// route is how one agent reaches one model.
type route struct {
	provider model.Provider
	endpoint model.Endpoint
	id       string // the model, without the endpoint's name
}

func (r route) circuit() circuit { return circuitOf(r.endpoint, r.id) }

func (g *Gateway) route(r *rows.Reader, agent protocol.AgentID, modelName string) (route, error) {
	current, level := g.Settings.Read(r), g.Store.Level()
	name, id, _ := settings.SplitModel(modelName)
	endpoint := model.Endpoint{Name: name}
	var api string
	var err error
	switch config, listed := current.Endpoints[name]; {
	case name == plan.TestProvider:
		return route{echo.Provider{}, endpoint, id}, nil
	case settings.Builtin(current.Settings, name) && level >= settings.ModelLevel(current.Settings, modelName):
		endpoint, api = builtin(name, id, level, g.Getenv)
		var stored string
		org := cmp.Or(agent.Org(), protocol.Deployment)
		stored, _, err = g.Secrets.Open(r, endpoint.KeyName, agent.Owner(), org, protocol.Deployment)
		endpoint.Key = cmp.Or(stored, endpoint.Key)
	case listed && access.Permits(config.Resources, agent):
		endpoint.KeyName, _ = settings.SecretName(config.Key)
		config, err = settings.ExpandEndpoint(config, g.Secrets.DeploymentSecrets(r))
		api = config.API
		endpoint.BaseURL, endpoint.Key, endpoint.Headers = config.BaseURL, config.Key, config.Headers
	default:
		err = fmt.Errorf("this agent no longer has the endpoint %q in Settings", name)
	}
	provider := g.Providers[api]
	if err == nil && provider == nil {
		err = fmt.Errorf("this node cannot speak the %s API", api)
	}
	// A key pasted or piped in often ends in a newline, which no header can hold.
	endpoint.Key = strings.TrimSpace(endpoint.Key)
	return route{provider, endpoint, id}, err
}

// builtin returns the endpoint anthropic, openai or google as the environment has it, and the API to speak for a model.
func builtin(name, id string, level capability.Level, getenv func(string) string) (model.Endpoint, string) {
	prefix, api := strings.ToUpper(name), name
	if name == "google" {
		prefix, api = "GEMINI", settings.APIGemini
	}
	endpoint := model.Endpoint{Name: name, BaseURL: getenv(prefix + "_BASE_URL"), KeyName: prefix + "_API_KEY"}
	endpoint.Key = getenv(endpoint.KeyName)
	// Responses leaves parts in the history that a node of the first level could not send back.
	if name == "openai" && level >= capability.Level2 && atOpenAI(endpoint.BaseURL) && !chatOnly(id) {
		api = settings.APIResponses
	}
	return endpoint, api
}

// atOpenAI includes its regional addresses, such as eu.api.openai.com.
func atOpenAI(baseURL string) bool {
	address, err := url.Parse(strings.ToLower(baseURL))
	return baseURL == "" || err == nil && strings.HasSuffix("."+address.Hostname(), ".api.openai.com")
}

// chatOnly knows the families that OpenAI serves on Chat Completions alone: search, audio and the first o1 models.
func chatOnly(id string) bool {
	return strings.Contains(id, "-search-") || strings.Contains(id, "-audio") ||
		strings.HasPrefix(id, "o1-mini") || strings.HasPrefix(id, "o1-preview")
}
