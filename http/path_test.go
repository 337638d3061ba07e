package httpapi

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
)

// FuzzAgentPath holds both spellings of an ID to naming that agent, whatever route follows.
func FuzzAgentPath(f *testing.F) {
	for _, id := range []string{"agt_1", "events", "acme/messages", "acme/@maria/events", "100%/a b?", "a%2Fb/é", "acme/@maria", "a//b"} {
		f.Add(id, "messages")
	}
	s := &server{routeWords: routeWords(operations())}
	f.Fuzz(func(t *testing.T, text, name string) {
		id, encoded := protocol.AgentID(text), url.PathEscape(text)
		literal := strings.ReplaceAll(encoded, "%2F", "/")
		if id.Validate() != nil {
			if folded := s.foldAgent(http.MethodGet, agentsPrefix+literal); unescape(folded) != agentsPrefix+text {
				t.Fatalf("%q became another path, %q", literal, folded)
			}
			return
		}
		name = url.PathEscape(name)
		for _, spelling := range []string{encoded, literal} {
			if got := s.foldAgent(http.MethodPost, hooksPrefix+spelling+"/"+name); got != hooksPrefix+encoded+"/"+name {
				t.Fatalf("the hook %s of %s is read as %s", name, spelling, got)
			}
			if spelling != encoded && id.User() == "" && s.routeWords[id.Name()] {
				continue // that is a route of the first segment
			}
			for _, route := range []string{"", "/messages", "/triggers/" + name, "/conversations/" + name + "/events"} {
				for _, method := range []string{http.MethodGet, http.MethodPut} {
					if got := s.foldAgent(method, agentsPrefix+spelling+route); got != agentsPrefix+encoded+route {
						t.Fatalf("%s %s%s is read as %s", method, spelling, route, got)
					}
				}
			}
		}
	})
}
