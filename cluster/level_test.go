package cluster_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/fsm/capability"
)

var heldAtFirstLevel = options{Configure: clustertest.HoldAt(capability.Level1)}

func restartAt(c *clustertest.Cluster, n *node, level capability.Level) {
	c.Stop(n)
	n.Config.Tuning.MaxLevel = level
	c.Run(n)
	c.WaitReady()
}

func requireNewest(t *testing.T, n *node) error {
	return retryForQuorum(t, func(ctx context.Context) error { return n.RequireLevel(ctx, capability.Newest) })
}

func expectHeldBack(t *testing.T, n *node, by ...string) {
	t.Helper()
	err := requireNewest(t, n)
	if refusal, ok := errors.AsType[*cluster.LevelError](err); !ok || !slices.Equal(refusal.Behind, by) {
		t.Fatalf("%s says %v, want a level held back by %v", n.Name, err, by)
	}
}

func TestNewClusterStartsAtTheNewestLevel(t *testing.T) {
	c := start(t, 3, options{})
	for _, n := range c.Nodes {
		if n.Level() != capability.Newest {
			t.Errorf("%s is ready at level %d", n.Name, n.Level())
		}
	}

	old := c.Define()
	old.Config.Tuning.MaxLevel = capability.Level1
	c.Run(old)
	expectFailure(t, old, "run a newer one")
}

func TestLevelRisesWithTheLastMember(t *testing.T) {
	c := start(t, 3, heldAtFirstLevel)
	first, second, last := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	restartAt(c, first, capability.Newest)
	restartAt(c, second, capability.Newest)
	expectHeldBack(t, first, "c")
	restartAt(c, second, capability.Level1)
	restartAt(c, last, capability.Newest)
	expectHeldBack(t, last, "b")

	restartAt(c, second, capability.Newest)
	for _, n := range c.Nodes {
		if err := requireNewest(t, n); err != nil {
			t.Errorf("%s: %v", n.Name, err)
		}
	}
	c.Kill(last)
	last.Config.Tuning.MaxLevel = capability.Level1
	_, err := cluster.Open(last.Config)
	expectSentence(t, err, "run a newer one")
}

func TestDeadMemberHoldsTheLevelUntilRemoved(t *testing.T) {
	c := start(t, 3, heldAtFirstLevel)
	restartAt(c, c.Nodes[0], capability.Newest)
	restartAt(c, c.Nodes[1], capability.Newest)
	c.Kill(c.Nodes[2])
	expectHeldBack(t, c.Leader(), "c")
	must(t, remove(c.Nodes[0], "c"))
	eventually(t, "the level to rise", func() bool { return c.Nodes[1].Level() == capability.Newest })
}

func TestMemberThatMissedTheRiseCannotGoBack(t *testing.T) {
	c := start(t, 5, heldAtFirstLevel)
	absent := c.Nodes[0]
	restartAt(c, absent, capability.Newest)
	c.Stop(absent)
	c.Upgrade()
	absent.Config.Tuning.MaxLevel = capability.Level1
	c.Run(absent)
	expectFailure(t, absent, "run a newer one")
}

func TestRecoveryKeepsTheLevel(t *testing.T) {
	c := start(t, 1, options{})
	survivor := c.Nodes[0]
	c.Stop(survivor)
	if err := recoverFrom(t, survivor, nil); err != nil {
		t.Fatal(err)
	}
	c.Open(survivor)
	if survivor.Level() != capability.Newest {
		t.Errorf("the survivor opens at level %d", survivor.Level())
	}
}
