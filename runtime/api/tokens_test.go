package api_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/api"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

func TestTokens(t *testing.T) {
	t.Parallel()
	c := runtimetest.Start(t, 3, runtimetest.Options{})
	ctx, root := c.Context(), c.Root(c.Nodes[0])
	request := func(role protocol.Role, resources ...string) protocol.TokenRequest {
		return protocol.TokenRequest{Name: "test", Roles: []protocol.Role{role}, Resources: resources}
	}
	// A token works on another node as soon as it has been made.
	bearer := func(request protocol.TokenRequest) (*api.Scope, protocol.IssuedToken) {
		issued := must.Get(root.CreateToken(ctx, request))(t)
		return must.Get(c.Runtime(c.Nodes[1]).Authenticate(ctx, issued.Secret))(t), issued
	}

	t.Run("only the whole secret opens", func(t *testing.T) {
		_, issued := bearer(request(protocol.Reader, "*"))
		runtimetest.Equal(t, "the form",
			regexp.MustCompile(`^wrk_[0-9a-f]{12}_[\w-]{43}$`).MatchString(issued.Secret), true)
		for _, wrong := range []string{
			"", "junk", issued.Secret[:30], issued.Secret + "x", "wrk_000000000000_" + issued.Secret[17:],
		} {
			runtimetest.Refused(t, runtimetest.ErrorOf(c.Runtime(c.Nodes[2]).Authenticate(ctx, wrong)),
				protocol.Unauthorized)
		}
	})

	t.Run("a token is no more than its maker", func(t *testing.T) {
		making := request(protocol.Owner, "deployment", "acme/*")
		making.Principal, making.ExpiresIn = "acme/@maria", new(protocol.Seconds(3600))
		maker, made := bearer(making)
		child := must.Get(maker.CreateToken(ctx, request(protocol.Reader, "acme/agent/*")))(t).Token
		runtimetest.Equal(t, "the principal", child.Principal.ID, "acme/@maria")
		runtimetest.Equal(t, "the expiry", child.Expires.Equal(made.Token.Expires), true)

		wider, longer, other := request(protocol.Reader, "*"), request(protocol.Reader,
			"acme/*"), request(protocol.Reader, "acme/*")
		longer.ExpiresIn, other.Principal = new(protocol.Seconds(7200)), "elsewhere/@omar"
		runtimetest.Refused(t, runtimetest.ErrorOf(maker.CreateToken(ctx, wider)), protocol.Forbidden, "resources:")
		runtimetest.Refused(t, runtimetest.ErrorOf(maker.CreateToken(ctx, longer)), protocol.Forbidden, "expires_in:")
		runtimetest.Refused(t, runtimetest.ErrorOf(maker.CreateToken(ctx, other)), protocol.Forbidden, "principal:")
		runtimetest.Refused(t, runtimetest.ErrorOf(maker.CreateToken(ctx, request("admin"))), protocol.InvalidRequest,
			"roles:", "resources:")
	})

	t.Run("what is beyond reach does not exist", func(t *testing.T) {
		k := newTalk(t, c, "")
		k.reply("m1", "private")
		outsider, _ := bearer(request(protocol.Owner, "elsewhere/*"))
		hidden := runtimetest.ErrorOf(outsider.Read(ctx, k.target))
		runtimetest.Equal(t, "the agents", len(must.Get(outsider.Agents(ctx, protocol.AgentQuery{
			Selection: protocol.Selection{Resources: []string{"*"}},
		}))(t).Agents), 0)
		runtimetest.Equal(t, "the events",
			len(must.Get(outsider.AllEvents(ctx, protocol.Selection{}, protocol.EventQuery{}))(t).Events), 0)
		runtimetest.Equal(t, "the forgotten",
			len(must.Get(outsider.ForgetAgents(ctx, protocol.Selection{Resources: []string{"*"}}))(t).Forgotten), 0)
		runtimetest.Equal(t, "forget", root.Forget(ctx, k.target.Agent), nil)
		runtimetest.Equal(t, "the error", fmt.Sprint(hidden), fmt.Sprint(runtimetest.ErrorOf(root.Read(ctx, k.target))))
	})

	t.Run("revoking ends all that a token does on every node", func(t *testing.T) {
		k := newTalk(t, c, "")
		revoked, issued := bearer(request(protocol.Owner, "*"))
		stream := must.Get(revoked.Follow(ctx, k.target, protocol.EventQuery{}))(t)
		must.Get(root.RevokeToken(ctx, issued.Token.ID))(t)
		before := k.log()
		// The scope was authenticated before the revocation, as on a replica that is behind.
		runtimetest.Refused(t, runtimetest.ErrorOf(revoked.Ask(ctx, k.target, protocol.Ask{Content: "hello"})),
			protocol.Unauthorized)
		runtimetest.Refused(t, runtimetest.ErrorOf(revoked.Read(ctx, k.target)), protocol.Unauthorized)
		runtimetest.Refused(t, runtimetest.ErrorOf(revoked.Ask(ctx, protocol.Target{Agent: "none"},
			protocol.Ask{Content: "hello"})), protocol.Unauthorized)
		runtimetest.Refused(t, revoked.Forget(ctx, k.target.Agent), protocol.Unauthorized)
		runtimetest.Refused(t, runtimetest.ErrorOf(runtimetest.Drain(stream)), protocol.Unauthorized)
		runtimetest.Equal(t, "the log", k.log(), before)
	})

	t.Run("expiry ends a stream, and a write that was authenticated before it", func(t *testing.T) {
		brief := request(protocol.Owner, "*")
		brief.ExpiresIn = new(protocol.Seconds(1))
		// On a slow machine the token may expire at any of these steps.
		scope, err := c.Runtime(c.Nodes[1]).Authenticate(ctx, must.Get(root.CreateToken(ctx, brief))(t).Secret)
		if err == nil {
			stream, followErr := scope.FollowAll(ctx, protocol.Selection{}, protocol.EventQuery{})
			err = followErr
			if err == nil {
				_, err = runtimetest.Drain(stream)
			}
			runtimetest.Refused(t, scope.PutSecret(ctx, "acme", "LATE", "value"), protocol.Unauthorized)
		}
		runtimetest.Refused(t, err, protocol.Unauthorized)
	})

	t.Run("the audit log says who did what", func(t *testing.T) {
		query := protocol.EventQuery{After: must.Get(root.Head(ctx))(t)}
		acting := request(protocol.Owner, "*")
		acting.Principal = "acme/@maria"
		maria, issued := bearer(acting)
		target := protocol.Target{Agent: "acme/audited"}
		must.Get(maria.Define(ctx, target.Agent, protocol.Definition{Model: "test:echo"}))(t)
		must.Get(maria.Move(ctx, target, protocol.Move{Node: c.Running(c.Owner(target))[0].Name}))(t)
		must.Get(maria.Stop(ctx, target))(t)
		runtimetest.Equal(t, "forget", maria.Forget(ctx, target.Agent), nil)
		runtimetest.Equal(t, "the secret", maria.PutSecret(ctx, "acme", "KEY", "hunter2"), nil)
		must.Get(maria.RevokeToken(ctx, issued.Token.ID))(t)

		events := must.Get(root.Audit(ctx, query))(t).Events
		runtimetest.Equal(t, "the acts", runtimetest.Names(events),
			"token.created agent.defined agent.moved agent.stopped agent.forgotten secret.set token.revoked")
		for _, event := range events[1:] {
			data := string(event.Data)
			if !strings.Contains(data, `"by":{"id":"acme/@maria"}`) || strings.Contains(data, "hunter2") ||
				strings.Contains(data, issued.Secret) {
				t.Errorf("%s: %s", event.Type, data)
			}
		}
	})
}
