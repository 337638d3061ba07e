package oauth_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime"
	"github.com/wardrikd/wardrik/runtime/auth/oauth/oauthtest"
	"github.com/wardrikd/wardrik/runtime/model/modeltest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

func TestBrowserFlow(t *testing.T) {
	s := openSite(t, 3, runtimetest.Options{})

	s.run("resumes every call of the sender, asleep or awake, and nobody else's", "", func(d *desk) {
		id := d.parked(d.call(maria, d.target, "connect"), protocol.NeedsSignIn)
		d.parked(d.call(maria, d.in("asleep"), "connect"), protocol.NeedsSignIn)
		must.Get(d.root().Stop(d.c.Context(), d.in("asleep")))(d)
		his := d.parked(d.call(tomas, d.in("his"), "connect"), protocol.NeedsSignIn)

		equal(d, "approving", errorType(d.root().Approve(d.c.Context(), d.target, id, "")), protocol.Conflict)
		equal(d, "another's link", errorType(d.as(tomas).Authorization(d.c.Context(), d.target, id)),
			protocol.Forbidden)
		link := must.Get(d.as(maria).Authorization(d.c.Context(), d.target, id))(d)
		equal(d, "root's link", must.Get(d.root().Authorization(d.c.Context(), d.target, id))(d), link)
		d.shows(d.browser.Open(link.URL), http.StatusOK, maria, d.provider, "repo")
		d.shows(d.browser.Open(d.browser.Approve(link.URL, "m")), http.StatusOK, "Connected")

		d.answered(d.target, "Connected to issues")
		d.answered(d.in("asleep"), "Connected to issues")
		has(d, runtimetest.Names(d.c.Events(d.c.Nodes[0], d.target)),
			"tool_call.started tool_call.completed run.interrupted interrupt.resolved run.resumed tool_call.started tool_call.completed")
		equal(d, "her call", d.call(maria, d.target, "whoami").Text, "you are m")
		equal(d, "his conversation", d.c.Read(d.in("his")).Status, protocol.Parked)
		must.Get(d.as(tomas).Deny(d.c.Context(), d.in("his"), his, "not now"))(d)
		d.answered(d.in("his"), "not now")

		d.signIn(tomas, "t")
		equal(d, "his call in her conversation", d.call(tomas, d.target, "whoami").Text, "you are t")
	})

	s.run("gives the run that connected the server's tools, through a move", "", func(d *desk) {
		calling := func(name string) modeltest.Reply { return modeltest.Reply{Calls: []modeltest.Call{{Name: name}}} }
		model := modeltest.New(d,
			modeltest.Script(calling("issues__connect"), calling("issues__label"), modeltest.Reply{Text: "done"}))
		d.settings.Endpoints = map[string]protocol.Endpoint{
			"fake": {API: "openai", BaseURL: model.BaseURL(modeltest.OpenAI)},
		}
		d.change(func(*protocol.OAuthProvider) {})
		must.Get(d.root().Define(d.c.Context(), d.target.Agent, protocol.Definition{
			Model: "fake:m", Tools: []string{"issues/label"},
		}))(d)
		d.parked(d.call(maria, d.target, "anything"), protocol.NeedsSignIn)
		d.signIn(maria, "m")
		var waiting []protocol.Interrupt
		clustertest.Eventually(d, "the label waits for approval", func() bool {
			waiting = d.c.Read(d.target).Interrupts
			return len(waiting) == 1 && waiting[0].Reason == protocol.ToolApproval
		})
		must.Get(d.root().Move(d.c.Context(), d.target, protocol.Move{
			Node: d.c.Running(d.c.Owner(d.target))[0].Name, Live: true,
		}))(d)
		must.Get(d.root().Approve(d.c.Context(), d.target, waiting[0].ID, ""))(d)
		d.answered(d.target, "done")
		last := model.Requests()[2]
		equal(d, "the result", last.Results()[0].Text, "labelled by m")
		equal(d, "the tools", fmt.Sprint(len(last.Tools), last.Tools[0].Name), "1issues__label")
	})

	s.run("keeps an approval across the sign-in", "", func(d *desk) {
		d.signIn(maria, "m")
		id := d.parked(d.call(maria, d.target, "label"), protocol.ToolApproval)
		equal(d, "an approval's link", errorType(d.root().Authorization(d.c.Context(), d.target, id)),
			protocol.Conflict)
		d.github.RevokeAll()
		must.Get(d.root().Approve(d.c.Context(), d.target, id, ""))(d)
		clustertest.Eventually(d, "the call waits for a sign-in", func() bool {
			waiting := d.c.Read(d.target).Interrupts
			return len(waiting) == 1 && waiting[0].Reason == protocol.NeedsSignIn
		})
		d.signIn(maria, "again")
		d.answered(d.target, "labelled by again")
	})

	s.run("connects nothing in another browser, and once in its own", "", func(d *desk) {
		link, other := d.link(maria).URL, oauthtest.NewBrowser(d)
		callback := d.browser.Approve(link, "m")
		d.shows(other.Open(callback), http.StatusBadRequest, "another browser")
		d.shows(other.Open(link), http.StatusOK)
		d.shows(other.Open(callback), http.StatusBadRequest, "another browser")
		equal(d, "connected", d.connected(maria), false)

		var tabs sync.WaitGroup
		var connections atomic.Int32
		for range 6 {
			tabs.Go(func() {
				if page := d.browser.Open(callback); page.Status == http.StatusOK {
					connections.Add(1)
				} else {
					d.shows(page, http.StatusBadRequest, "already used")
				}
			})
		}
		tabs.Wait()
		equal(d, "connections", connections.Load(), 1)
		equal(d, "codes spent", d.github.Requests("authorization_code"), 1)
		d.shows(d.browser.Open(link), http.StatusBadRequest, "already used")
		equal(d, "connecting again", must.Get(d.as(maria).Connect(d.c.Context(), d.provider))(d),
			protocol.Connection{Provider: d.provider, Connected: true})
	})

	s.run("says why it failed, and gives a new link", "", func(d *desk) {
		first := d.link(maria).URL
		d.shows(d.browser.Open(first[:len(first)-1]), http.StatusBadRequest, "expired")
		d.shows(d.browser.Open(d.browser.Approve(first, "")), http.StatusBadRequest, "access_denied")
		fromElsewhere := strings.Replace(d.browser.Approve(d.link(maria).URL, "m"), "iss=http", "iss=xhttp", 1)
		d.shows(d.browser.Open(first), http.StatusBadRequest, "expired")
		d.shows(d.browser.Open(fromElsewhere), http.StatusBadRequest, "another issuer")

		must.Get(0, d.root().PutSecret(d.c.Context(), protocol.Deployment, "GH", "the-wrong-one"))(d)
		page := d.browser.Open(d.browser.Approve(d.link(maria).URL, "m"))
		d.shows(page, http.StatusBadRequest, "incorrect_client_credentials")
		equal(d, "the page quotes the provider", strings.Contains(page.Text, "the-wrong-one"), false)

		withdrawn := d.browser.Approve(d.link(maria).URL, "m")
		must.Get(d.as(maria).Disconnect(d.c.Context(), d.provider))(d)
		d.shows(d.browser.Open(withdrawn), http.StatusBadRequest, "withdrawn")
		equal(d, "connected", d.connected(maria), false)
	})

	s.run("keeps a name as text, and its cookie to itself", "", func(d *desk) {
		page := d.browser.Open(d.link(`acme/@<img src=x>`).URL)
		d.shows(page, http.StatusOK, "acme/@&lt;img src=x&gt;")
		has(d, page.Header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
		has(d, page.Header.Get("Set-Cookie"), "HttpOnly", "SameSite=Lax")

		d.settings.OAuth.Page = strings.Replace(s.page, "http:", "https:", 1)
		d.change(func(*protocol.OAuthProvider) {})
		behindProxy := strings.Replace(d.link(maria).URL, "https:", "http:", 1)
		has(d, d.browser.Open(behindProxy).Header.Get("Set-Cookie"), "__Host-", "Secure")
	})

	s.run("forgets a grant on request, and lends none to another application", "", func(d *desk) {
		d.signIn(maria, "m")
		must.Get(d.as(maria).Disconnect(d.c.Context(), d.provider))(d)
		equal(d, "connected after a disconnect", d.connected(maria), false)
		d.signIn(maria, "m")
		first := d.settings.OAuth.Providers[d.provider]
		d.change(func(p *protocol.OAuthProvider) { p.ClientID = "another" })
		equal(d, "connected to another application", d.connected(maria), false)
		id := d.parked(d.call(maria, d.target, "connect"), protocol.NeedsSignIn)

		d.awaitNone(rows.SignedIn.All())
		d.change(func(p *protocol.OAuthProvider) { *p = first })
		equal(d, "the link, with the first put back",
			errorType(d.as(maria).Authorization(d.c.Context(), d.target, id)), protocol.Conflict)
		d.answered(d.target, "Connected to issues")
	})

	s.run("leaves nothing of a forgotten agent that waited", "", func(d *desk) {
		const absent = "acme/@absent"
		for _, conversation := range []string{"", "C1"} {
			d.parked(d.call(absent, d.in(conversation), "connect"), protocol.NeedsSignIn)
		}
		must.Get(0, d.root().Forget(d.c.Context(), d.target.Agent))(d)
		d.awaitNone(fsm.Prefix(rows.Awaiting(absent)), fsm.Prefix(rows.Interrupts+string(d.target.Agent)+"\x00"))
		d.define(protocol.Definition{})
	})
}

func TestDeviceFlow(t *testing.T) {
	s := openSite(t, 3, runtimetest.Options{})

	s.run("ends when it is declined, and slows down when told", "device", func(d *desk) {
		link := d.link(maria)
		d.shows(d.browser.Open(link.URL), http.StatusOK, maria, link.Code, d.github.URL+"/login/device")
		d.github.Enter(link.Code, "")
		clustertest.Eventually(d, "the page says so", func() bool {
			return strings.Contains(d.browser.Open(link.URL).Text, "access_denied")
		})

		polls := make(chan time.Time, 2)
		d.github.Intercept(func(_ url.Values, serve func(http.ResponseWriter), w http.ResponseWriter) {
			polls <- time.Now()
			if len(polls) > 1 {
				serve(w)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"error": "slow_down", "interval": 6}`)
		})
		link = d.link(maria)
		d.github.Enter(link.Code, "m")
		clustertest.Eventually(d, "she is connected", func() bool { return d.connected(maria) })
		d.shows(d.browser.Open(link.URL), http.StatusOK, "Connected")
		if first, second := <-polls, <-polls; second.Sub(first) < 6*time.Second {
			d.Errorf("it asked again after %s", second.Sub(first))
		}
	})

	s.run("needs no pages, and outlives the node that polls", "device", func(d *desk) {
		d.settings.OAuth.Page = ""
		d.change(func(*protocol.OAuthProvider) {})
		id, leader := d.parked(d.call(maria, d.target, "connect"), protocol.NeedsSignIn), d.c.Leader()
		link := must.Get(d.c.Root(leader).Authorization(d.c.Context(), d.target, id))(d)
		equal(d, "the link", link.URL, d.github.URL+"/login/device")
		clustertest.Eventually(d, "it polls", func() bool { return d.github.Requests("device_code") > 0 })
		d.c.Kill(leader)
		d.c.Leader()
		d.github.Enter(link.Code, "m")
		d.answered(d.target, "Connected to issues")
	})
}

func TestALinkExpiresAndLeavesNothing(t *testing.T) {
	s := openSite(t, 1, runtimetest.Options{Runtime: func(cfg *runtime.Config) {
		cfg.Tuning.SignInLifetime = 5 * time.Second
	}})
	s.run("browser", "", func(d *desk) {
		link := d.link(maria).URL
		callback := d.browser.Approve(link, "m")
		d.awaitNone(fsm.Prefix(rows.SignIns), rows.SignInFlows.All())
		d.shows(d.browser.Open(link), http.StatusBadRequest, "expired")
		d.shows(d.browser.Open(callback), http.StatusBadRequest, "expired")
		equal(d, "connected", d.connected(maria), false)
	})
}

func TestDiscovery(t *testing.T) {
	s := openSite(t, 1, runtimetest.Options{})
	const both = `"authorization_endpoint": "ISSUER/in", "token_endpoint": "ISSUER/token"}`
	for name, test := range map[string]struct{ path, document, want string }{
		"RFC 8414":       {"/.well-known/oauth-authorization-server/t", `{"issuer": "ISSUER", ` + both, "/t/in?"},
		"OpenID Connect": {"/t/.well-known/openid-configuration", `{"issuer": "ISSUER/", ` + both, "/t/in?"},
		"none":           {"/", "", "give the endpoints in Settings"},
		"another issuer": {"/t/.well-known/openid-configuration", `{"issuer": "ISSUER2", ` + both, "another issuer"},
		"incomplete": {
			"/t/.well-known/openid-configuration", `{"issuer": "ISSUER"}`, "has no authorization_endpoint",
		},
		"not a web URL": {
			"/t/.well-known/openid-configuration", `{"issuer": "ISSUER", "authorization_endpoint": "data:,"}`,
			"not an https URL",
		},
	} {
		s.run(name, "", func(d *desk) {
			issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != test.path {
					w.WriteHeader(http.StatusNotFound)
				}
				fmt.Fprint(w, strings.ReplaceAll(test.document, "ISSUER", "http://"+r.Host+"/t"))
			}))
			defer issuer.Close()
			d.change(func(p *protocol.OAuthProvider) { p.Issuer = issuer.URL + "/t" })
			if connection, err := d.as(maria).Connect(d.c.Context(), d.provider); err != nil {
				has(d, err.Error(), test.want)
			} else {
				d.shows(d.browser.Open(connection.Authorization.URL), http.StatusOK, test.want)
			}
		})
	}
}
