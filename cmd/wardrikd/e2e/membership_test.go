package e2e

import (
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

// earlySnapshots makes nodes cut their logs after a few dozen entries.
func earlySnapshots() []string { return []string{"--snapshot-threshold=100", "--trailing-logs=50"} }

func TestFourthNodeJoinsUnderLoadThroughASnapshot(t *testing.T) {
	c := newCluster(t)
	c.Flags = append(earlySnapshots(), "--log-level=debug")
	load := c.form().startLoad(c.Nodes...)
	load.awaitMore(400)

	d := c.add("d")
	c.start(d)
	contains(t, "the new node's log", d.Log(), "Installed remote snapshot")

	agent := load.agents[0]
	_, err := c.on(c.Node("b")).Move(c.ctx, agent, protocol.Move{Node: d.Name, Live: true})
	check(t, err)
	equal(t, "the agent's node", c.owner(c.Node("c"), agent), d.Name)
	load.awaitMore(50)
	load.verify(c.Nodes...)
}

func TestAllNodesRestartOnNewAddresses(t *testing.T) {
	c := newCluster(t).form()
	agent := c.define("acme/notes", protocol.Definition{Model: echo}, c.Node("a"))
	asked := c.ask(c.Node("b"), agent, "Before the move.")

	c.killAll()
	for _, n := range c.Nodes {
		var err error
		n.Addresses, err = c.Ports.Take()
		check(t, err)
	}
	c.start(c.Nodes...)

	for _, n := range c.Nodes {
		c.awaitVoter(c.Node("a"), n)
		c.echoes(n, agent)
	}
	c.checkAnsweredOnce(c.settledLog(agent, c.Nodes...), asked.ID)
}

// Only a and c hold a message. If c, wiped, voted as its old self, then b and c
// would be a quorum that has lost it.
func TestWipedNodeReturnsAtItsOldAddress(t *testing.T) {
	c := newCluster(t).form()
	witness, stale, wiped := c.Node("a"), c.Node("b"), c.Node("c")
	agent := c.define("acme/notes", protocol.Definition{Model: echo}, witness)
	stale.Kill()
	asked := c.ask(witness, agent, "Only a and c have this.")
	witness.Kill()
	wiped.Kill()
	check(t, os.RemoveAll(wiped.Data))

	check(t, stale.Start())
	check(t, wiped.Start())
	for _, n := range []*node{stale, wiped} {
		eventually(t, "node "+n.Name+" to listen", func() bool {
			return c.send(n, http.MethodGet, "/healthz", "").status == http.StatusOK
		})
	}
	const severalElections = 5 * time.Second
	for start := time.Now(); time.Since(start) < severalElections; time.Sleep(50 * time.Millisecond) {
		for _, n := range []*node{stale, wiped} {
			resp := c.send(n, http.MethodGet, "/readyz", "")
			equal(t, "readiness without a quorum: "+resp.body, resp.status, http.StatusServiceUnavailable)
		}
	}

	c.start(witness)
	c.awaitReady(stale, wiped)
	c.checkAnsweredOnce(c.settledLog(agent, c.Nodes...), asked.ID)

	// As a new member it earns a vote, and the cluster can lose a node again.
	c.awaitVoter(witness, wiped)
	eventually(t, "the old member to be replaced", func() bool {
		members, _ := c.on(witness).Nodes(c.ctx)
		return len(members.Nodes) == 3 && members.FailuresTolerated == 1
	})
	witness.Kill()
	c.echoes(wiped, agent)
}
