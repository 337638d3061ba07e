package wardrik_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/wardrikd/wardrik"
	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

// dial returns a client that does not retry.
func dial(t *testing.T, url, token string) *client.Client {
	t.Helper()
	remote, err := client.New(client.Options{URLs: []string{url}, Token: token, RetryFor: -1})
	check(t, err)
	t.Cleanup(remote.Close)
	return remote
}

func TestHandlerUnderAPrefix(t *testing.T) {
	ctx, node := patient(t), open(t, newConfig(t))
	token, err := node.CreateRootToken(ctx, "test")
	check(t, err)
	mounted := http.StripPrefix("/app/agents", node.Handler())
	mux, e := http.NewServeMux(), echo.New()
	mux.Handle("/app/agents/", mounted)
	e.Any("/app/agents/*", echo.WrapHandler(mounted))

	for name, router := range map[string]http.Handler{"mux": mux, "echo": e} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(router)
			defer server.Close()
			remote := dial(t, server.URL+"/app/agents", token)
			worker := tooltest.NewWorker(tooltest.Tool{Name: name, ReadOnly: true, Handle: tooltest.Answer("through " + name)})
			worker.Dial(t, server.URL+"/app/agents/v1/workers", token)

			// An agent named for a route is reached only if its encoded slash survives the router.
			agent := protocol.Target{Agent: protocol.AgentID(name + " & co/messages")}
			_, err := remote.Define(ctx, agent.Agent, protocol.Definition{Model: "test:echo", Tools: []string{"workers/" + name}})
			check(t, err)
			awaitTools(ctx, t, remote, agent.Agent)
			var answer strings.Builder
			for text, err := range remote.Stream(ctx, agent, saying("/call workers__"+name+" {}")) {
				check(t, err)
				answer.WriteString(text)
			}
			if answer.String() != "through "+name {
				t.Errorf("the answer is %q", answer.String())
			}
			_, err = dial(t, server.URL+"/app/agents", "").Read(ctx, agent)
			refused(t, "no token", err, protocol.Unauthorized)
		})
	}
}

func awaitTools(ctx context.Context, t *testing.T, remote *client.Client, agent protocol.AgentID) {
	t.Helper()
	for ; ; time.Sleep(10 * time.Millisecond) {
		view, err := remote.Definition(ctx, agent)
		check(t, err)
		if len(view.Missing) == 0 {
			return
		}
	}
}

func TestAuthenticatorReplacesTokens(t *testing.T) {
	ctx, cfg := patient(t), newConfig(t)
	cfg.Authenticator = func(r *http.Request) (wardrik.Grant, error) {
		session, err := r.Cookie("session")
		switch {
		case err != nil:
			return wardrik.Grant{}, errors.New("a detail for the application alone")
		case session.Value != "maria":
			return wardrik.Grant{}, protocol.Errorf(protocol.Forbidden, "your trial is over")
		}
		return wardrik.Grant{Principal: "acme/@maria", Roles: []protocol.Role{protocol.Messenger}, Resources: []string{"acme/*"}}, nil
	}
	node := open(t, cfg)
	ours, theirs := define(t, node, triage, "test:echo"), define(t, node, "globex/triage", "test:echo")
	server := httptest.NewServer(node.Handler())
	defer server.Close()
	maria := signedIn(t, server, "maria")

	_, err := maria.Reply(ctx, ours, saying("Hello."))
	check(t, err)
	timeline, err := root(node).Timeline(ctx, ours, protocol.PageBack{})
	check(t, err)
	if sender := timeline.Items[0].Sender; sender == nil || sender.ID != "acme/@maria" {
		t.Errorf("the sender is %v", sender)
	}
	_, err = maria.Reply(ctx, theirs, saying("Hello."))
	refused(t, "another org's agent", err, protocol.NotFound)
	_, err = signedIn(t, server, "omar").Reply(ctx, ours, saying("Hello."))
	refused(t, "the application's own refusal", err, protocol.Forbidden)

	token, err := node.CreateRootToken(ctx, "test")
	check(t, err)
	_, err = dial(t, server.URL, token).Read(ctx, ours)
	refused(t, "a token", err, protocol.Unauthorized)
	if err != nil && strings.Contains(err.Error(), "detail") {
		t.Errorf("the caller was told %q", err)
	}
}

func signedIn(t *testing.T, server *httptest.Server, session string) *client.Client {
	t.Helper()
	site, err := url.Parse(server.URL)
	check(t, err)
	jar, err := cookiejar.New(nil)
	check(t, err)
	jar.SetCookies(site, []*http.Cookie{{Name: "session", Value: session}})
	remote, err := client.New(client.Options{URLs: []string{server.URL}, HTTPClient: &http.Client{Jar: jar, Transport: server.Client().Transport}})
	check(t, err)
	return remote
}
