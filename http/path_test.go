package httpapi

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/http/routes"
	"github.com/wardrikd/wardrik/protocol"
)

// FuzzAgentPath holds both spellings of an ID to naming that agent, whatever route follows.
func FuzzAgentPath(f *testing.F) {
	for _, id := range []string{
		"agt_1", "events", "acme/messages", "acme/@maria/events", "100%/a b?", "a%2Fb/é", "acme/@maria", "a//b",
	} {
		f.Add(id, "messages")
	}
	f.Fuzz(func(t *testing.T, text, name string) {
		id, encoded := protocol.AgentID(text), url.PathEscape(text)
		literal := strings.ReplaceAll(encoded, "%2F", "/")
		if id.Validate() != nil {
			if folded := foldAgent(http.MethodGet, agentsPrefix+literal); unescape(folded) != agentsPrefix+text {
				t.Fatalf("%q became another path, %q", literal, folded)
			}
			return
		}
		name = url.PathEscape(name)
		for _, spelling := range []string{encoded, literal} {
			if got := foldAgent(http.MethodPost, hooksPrefix+spelling+"/"+name); got != hooksPrefix+encoded+"/"+name {
				t.Fatalf("the hook %s of %s is read as %s", name, spelling, got)
			}
			if spelling != encoded && id.User() == "" && isRouteWord(id.Name()) {
				continue // that is a route of the first segment
			}
			for _, route := range []string{"", "/messages", "/triggers/" + name, "/conversations/" + name + "/events"} {
				for _, method := range []string{http.MethodGet, http.MethodPut} {
					if got := foldAgent(method, agentsPrefix+spelling+route); got != agentsPrefix+encoded+route {
						t.Fatalf("%s %s%s is read as %s", method, spelling, route, got)
					}
				}
			}
		}
	})
}

// A word that the release lacked would take over the agents that have it as their name.
func TestRouteWordsAreFrozen(t *testing.T) {
	const released = "calls cancel conversation conversations decisions definition events export files fork " +
		"interrupts messages move reply resolved runs runtime spawn stop timeline triggers usage"
	if got := strings.Join(routeWords, " "); got != released {
		t.Errorf("the route words have changed: %s", got)
	}
	for _, op := range routes.Table() {
		for _, path := range op.Paths() {
			suffix, underAgent := strings.CutPrefix(path, routes.AgentPath+"/")
			word, _, _ := strings.Cut(suffix, "/")
			switch {
			case underAgent && !isRouteWord(word):
				t.Errorf("%s: %q is no route word; put the route under one, or outside /v1/agents", op.ID, word)
			case !underAgent && strings.HasPrefix(path, agentsPrefix) && path != routes.AgentPath &&
				op.ID != "agents.cancel":
				t.Errorf("%s: %s would take over an agent's ID", op.ID, path)
			}
		}
	}
}
