package cluster_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
)

func guarded(m cluster.Member) *fsm.Command {
	cmd := &fsm.Command{Checks: []fsm.Check{m.Alive()}}
	cmd.Put("owned", []byte(m.Name))
	return cmd
}

func TestKilledNodeIsFencedAndReturnsAnew(t *testing.T) {
	c := start(t, 3, options{})
	for _, pick := range []func() *node{c.Follower, func() *node { return c.Leader() }} {
		victim := pick()
		old, _ := incarnation(t, victim)
		c.Kill(victim)
		witness := c.Running()[0]
		awaitFence(t, witness, old)
		fenced, _ := witness.Roster().Named(victim.Name)
		for _, m := range []cluster.Member{old, fenced} {
			if result := commit(t, witness, guarded(m)); result.Outcome != fsm.Refused {
				t.Fatalf("a write under fenced %+v was %v", m, result.Outcome)
			}
		}
		awaitSurvey(t, witness, "the death to show", func(s cluster.Survey) bool {
			return s.FailuresTolerated == 0 && s.Members[victim.Name[0]-'a'].Status == cluster.StatusDead
		})

		c.Run(victim)
		c.WaitReady()
		if reborn, _ := incarnation(t, victim); reborn.ID != old.ID || reborn.Incarnation <= old.Incarnation {
			t.Fatalf("%+v came back as %+v", old, reborn)
		}
	}
}

func TestCutOffLeaderLosesItsWorkAndItsQuorum(t *testing.T) {
	c := start(t, 3, options{})
	victim := c.Leader()
	old, life := incarnation(t, victim)
	c.CutOff(victim)
	awaitFence(t, c.Leader(victim), old)

	if _, err := victim.Commit(patient(t), guarded(old)); !errors.Is(err, cluster.ErrNoQuorum) {
		t.Fatalf("commit without a quorum: %v", err)
	}
	if err := victim.Barrier(patient(t)); !errors.Is(err, cluster.ErrNoQuorum) {
		t.Fatalf("barrier without a quorum: %v", err)
	}
	if h := victim.Health(); victim.InTouch() || !strings.Contains(h.Problem, "no quorum") {
		t.Fatalf("health = %+v", h)
	}

	c.Heal()
	eventually(t, "the node to learn of its fence", func() bool {
		return errors.Is(context.Cause(life), cluster.ErrFenced)
	})
	c.WaitReady()
	expectEverywhere(t, c, "owned", "")
}

func TestCommandsApplyOnceAcrossLeaderChanges(t *testing.T) {
	c := start(t, 3, options{})
	stop := count(t, c.Nodes)
	for range 3 {
		leader := c.Leader()
		awaitMoreCounts(t, leader, 20)
		c.CutOff(leader)
		awaitMoreCounts(t, c.Leader(leader), 20)
		c.Heal()
		c.WaitReady()
	}
	acknowledged := stop()
	for _, n := range c.Nodes {
		if got := counted(t, n); got != acknowledged {
			t.Errorf("%s counts %d of %d acknowledged additions", n.Name, got, acknowledged)
		}
	}
}

func TestDeposedLeaderDropsItsConflictingTail(t *testing.T) {
	c := start(t, 3, options{Configure: frequentSnapshots})
	deposed := c.Leader()
	c.CutOff(deposed)
	var lost fsm.Command
	lost.Put("tail", []byte("never committed"))
	if _, err := deposed.Commit(patient(t), &lost); !errors.Is(err, cluster.ErrNoQuorum) {
		t.Fatalf("commit without a quorum: %v", err)
	}
	outrunLog(t, c.Running(deposed))

	c.Heal()
	c.WaitReady()
	put(t, deposed, "after", "yes")
	expectEverywhere(t, c, "after", "yes")
	expectEverywhere(t, c, "tail", "")
	if restores := deposed.Store().Stats().Restores; restores == 0 || restores > 3 {
		t.Fatalf("restored %d times", restores)
	}
}

func frequentSnapshots(cfg *cluster.Config) {
	cfg.Tuning.SnapshotThreshold, cfg.Tuning.TrailingLogs = 32, 16
}

// outrunLog commits until every one of nodes has cut from its log all that it has now.
func outrunLog(t *testing.T, nodes []*node) {
	t.Helper()
	for _, n := range nodes {
		target := n.Store().Stats().Snapshots + 3
		eventually(t, "snapshots", func() bool {
			put(t, n, "filler", n.Name)
			return n.Store().Stats().Snapshots >= target
		})
	}
}

func TestCloseFencesItselfAndHandsOver(t *testing.T) {
	c := start(t, 3, options{})
	leader := c.Leader()
	old, life := incarnation(t, leader)
	c.Stop(leader)
	if life.Err() == nil {
		t.Fatal("the incarnation's context outlived the node")
	}
	if _, err := leader.Commit(patient(t), guarded(old)); !errors.Is(err, cluster.ErrClosed) {
		t.Fatalf("commit after Close: %v", err)
	}
	awaitFence(t, c.Leader(), old)
}

func TestMemberThatCannotReachTheLeaderStaysFenced(t *testing.T) {
	c := start(t, 3, options{})
	leader, victim := c.Leader(), c.Follower()
	c.Network.Cut(leader.Name, victim.Name)
	// Should a busy machine cause an election, the third node reaches both and there is no partition left to test.
	eventually(t, "the member to lose its quorum", func() bool {
		return errors.Is(victim.Barrier(patient(t)), cluster.ErrNoQuorum) || !leader.IsLeader()
	})
	eventually(t, "the member to be fenced", func() bool {
		m, _ := leader.Roster().Named(victim.Name)
		return m.Incarnation == 0 || !leader.IsLeader()
	})
	put(t, c.Running(leader, victim)[0], "k", "v")
	c.Heal()
	c.WaitReady()
	expectEverywhere(t, c, "k", "v")
}

func TestResetMembersFencesAllAndEndsDrains(t *testing.T) {
	c := start(t, 1, options{})
	a := c.Nodes[0]
	must(t, func(ctx context.Context) error { return a.SetDraining(ctx, "a", true) })
	old, life := incarnation(t, a)
	var cmd fsm.Command
	cluster.ResetMembers(&cmd)
	commit(t, a, &cmd)
	eventually(t, "the fence", func() bool { return life.Err() != nil })
	if m, _ := incarnation(t, a); m.Incarnation <= old.Incarnation || m.Draining {
		t.Fatalf("%+v came back as %+v", old, m)
	}
}
