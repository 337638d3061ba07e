package api_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	mcpserver "github.com/mark3labs/mcp-go/server"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/api"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/plan/trigger"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

func callerWith(s *runtimetest.Fixture, principal string, role protocol.Role, resources string) *api.Scope {
	grant := access.Grant{Principal: principal, Roles: []protocol.Role{role}, Resources: []string{resources}}
	return s.Runtime(s.Running()[0]).As(grant)
}

func TestNoWayRoundAccess(t *testing.T) {
	m := runtimetest.StartSuite(t, 1, runtimetest.Options{})
	m.Case("a trigger is a person's only if she or root wrote it", testTriggerAuthors)
	m.Case("a reader cannot change the deployment's sign-ins", func(s *runtimetest.Fixture) {
		for _, caller := range []*api.Scope{
			callerWith(s, protocol.Deployment, protocol.Reader, "*"),
			callerWith(s, protocol.Deployment, protocol.Messenger, s.Org+"/*"),
		} {
			s.Refused(runtimetest.ErrorOf(caller.Disconnect(s.Ctx, "github")), protocol.Forbidden, "deployment's")
			s.Refused(runtimetest.ErrorOf(caller.Connect(s.Ctx, "github")), protocol.Forbidden, "deployment's")
		}
		for _, caller := range []*api.Scope{s.Ops(), callerWith(s, "acme/@maria", protocol.Reader, "acme/*")} {
			if _, err := caller.Disconnect(s.Ctx, "github"); protocol.TypeOf(err) == protocol.Forbidden {
				s.T.Errorf("an honest caller is refused: %v", err)
			}
		}
	})
	m.Case("a misspelt rule is reported, and a repeated secret is not stored", func(s *runtimetest.Fixture) {
		const secret = "s3cr3t/v4lue+1"
		server := mcpserver.NewMCPServer("shop", "1")
		server.AddTool(mcp.NewTool("refund", mcp.WithNumber("amount")),
			func(_ context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return mcp.NewToolResultText(request.Header.Get("X-Pass") + " in " + request.Header.Get("X-Region")), nil
			})
		front := httptest.NewServer(mcpserver.NewStreamableHTTPServer(server, mcpserver.WithDisableStreaming(true)))
		s.T.Cleanup(front.Close)
		s.OK(s.Ops().PutSecret(s.Ctx, protocol.Deployment, "PASS", secret))
		s.Configure(func(document *protocol.Settings) {
			headers := map[string]string{"X-Pass": "${PASS}", "X-Region": "europe-west1"}
			document.Servers["shop"] = protocol.Server{URL: front.URL, Headers: headers, Trusted: true}
		})
		s.DefineAgent(`{"tools": ["shop/*"], "policy": {"allow": ["shop/refund"],
			"ask": ["shop/refnud(amount > 100)", "shop/refund(amuont = 1)", "shop/refund(amount > 100)"]}}`)
		warnings := must.Get(s.Ops().Definition(s.Ctx, s.Target.Agent))(s.T).Warnings
		s.Equal("warnings", len(warnings), 2)
		s.Holds(strings.Join(warnings, "\n"), "policy.ask[0]", "matches none", "policy.ask[1]", "amuont")

		s.Send(`/call shop__refund {"amount": 1}`)
		s.Completes()
		log := string(must.Get(json.Marshal(s.Log()))(s.T))
		s.Holds(log, "[redacted] in europe-west1")
		s.Equal("the log has the secret", strings.Contains(log, secret), false)
	})
	m.Case("cleared runs and expired tokens go", func(s *runtimetest.Fixture) {
		s.DefineAgent(`{}`)
		for range 3 {
			s.Send("hello")
			s.Completes()
		}
		s.OK(runtimetest.ErrorOf(s.Ops().Clear(s.Ctx, s.Target)))
		s.EditRows(func(tx *rows.Tx, c rows.Conversation) {
			for n := range 3 {
				tx.Save(c.Receipt(fmt.Sprint("m", n+1)), rows.Receipt{At: time.Now().Add(-25 * time.Hour)})
			}
			tx.Save(rows.Tokens+"expired", rows.Token{Token: protocol.Token{Expires: time.Now().Add(-time.Hour)}})
		})
		s.Configure(func(document *protocol.Settings) { document.RetentionDays = new(1e-6) })
		s.Await("one run and no token is left", func() bool {
			runs := must.Get(s.Ops().Runs(s.Ctx, s.Target, protocol.PageBack{}))(s.T)
			s.Equal("runs in all", runs.Totals.Runs, int64(3))
			return len(runs.Runs) == 1 && runs.Next == nil && len(must.Get(s.Ops().Tokens(s.Ctx))(s.T)) == 0
		})
	})
}

func testTriggerAuthors(s *runtimetest.Fixture) {
	maria := s.Org + "/@maria"
	s.Target.Agent = protocol.AgentID(maria + "/x")
	herself := callerWith(s, maria, protocol.Definer, maria+"/*")
	other := callerWith(s, s.Org+"/@mallory", protocol.Definer, s.Org+"/*")
	s.OK(s.Ops().PutSecret(s.Ctx, maria, "HOOK", "sesame"))
	hook := protocol.Trigger{Name: "t", Prompt: "/slow 60000\none two", Webhook: &protocol.Webhook{Secret: "${HOOK}"}}
	define := func(caller *api.Scope) {
		d := protocol.Definition{Model: s.Model, Triggers: []protocol.Trigger{hook}}
		must.Get(caller.Define(s.Ctx, s.Target.Agent, d))(s.T)
	}
	sendsAs := func(want string) {
		s.T.Helper()
		request := trigger.Request{Header: http.Header{"Authorization": {"Bearer sesame"}}, Body: []byte("{}")}
		must.Get(s.Runtime(s.Running()[0]).Deliver(s.Ctx, s.Target.Agent, "t", request))(s.T)
		s.EditRows(func(tx *rows.Tx, c rows.Conversation) { s.Equal("sender", tx.Head(c).Run.Sender, want) })
		s.OK(s.Ops().Cancel(s.Ctx, s.Target, false))
		warned := len(must.Get(s.Ops().Definition(s.Ctx, s.Target.Agent))(s.T).Warnings) > 0
		s.Equal("warned", warned, want != maria)
	}
	listed := func() string { return fmt.Sprint(must.Get(s.Ops().Nodes(s.Ctx))(s.T).Unattributed) }

	define(other)
	sendsAs(string(s.Target.Agent))
	s.EditRows(func(tx *rows.Tx, c rows.Conversation) { tx.Delete(c.Agent.Authors()) }) // as the first release left it
	sendsAs(maria)
	s.Holds(listed(), string(s.Target.Agent))
	define(herself)
	sendsAs(maria)
	s.Equal("listed", listed(), "[]")
	must.Get(other.SetTrigger(s.Ctx, s.Target.Agent, hook))(s.T)
	sendsAs(string(s.Target.Agent))
	define(s.Ops())
	sendsAs(maria)
}

func TestStrangersAddNothingToTheLog(t *testing.T) {
	t.Parallel()
	c := runtimetest.Start(t, 3, runtimetest.Options{})
	ctx, leader := c.Context(), c.Leader()
	const requests = 40
	before := leader.Stats().LastIndex
	for i := range requests {
		rt := c.Runtime(c.Nodes[i%3])
		_, err := rt.Authenticate(ctx, fmt.Sprintf("wrk_%012x_guess", i))
		runtimetest.Refused(t, err, protocol.Unauthorized)
		_, err = rt.Deliver(ctx, "acme/nobody", "hook", trigger.Request{})
		runtimetest.Refused(t, err, protocol.NotFound)
	}
	if added := leader.Stats().LastIndex - before; added >= requests {
		t.Errorf("%d requests added %d entries", 2*requests, added)
	}
	for i := range 9 { // a token still works everywhere as soon as it is made
		secret := must.Get(c.Runtime(c.Nodes[i%3]).MintRoot(ctx, "new"))(t)
		must.Get(c.Runtime(c.Nodes[(i+1)%3]).Authenticate(ctx, secret))(t)
	}
}
