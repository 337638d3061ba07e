package cluster_test

import (
	"context"
	"errors"
	"math"
	"os"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm/capability"
)

func remove(n *node, name string) func(context.Context) error {
	return func(ctx context.Context) error { return n.Remove(ctx, name) }
}

func TestOneNodeGrowsToFiveAndBack(t *testing.T) {
	c := start(t, 1, options{})
	put(t, c.Nodes[0], "k", "v")
	c.Add()
	c.Add()
	awaitSurvey(t, c.Nodes[2], "promotion", func(s cluster.Survey) bool {
		return voters(s) == 3 && s.FailuresTolerated == 1
	})
	c.Add()
	c.Add()
	awaitSurvey(t, c.Nodes[4], "five voters", func(s cluster.Survey) bool {
		return voters(s) == 5 && s.FailuresTolerated == 2
	})
	expectEverywhere(t, c, "k", "v")
	if level := c.Nodes[4].Level(); level != capability.Newest {
		t.Errorf("the cluster is at level %d", level)
	}

	leader := func() *node { return c.Leader() }
	for _, pick := range []func() *node{leader, c.Follower, leader, c.Follower} {
		victim := pick()
		must(t, remove(c.Running(victim)[0], victim.Name))
		expectFailure(t, victim, "was removed")
		c.Stop(victim)
		c.Run(victim)
		expectFailure(t, victim, "was removed")
		c.Stop(victim)
	}
	last := c.Leader()
	if err := retryForQuorum(t, remove(last, last.Name)); !errors.Is(err, cluster.ErrWouldLoseQuorum) {
		t.Errorf("removing the last member: %v", err)
	}
	if err := retryForQuorum(t, remove(last, "nobody")); !errors.Is(err, cluster.ErrUnknownMember) {
		t.Errorf("removing a stranger: %v", err)
	}
	if members := last.Roster().Members(); len(members) != 1 || get(t, last, "k") != "v" {
		t.Fatalf("members = %+v", members)
	}
}

func TestRemovalThatCostsTheQuorumIsRefused(t *testing.T) {
	c := start(t, 3, options{})
	a, b, dead := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	c.Kill(dead)
	awaitSurvey(t, a, "the death", func(s cluster.Survey) bool { return s.Members[2].Status == cluster.StatusDead })
	if err := retryForQuorum(t, remove(a, b.Name)); !errors.Is(err, cluster.ErrWouldLoseQuorum) {
		t.Fatalf("removing a live voter: %v", err)
	}
	must(t, remove(a, dead.Name))
	must(t, b.Barrier)
	if _, ok := b.Roster().Named(dead.Name); ok {
		t.Fatal("the removed member is still listed")
	}
}

func TestDeadVoterKeepsItsVoteUntilAnotherIsReady(t *testing.T) {
	c := start(t, 3, options{Configure: func(cfg *cluster.Config) { cfg.Tuning.ReplaceAfter = time.Second }})
	a, dead := c.Nodes[0], c.Nodes[2]
	c.Kill(dead)
	awaitSurvey(t, a, "a dead voter", func(s cluster.Survey) bool {
		return s.Members[2].Status == cluster.StatusDead && s.Members[2].Role == cluster.RoleVoter
	})
	c.Add()
	awaitSurvey(t, a, "its vote to pass", func(s cluster.Survey) bool {
		return s.Members[2].Role == cluster.RoleNonvoter && s.FailuresTolerated == 1
	})
	c.Run(dead)
	awaitSurvey(t, a, "it to vote again", func(s cluster.Survey) bool { return voters(s) == 4 })
}

func TestJoinThroughASnapshotUnderLoad(t *testing.T) {
	c := start(t, 3, options{Configure: frequentSnapshots})
	stop := count(t, c.Nodes)
	outrunLog(t, c.Nodes)
	joiner := c.Add()
	awaitSurvey(t, joiner, "promotion", func(s cluster.Survey) bool { return voters(s) == 4 })
	if acknowledged, got := stop(), counted(t, joiner); got != acknowledged {
		t.Errorf("the new node counts %d of %d acknowledged additions", got, acknowledged)
	}
	if joiner.Store().Stats().Restores == 0 {
		t.Error("the new node needed no snapshot")
	}
}

func TestDrainOutlastsARestartAndLeavingDoesNot(t *testing.T) {
	c := start(t, 3, options{})
	a, drained, leaver := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	draining := func(n *node) bool {
		c.WaitReady()
		must(t, a.Barrier)
		m, _ := a.Roster().Named(n.Name)
		return m.Draining
	}
	before, _ := incarnation(t, drained)
	must(t, func(ctx context.Context) error { return a.SetDraining(ctx, drained.Name, true) })
	// A busy machine may have got the node fenced, but then its new incarnation is not at the drain's position.
	row, err := a.Store().Get(cluster.KeyPrefix + "/drain/" + before.ID)
	if after, _ := a.Roster().Named(drained.Name); err != nil || row.Revision == 0 ||
		after.Incarnation == row.Revision {
		t.Fatalf("the drain at %v changed %+v to %+v (%v)", row.Revision, before, after, err)
	}
	must(t, leaver.Leave)
	if !draining(drained) || !draining(leaver) {
		t.Fatalf("members = %+v", a.Roster().Members())
	}
	eventually(t, "the drain to show in health", func() bool { return drained.Health().Problem == "draining" })

	for _, n := range []*node{drained, leaver} {
		c.Kill(n)
		c.Run(n)
		c.WaitReady()
	}
	if !draining(drained) || draining(leaver) {
		t.Fatalf("members = %+v", a.Roster().Members())
	}
	must(t, func(ctx context.Context) error { return a.SetDraining(ctx, drained.Name, false) })
	eventually(t, "readiness", func() bool { return drained.Health().Problem == "" })
}

func TestOldImageOfAMemberIsRefused(t *testing.T) {
	c := start(t, 3, options{})
	n, image := c.Nodes[2], t.TempDir()
	c.Stop(n)
	if err := os.CopyFS(image, os.DirFS(n.Config.Dir)); err != nil {
		t.Fatal(err)
	}
	c.Run(n)
	c.WaitReady()
	c.Stop(n)
	n.Config.Dir = image
	c.Run(n)
	expectFailure(t, n, "old image")
}

func TestLowDiskIsReportedAndStillCommits(t *testing.T) {
	c := start(t, 1, options{Configure: func(cfg *cluster.Config) { cfg.Tuning.MinFreeDisk = math.MaxUint64 }})
	put(t, c.Nodes[0], "k", "v")
	awaitSurvey(t, c.Nodes[0], "low disk", func(s cluster.Survey) bool {
		return s.Members[0].LowOnDisk && s.Members[0].FreeDisk > 0
	})
	if !c.Nodes[0].LowOnDisk() {
		t.Fatal("not low on disk")
	}
}
