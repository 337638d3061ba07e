package resolve

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/price"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// ModelCall is a call of one of a plan's models. Its result means nothing once its context is done.
type ModelCall struct {
	Agent    protocol.AgentID
	Plan     *Plan
	Model    string // provider:model
	Messages []model.Message
	OnServed func(model.Served)
}

// NeedsSettings reports whether the call reads a key or an endpoint from the replica.
func (c ModelCall) NeedsSettings() bool { return !strings.HasPrefix(c.Model, testProvider+":") }

// Answer has the model carry on the conversation.
func (rs *Resolver) Answer(ctx context.Context, call ModelCall, onDelta func(model.Delta)) turn.Thought {
	d := call.Plan.Pin.Definition
	return rs.think(ctx, call, model.Request{
		Instructions: d.Instructions, Messages: call.Messages, Tools: call.Plan.Tools.ForModel(),
		Options: options(d), Output: valueOr(d.Output, protocol.Output{}).Schema,
	}, onDelta)
}

// think looks up the endpoint, key and price anew for each call, so that a
// corrected key reaches a run that is already retrying.
func (rs *Resolver) think(
	ctx context.Context, call ModelCall, request model.Request, onDelta func(model.Delta),
) turn.Thought {
	r := rows.NewReader(rs.Store)
	route, err := rs.route(r, call.Agent, call.Model)
	if err != nil {
		return turn.Thought{Error: &model.Error{Type: "misconfigured", Message: err.Error()}}
	}
	rate, circuit := rs.Settings(r).rate(call.Model), route.circuit()
	request.Endpoint, request.Model, request.OnServed = route.endpoint, route.id, call.OnServed

	rs.breakers.begin(circuit, time.Now())
	response, err := route.provider.Stream(ctx, request, onDelta)
	thought := turn.Thought{Response: response, Cost: rate.cost(response)}
	if failure, ok := errors.AsType[*model.Error](err); ok {
		thought.Error = failure
	} else if err != nil {
		thought.Error = &model.Error{Type: "provider_error", Message: err.Error(), Retryable: true}
	}
	if ctx.Err() == nil {
		rs.breakers.end(circuit, time.Now(), thought.Error)
	}
	return thought
}

// Down reports whether the breaker is open for a model, as this agent reaches it.
func (rs *Resolver) Down(agent protocol.AgentID, name string) bool {
	route, err := rs.route(rows.NewReader(rs.Store), agent, name)
	return err == nil && rs.breakers.open(route.circuit(), time.Now())
}

// Cost prices the use of a model, or is nil if it has no price.
func (s *Settings) Cost(name string, usage model.Usage) *protocol.Cost {
	return s.rate(name).cost(model.Response{Usage: usage})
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
	if listed, ok := price.Lookup(provider, id); ok && settings.Builtin(s.Settings, provider) {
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
