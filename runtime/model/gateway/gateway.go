// Package gateway makes agents' model calls. For each it finds the endpoint, the key and
// the price, sends it through the API's own package, and notes whether the model is down.
//
// It is internal to Wardrik and may change in any release.
package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/admit"
	"github.com/wardrikd/wardrik/runtime/auth/secrets"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/price"
	"github.com/wardrikd/wardrik/runtime/plan"
	"github.com/wardrikd/wardrik/runtime/store/blob"
	"github.com/wardrikd/wardrik/runtime/store/config"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// Gateway is safe for concurrent use. Its fields are set once, before the first use.
type Gateway struct {
	Store    *fsm.Store
	Settings *config.Cache
	Secrets  secrets.Opener
	Getenv   func(name string) string
	// Providers has one for each wire format, by the name that an endpoint's api has.
	Providers map[string]model.Provider
	// Blobs has the bytes of attachments, and Room bounds how many are in memory.
	Blobs *blob.Store
	Room  *admit.Quota

	breakers breakers
}

// Call is a call of one of a plan's models. Its result means nothing once its context is done.
type Call struct {
	Agent    protocol.AgentID
	Plan     *plan.Plan
	Model    string // provider:model
	Messages []model.Message
	OnServed func(model.Served)
	// Conversation owns the attachments of Messages.
	Conversation rows.Conversation
}

// Require has a command check the rows in which a call of that model finds its endpoint and key. Once it is
// committed, this replica is known to have all that was saved in them earlier, so the call need not wait for it.
func (g *Gateway) Require(tx *rows.Tx, agent protocol.AgentID, name string) {
	_, _ = g.route(&tx.Reader, agent, name) // the call reports what is wrong with them
}

// AnswerRequest is what Answer sends, but for its attachments' bytes.
func (c Call) AnswerRequest() model.Request {
	d := &c.Plan.Pin.Definition
	request := model.Request{
		Instructions: d.Instructions, Messages: c.Messages,
		Tools: c.Plan.Tools.ForModel(), Options: c.Plan.ModelOptions(),
	}
	if d.Output != nil {
		request.Output = d.Output.Schema
	}
	return request
}

// Answer has the model carry on the conversation.
func (g *Gateway) Answer(ctx context.Context, call Call, onDelta func(model.Delta)) turn.ModelEnded {
	request := call.AnswerRequest()
	leftOut, release := g.attach(ctx, call, &request)
	defer release()
	ended := g.send(ctx, call, request, onDelta)
	ended.Response.LeftOut = append(ended.Response.LeftOut, leftOut...)
	return ended
}

// send looks up the endpoint, key and price anew for each call, so that a
// corrected key reaches a run that is already retrying.
func (g *Gateway) send(
	ctx context.Context, call Call, request model.Request, onDelta func(model.Delta),
) turn.ModelEnded {
	r := rows.NewReader(g.Store)
	route, err := g.route(r, call.Agent, call.Model)
	if err != nil {
		return turn.ModelEnded{Error: &model.Error{Type: "misconfigured", Message: err.Error()}}
	}
	rate, circuit := price.Of(g.Settings.Read(r).Settings, call.Model), route.circuit()
	request.Endpoint, request.Model, request.OnServed = route.endpoint, route.id, call.OnServed

	g.breakers.begin(circuit, time.Now())
	response, err := route.provider.Stream(ctx, request, onDelta)
	ended := turn.ModelEnded{Response: response, Cost: rate.Cost(response)}
	if failure, ok := errors.AsType[*model.Error](err); ok {
		ended.Error = failure
	} else if err != nil {
		ended.Error = &model.Error{Type: "provider_error", Message: err.Error(), Retryable: true}
	}
	if ctx.Err() == nil {
		g.breakers.end(circuit, time.Now(), ended.Error)
	}
	return ended
}

// Down reports whether the breaker is open for a model, as this agent reaches it.
func (g *Gateway) Down(agent protocol.AgentID, name string) bool {
	route, err := g.route(rows.NewReader(g.Store), agent, name)
	return err == nil && g.breakers.open(route.circuit(), time.Now())
}
