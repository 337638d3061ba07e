package resolve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/oauth"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/server"
)

// OAuth is that part of Settings.
func (rs *Resolver) OAuth(r *rows.Reader) protocol.OAuth {
	return valueOr(rs.Settings(r).OAuth, protocol.OAuth{})
}

// MCPServers is that part of Settings.
func (rs *Resolver) MCPServers(r *rows.Reader) map[string]protocol.Server {
	return rs.Settings(r).Servers
}

// withSignIn makes a server that has only a URL its own provider, once it has
// turned a stranger away or the principal has signed in to it.
func (rs *Resolver) withSignIn(r *rows.Reader, principal, name string, config protocol.Server) protocol.Server {
	if !rs.SignIns.IsOwnProvider(r, name) {
		return config
	}
	if rs.Servers.Refuses(name, config) || rs.SignIns.Connected(r, oauth.Account{Principal: principal, Provider: name}) {
		config.OAuth = name
	}
	return config
}

// withToken returns a server as one account reaches it. With no token it is as a stranger does.
func withToken(config protocol.Server, token string) protocol.Server {
	if token != "" {
		headers := map[string]string{"Authorization": "Bearer " + token}
		maps.Copy(headers, config.Headers)
		config.Headers = headers
	}
	return config
}

// connectTool stands in for a server's tools until they can be listed.
func connectTool(name string) tool.Spec {
	return tool.Spec{
		Name: name + "/connect", Schema: json.RawMessage(`{"type":"object","properties":{}}`),
		Description: fmt.Sprintf("Asks the user to sign in to %s, and waits until they have. You are then given its tools.", name),
		Hints:       tool.Hints{ReadOnly: true, Connects: true},
	}
}

// known is Pool.Known, as the principal sees the server.
func (rs *Resolver) known(r *rows.Reader, principal, name string, config protocol.Server) (specs []tool.Spec, known bool) {
	if config = rs.withSignIn(r, principal, name, config); config.OAuth == "" {
		specs, known = rs.Servers.Known(name, config)
		// The refusal may have come just now.
		return specs, known && rs.withSignIn(r, principal, name, config).OAuth == ""
	}
	token, settled := rs.peek(r, principal, name, config)
	if settled {
		specs, known = rs.Servers.Known(name, withToken(config, token))
	}
	if len(specs) == 0 {
		specs = []tool.Spec{connectTool(name)}
		_, settled = rs.peek(r, principal, name, config) // the refusal may have come just now
	}
	return specs, known && settled
}

func (rs *Resolver) peek(r *rows.Reader, principal, name string, config protocol.Server) (token string, settled bool) {
	return rs.SignIns.Peek(r, oauth.Account{Principal: principal, Provider: config.OAuth}, func(token string) bool {
		return rs.Servers.Refuses(name, withToken(config, token))
	})
}

// listAs lists a server's tools, with the principal's account if it takes one.
func (rs *Resolver) listAs(ctx context.Context, principal, name string, config protocol.Server) (specs []tool.Spec, err error) {
	if config.OAuth == "" {
		return rs.Servers.Tools(ctx, name, config)
	}
	if failure := rs.SignIns.Use(ctx, oauth.Account{Principal: principal, Provider: config.OAuth}, func(token string) bool {
		specs, err = rs.Servers.Tools(ctx, name, withToken(config, token))
		return errors.Is(err, server.ErrUnauthorized)
	}); failure != nil {
		return nil, failure
	}
	return specs, err
}

// prepare waits until known has an answer, even if that is a failure.
func (rs *Resolver) prepare(ctx context.Context, principal, name string, config protocol.Server) {
	config = rs.withSignIn(rows.NewReader(rs.Store), principal, name, config)
	if _, err := rs.listAs(ctx, principal, name, config); err != nil && config.OAuth != "" {
		token, _ := rs.peek(rows.NewReader(rs.Store), principal, name, config)
		_, _ = rs.Servers.Tools(ctx, name, withToken(config, token))
	}
}

// callServer sends a call with its principal's account if the server takes one, or turns out to.
func (rs *Resolver) callServer(
	ctx context.Context, name string, config protocol.Server, call tool.Call, progress func(tool.Progress),
) tool.Outcome {
	r := rows.NewReader(rs.Store)
	config = rs.withSignIn(r, call.Principal, name, config)
	ownProvider := rs.SignIns.IsOwnProvider(r, name)
	if config.OAuth == "" && !call.Relies.Connects {
		outcome := rs.Servers.Call(ctx, name, config, call, progress)
		if !outcome.Unauthorized || !ownProvider {
			return outcome
		}
	}
	if ownProvider {
		config.OAuth = name
	}
	return rs.callAs(ctx, name, config, call, progress)
}

// callAs sends a call with its principal's account, and never without one.
func (rs *Resolver) callAs(ctx context.Context, name string, config protocol.Server, call tool.Call, progress func(tool.Progress)) (outcome tool.Outcome) {
	var err error
	switch {
	case call.Principal == "":
		err = errors.New("the message has no sender, whose account it could use")
	case call.Relies.Connects:
		outcome = tool.Outcome{Fate: tool.Answered, Text: fmt.Sprintf("Connected to %s.", name)}
		outcome.Offers, err = rs.listAs(ctx, call.Principal, name, config)
	default:
		err = rs.SignIns.Use(ctx, oauth.Account{Principal: call.Principal, Provider: config.OAuth}, func(token string) bool {
			// A refresh may have taken long enough for the conversation to have a new owner.
			if outcome = (tool.Outcome{Fate: tool.NotSent, Text: "it was called off"}); call.InTouch(ctx) {
				outcome = rs.Servers.Call(ctx, name, withToken(config, token), call, progress)
			}
			return outcome.Unauthorized
		})
	}
	switch {
	case errors.Is(err, oauth.ErrNotConnected):
		return tool.Outcome{Fate: tool.NotSent, SignIn: config.OAuth}
	case err != nil:
		return tool.Outcome{Fate: tool.NotSent, Text: err.Error()}
	}
	return outcome
}

// Widen returns a run's plan with a server's tools in place of the one that connected
// to it, so that the run can go on to use them. It is nil once r has failed.
func (rs *Resolver) Widen(r *rows.Reader, plan *Plan, offered []tool.Spec) *Plan {
	pin := plan.Pin
	standIn := connectTool(Sources([]string{offered[0].Name})[0]).Name
	kept := slices.DeleteFunc(slices.Clone(pin.Tools), func(spec tool.Spec) bool { return spec.Hints.Connects && spec.Name == standIn })
	// The first of two with one name wins, so nothing that is pinned changes.
	pin.Tools, _ = choose(pin.Definition.Tools, append(kept, offered...))
	return rs.Follow(r, pin)
}
