package oauth_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/fsm"
	httpapi "github.com/wardrikd/wardrik/http"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/api"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/auth/oauth/oauthtest"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	maria = "acme/@maria"
	tomas = "acme/@tomas"
)

// site is a cluster behind one address, where each request goes to the next node, under a prefix.
type site struct {
	*runtimetest.Cluster
	t    *testing.T
	page string
	made int
}

func openSite(t *testing.T, size int, opts runtimetest.Options) *site {
	t.Parallel()
	s := &site{Cluster: runtimetest.Start(t, size, opts), t: t}
	var turn atomic.Int64
	var nodes []http.Handler
	for _, n := range s.Nodes {
		nodes = append(nodes, http.StripPrefix("/agents", httpapi.New(s.Runtime(n), httpapi.Options{})))
	}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		nodes[int(turn.Add(1))%size].ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	s.page = front.URL + "/agents/oauth"
	return s
}

// desk is a subtest with a provider, a server named issues and an agent, all its own.
type desk struct {
	*testing.T
	c        *runtimetest.Cluster
	github   *oauthtest.GitHub
	browser  *oauthtest.Browser
	provider string
	settings protocol.Settings
	target   protocol.Target
}

func (s *site) run(name, flow string, test func(*desk)) {
	s.t.Run(name, func(t *testing.T) {
		s.made++
		d := &desk{
			T: t, c: s.In(t), github: oauthtest.NewGitHub(t), browser: oauthtest.NewBrowser(t),
			provider: fmt.Sprint("github", s.made),
		}
		d.target.Agent = protocol.AgentID("acme/" + d.provider)
		d.settings = protocol.Settings{
			Servers: map[string]protocol.Server{
				"issues": {URL: d.github.URL + "/mcp", OAuth: d.provider, Trusted: true},
			},
			OAuth: &protocol.OAuth{
				Page: s.page, Providers: map[string]protocol.OAuthProvider{d.provider: d.github.Provider(flow, "GH")},
			},
		}
		must.Get(0, d.root().PutSecret(t.Context(), protocol.Deployment, "GH", d.github.ClientSecret))(t)
		d.change(func(*protocol.OAuthProvider) {})
		d.define(protocol.Definition{Tools: []string{"issues/*"}})
		test(d)
		if err := runtimetest.CheckLog(d.c.Events(d.c.Running()[0], d.target)); err != nil {
			t.Error(err)
		}
	})
}

func (d *desk) root() *api.Scope { return d.c.Root(d.c.Running()[0]) }

func (d *desk) as(principal string) *api.Scope {
	nodes := d.c.Running()
	return d.c.Runtime(nodes[len(nodes)-1]).As(access.Grant{
		Principal: principal, Roles: []protocol.Role{protocol.Owner}, Resources: []string{"acme/*"},
	})
}

func (d *desk) change(edit func(*protocol.OAuthProvider)) {
	provider := d.settings.OAuth.Providers[d.provider]
	edit(&provider)
	d.settings.OAuth.Providers[d.provider] = provider
	must.Get(d.root().PutSettings(d.c.Context(), d.settings, ""))(d)
}

func (d *desk) define(definition protocol.Definition) {
	definition.Model = "test:echo"
	must.Get(d.root().Define(d.c.Context(), d.target.Agent, definition))(d)
}

func (d *desk) in(conversation string) protocol.Target {
	return protocol.Target{Agent: d.target.Agent, Conversation: conversation}
}

// call has the agent call one of the server's tools for a principal, until the run ends or parks.
func (d *desk) call(principal string, target protocol.Target, tool string) protocol.Reply {
	return must.Get(d.as(principal).Reply(d.c.Context(), target, protocol.ReplyRequest{
		Ask: protocol.Ask{Content: "/call issues__" + tool + " {}"},
	}))(d)
}

// parked returns the ID of the one interrupt that a reply must have.
func (d *desk) parked(reply protocol.Reply, reason protocol.InterruptReason) string {
	d.Helper()
	if len(reply.Interrupts) != 1 || reply.Interrupts[0].Reason != reason {
		d.Fatalf("got %+v, want an interrupt for %s", reply, reason)
	}
	return reply.Interrupts[0].ID
}

// answered waits until the conversation's last run has completed, and checks its last words.
func (d *desk) answered(target protocol.Target, want string) {
	d.Helper()
	var events []protocol.Event
	clustertest.Eventually(d, "the run completes", func() bool {
		events = d.c.Events(d.c.Running()[0], target)
		return events[len(events)-1].Type == protocol.EventRunCompleted
	})
	has(d, string(events[len(events)-1].Data), want)
}

// awaitNone waits until the leader has no row in these ranges.
func (d *desk) awaitNone(ranges ...fsm.Range) {
	d.Helper()
	clustertest.Eventually(d, "the rows are gone", func() bool {
		left, r := false, rows.NewReader(d.c.Leader().Store())
		for _, keys := range ranges {
			r.Scan(keys, func(string, fsm.Row) bool { left = true; return false })
		}
		return !left
	})
}

func (d *desk) link(principal string) protocol.Authorization {
	return *must.Get(d.as(principal).Connect(d.c.Context(), d.provider))(d).Authorization
}

func (d *desk) signIn(principal, user string) {
	d.Helper()
	d.shows(d.browser.Open(d.browser.Approve(d.link(principal).URL, user)), http.StatusOK, "Connected")
}

func (d *desk) connected(principal string) bool {
	return must.Get(d.as(principal).Connections(d.c.Context()))(d)[0].Connected
}

func (d *desk) shows(page oauthtest.Page, status int, words ...string) {
	d.Helper()
	equal(d, "the page's status", page.Status, status)
	_, body, _ := strings.Cut(page.Text, "<body>")
	has(d, body, words...)
}

func has(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is not in: %s", word, text)
		}
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func errorType[T any](_ T, err error) protocol.ErrorType { return protocol.TypeOf(err) }
