package routing_test

import (
	"fmt"
	"testing"

	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/runtimetest"
	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

// defineThrough defines an agent, which wakes it, and returns its owner.
func defineThrough(t *testing.T, c *runtimetest.Cluster, n *clustertest.Node, id protocol.AgentID) *clustertest.Node {
	must.Get(c.Root(n).Define(c.Context(), id, protocol.Definition{Model: "test:echo"}))(t)
	return c.Owner(protocol.Target{Agent: id})
}

func TestAnAgentWakesOnTheNodeThatItsCallerUses(t *testing.T) {
	c := runtimetest.Start(t, 3, runtimetest.Options{})
	// A node with nothing awake is as light as any, whatever it has heard of the others.
	for i, n := range c.Running() {
		if owner := defineThrough(t, c, n, protocol.AgentID(fmt.Sprint("acme/near-", i))); owner != n {
			t.Errorf("an agent that was called through %s woke on %s", n.Name, owner.Name)
		}
	}
}

func TestAgentsThatAreAllCalledThroughOneNodeAreSpread(t *testing.T) {
	c := runtimetest.Start(t, 3, runtimetest.Options{})
	const agents = 150
	awake := map[string]int{}
	for i := range agents {
		awake[defineThrough(t, c, c.Running()[0], protocol.AgentID(fmt.Sprint("acme/far-", i))).Name]++
	}
	for _, n := range c.Running() {
		if awake[n.Name] < agents/5 {
			t.Errorf("the nodes have %v", awake)
		}
	}
}
