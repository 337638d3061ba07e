package oauth_test

import (
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
)

func TestSignInsAtTheFirstLevelAreAsReleased(t *testing.T) {
	s := openSite(t, 1, runtimetest.Options{Cluster: clustertest.HoldAt(capability.Level1)})

	s.run("a grant is bound to no resource", "browser", func(d *desk) {
		h := newHosted(d.T)
		d.useGivenClient(h, "")
		d.signIn(maria, "maria")
		d.refreshes(h)
		equal(d, "requests", h.requests(), "/authorize() /token() /token()")
	})

	s.run("a server is not its own provider", "browser", func(d *desk) {
		h := newHosted(d.T)
		d.useOnlyURL(h.URL + "/mcp")
		equal(d, "the refusal", errorType(d.as(maria).Connect(d.c.Context(), "issues")), protocol.NotFound)
		equal(d, "requests", h.requests(), "")
	})
}
