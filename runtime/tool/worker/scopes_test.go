package worker

import (
	"slices"
	"testing"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/tool/tooltest"
)

func TestAWorkersChangesConflictOnlyWithRunsThatItReaches(t *testing.T) {
	sites := startSites(t, 1, nil)
	only := sites[0]
	// standing returns whether a run that is planned now could still start.
	standing := func(id protocol.AgentID) func() bool {
		checks, err := only.hub.checksFor(id)
		if err != nil {
			t.Fatal(err)
		}
		return func() bool { return !slices.ContainsFunc(checks, func(c fsm.Check) bool { return !only.holds(t, c) }) }
	}
	changes := func(what string, reachesOther bool, change func(), offered string) {
		t.Helper()
		own, other := standing(agent), standing("other/triage")
		change()
		sites.awaitOffered(t, agent, offered)
		if own() || other() == reachesOther {
			t.Errorf("after %s, the org's run stands: %v, and another's: %v", what, own(), other())
		}
	}
	var socket *tooltest.Socket
	w := tooltest.NewWorker(tooltest.Tool{Name: "a"})
	changes("a worker came", false, func() { socket = w.Dial(t, only.url, "acme/*") }, "workers/a{false false false}")
	changes("its tools changed", false, func() { w.SetTools(tooltest.Tool{Name: "b"}) }, "workers/b{false false false}")
	changes("it left", false, socket.Drop, "")
	sites.await(t, "the org's row is gone", func(s *site) bool { return s.rows(t, scopePrefix) == 0 })
	changes("one came for many orgs", true, func() { w.Dial(t, only.url, "a*") }, "workers/b{false false false}")
}
