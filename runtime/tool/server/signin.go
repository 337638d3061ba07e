package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/oauth"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/source"
)

// needsOwnSignIn reports whether a server that has only a URL is its own provider
// by now: it has refused a request with no token, or the principal has signed in to it.
func (v visit) needsOwnSignIn(r *rows.Reader) bool {
	if !v.SignIns.IsOwnProvider(r, v.name) {
		return false
	}
	return v.Pool.Refuses(v.name, v.config) ||
		v.SignIns.Connected(r, oauth.Account{Principal: v.principal, Provider: v.name})
}

func (v visit) account() oauth.Account {
	return oauth.Account{Principal: v.principal, Provider: v.config.OAuth}
}

// withToken returns the server as one account reaches it, or as anyone does if the token is empty.
func (v visit) withToken(token string) protocol.Server {
	config := v.config
	if token != "" {
		config.Headers = map[string]string{"Authorization": "Bearer " + token}
		maps.Copy(config.Headers, v.config.Headers)
	}
	return config
}

// peekToken returns the account's token without waiting for a refresh.
func (v visit) peekToken(r *rows.Reader) (token string, settled bool) {
	refused := func(token string) bool { return v.Pool.Refuses(v.name, v.withToken(token)) }
	return v.SignIns.Peek(r, v.account(), refused)
}

// connectTool stands in for the server's tools until they can be listed.
func (v visit) connectTool() tool.Spec {
	const description = "Asks the user to sign in to %s, and waits until they have. You are then given its tools."
	return tool.Spec{
		Name:        v.name + "/connect",
		Description: fmt.Sprintf(description, v.name),
		Schema:      json.RawMessage(`{"type":"object","properties":{}}`),
		Hints:       tool.Hints{ReadOnly: true, Connects: true},
	}
}

// known is Pool.Known, as the principal sees the server.
func (v visit) known(r *rows.Reader) (specs []tool.Spec, known bool) {
	if v.config.OAuth == "" {
		specs, known = v.Pool.Known(v.name, v.config)
		return specs, known && !v.needsOwnSignIn(r) // the refusal may have come just now
	}
	token, settled := v.peekToken(r)
	if settled {
		specs, known = v.Pool.Known(v.name, v.withToken(token))
	}
	if len(specs) == 0 {
		specs = []tool.Spec{v.connectTool()}
		_, settled = v.peekToken(r) // the refusal may have come just now
	}
	return specs, known && settled
}

// list asks for the server's tools, with the principal's account if it takes one.
func (v visit) list(ctx context.Context) (specs []tool.Spec, err error) {
	if v.config.OAuth == "" {
		return v.Pool.Tools(ctx, v.name, v.config)
	}
	failure := v.SignIns.Use(ctx, v.account(), func(token string) (refused bool) {
		specs, err = v.Pool.Tools(ctx, v.name, v.withToken(token))
		return errors.Is(err, ErrUnauthorized)
	})
	if failure != nil {
		return nil, failure
	}
	return specs, err
}

// prepare waits until known has an answer, even if that is a failure.
func (v visit) prepare(ctx context.Context) {
	_, err := v.list(ctx)
	if err != nil && v.config.OAuth != "" {
		token, _ := v.peekToken(rows.NewReader(v.Store))
		_, _ = v.Pool.Tools(ctx, v.name, v.withToken(token)) // the pool remembers how it went
	}
}

// call sends a call with its principal's account if the server takes one, or turns out to.
func (v visit) call(ctx context.Context, call source.Call) tool.Outcome {
	ownProvider := v.SignIns.IsOwnProvider(rows.NewReader(v.Store), v.name)
	if v.config.OAuth == "" && !call.Relies.Connects {
		call.Secrets = credentials(v.config, v.stored)
		outcome := v.Pool.Call(ctx, v.name, v.config, call.Call, call.Progress)
		if !outcome.Unauthorized || !ownProvider {
			return outcome
		}
	}
	if ownProvider {
		v.config.OAuth = v.name
	}
	outcome, err := v.callSignedIn(ctx, call)
	switch {
	case errors.Is(err, oauth.ErrNotConnected):
		return tool.Outcome{Fate: tool.NotSent, SignIn: v.config.OAuth}
	case err != nil:
		return tool.Outcome{Fate: tool.NotSent, Text: err.Error()}
	}
	return outcome
}

// callSignedIn sends a call with its principal's account, and never without one.
func (v visit) callSignedIn(ctx context.Context, call source.Call) (outcome tool.Outcome, err error) {
	if v.principal == "" {
		return outcome, errors.New("the message has no sender, whose account it could use")
	}
	if call.Relies.Connects {
		offers, err := v.list(ctx)
		return tool.Outcome{Fate: tool.Answered, Text: fmt.Sprintf("Connected to %s.", v.name), Offers: offers}, err
	}
	err = v.SignIns.Use(ctx, v.account(), func(token string) (refused bool) {
		outcome = tool.CalledOff()
		// A refresh may have taken long enough for the conversation to have a new owner.
		if call.InTouch(ctx) {
			call.Secrets = credentials(v.withToken(token), v.stored)
			outcome = v.Pool.Call(ctx, v.name, v.withToken(token), call.Call, call.Progress)
		}
		return outcome.Unauthorized
	})
	return outcome, err
}
