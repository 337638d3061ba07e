package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/access"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/echo"
	"github.com/wardrikd/wardrik/runtime/model/price"
	"github.com/wardrikd/wardrik/runtime/rows"
	"github.com/wardrikd/wardrik/runtime/settings"
	"github.com/wardrikd/wardrik/runtime/turn"
)

const testProvider = "test"

// NeedsSettings reports whether the plan's model calls read keys or endpoints from the replica.
func (p *Plan) NeedsSettings() bool { return p.Provider != testProvider }

// Answer makes a plan's model call. The result means nothing once ctx is done.
func (rs *Resolver) Answer(ctx context.Context, agent protocol.AgentID, plan *Plan, messages []model.Message, onDelta func(model.Delta)) turn.Thought {
	request := model.Request{Instructions: plan.Pin.Definition.Instructions, Messages: messages, Tools: plan.Tools.ForModel()}
	return rs.think(ctx, agent, plan, request, onDelta)
}

// think looks up the endpoint, key and price anew for each call, so that a
// corrected key reaches a run that is already retrying.
func (rs *Resolver) think(ctx context.Context, agent protocol.AgentID, plan *Plan, request model.Request, onDelta func(model.Delta)) turn.Thought {
	r := rows.NewReader(rs.Store)
	current := rs.Settings(r)
	provider, endpoint, err := rs.endpoint(r, current, agent, plan.Provider)
	if err != nil {
		return turn.Thought{Error: &model.Error{Type: "misconfigured", Message: err.Error()}}
	}
	rate := current.rate(plan.Model)
	_, request.Model, _ = settings.SplitModel(plan.Model)
	request.Endpoint, request.Options = endpoint, options(plan.Pin.Definition)

	response, err := provider.Stream(ctx, request, onDelta)
	if err != nil {
		failure, ok := errors.AsType[*model.Error](err)
		if !ok {
			failure = &model.Error{Type: "provider_error", Message: err.Error(), Retryable: true}
		}
		return turn.Thought{Error: failure}
	}
	return turn.Thought{Response: response, Cost: rate.cost(response)}
}

func (rs *Resolver) endpoint(r *rows.Reader, current *Settings, agent protocol.AgentID, name string) (model.Provider, model.Endpoint, error) {
	endpoint, api := model.Endpoint{Name: name}, name
	var err error
	switch config, listed := current.Endpoints[name]; {
	case name == testProvider:
		return echo.Provider{}, endpoint, nil
	case settings.Builtin(current.Settings, name):
		maker := strings.ToUpper(name)
		endpoint.BaseURL, endpoint.KeyName = rs.Getenv(maker+"_BASE_URL"), maker+"_API_KEY"
		endpoint.Key, _, err = rs.Secret(r, endpoint.KeyName, agent.Owner(), cmp.Or(agent.Org(), protocol.Deployment), protocol.Deployment)
		endpoint.Key = cmp.Or(endpoint.Key, rs.Getenv(endpoint.KeyName))
	case listed && access.Permits(config.Resources, agent):
		api, endpoint.BaseURL = config.API, config.BaseURL
		endpoint.KeyName, _ = settings.SecretName(config.Key)
		endpoint.Key, err = settings.Expand(config.Key, rs.DeploymentSecrets(r))
	default:
		err = fmt.Errorf("this agent no longer has the endpoint %q in Settings", name)
	}
	provider := rs.Providers[api]
	if err == nil && provider == nil {
		err = fmt.Errorf("this node cannot speak the %s API", api)
	}
	// A key pasted or piped in often ends in a newline, which no header can hold.
	endpoint.Key = strings.TrimSpace(endpoint.Key)
	return provider, endpoint, err
}

func options(d protocol.Definition) model.Options {
	given := valueOr(d.ModelOptions, protocol.ModelOptions{})
	return model.Options{
		Temperature: given.Temperature, TopP: given.TopP, MaxTokens: valueOr(given.MaxTokens, 0),
		ReasoningEffort: given.ReasoningEffort,
		IdleTimeout:     valueOr(given.StreamIdleTimeout, defaultStreamIdleTimeout).Duration(),
	}
}

// rate is a model's price and window. Its source is empty if it is unpriced.
type rate struct {
	price.Price
	source string
}

// rate lays what Settings says of a model over what the built-in list says.
func (s *Settings) rate(name string) (found rate) {
	provider, id, _ := settings.SplitModel(name)
	if listed, ok := price.Lookup(provider, id); ok {
		found = rate{Price: listed, source: "catalog"}
	}
	given := s.Prices[name]
	found.Window = cmp.Or(given.Window, found.Window)
	found.Input, found.Output = valueOr(given.Input, found.Input), valueOr(given.Output, found.Output)
	found.CacheRead, found.CacheWrite = valueOr(given.CacheRead, found.CacheRead), valueOr(given.CacheWrite, found.CacheWrite)
	if given.Input != nil || given.Output != nil {
		found.source, found.Long = "settings", price.Tier{} // the operator's rates hold for prompts of any length
	}
	return found
}

// cost believes the operator first, then the provider's own bill, then the list.
func (r rate) cost(response model.Response) *protocol.Cost {
	switch {
	case r.source != "settings" && response.BilledMicroUSD != nil:
		return &protocol.Cost{MicroUSD: *response.BilledMicroUSD, Source: "provider"}
	case r.source != "":
		return &protocol.Cost{MicroUSD: r.MicroUSD(response.Usage), Source: r.source}
	}
	return nil
}
