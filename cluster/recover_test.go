package cluster_test

import (
	"errors"
	"testing"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
)

func recoverFrom(t *testing.T, n *node, amendment error) error {
	t.Helper()
	survivor, err := cluster.OpenSurvivor(n.Config.Dir, n.Config.Keys, n.Config.Logger)
	if err != nil {
		return err
	}
	defer survivor.Close()
	return survivor.Recover(func(*fsm.Store, *fsm.Command, string) error { return amendment })
}

func TestOneSurvivorBecomesANewCluster(t *testing.T) {
	c := start(t, 3, options{Configure: frequentSnapshots})
	stop := count(t, c.Nodes)
	outrunLog(t, c.Nodes)
	acknowledged := stop()
	survivor := c.Leader()
	lost, former := c.Running(survivor), survivor.ClusterID()
	expectSentence(t, recoverFrom(t, survivor, nil), "another process")
	last := put(t, survivor, "k", "v")
	for _, n := range append(lost, survivor) {
		c.Kill(n)
	}

	cutShort := errors.New("the power failed")
	if err := recoverFrom(t, survivor, cutShort); !errors.Is(err, cutShort) {
		t.Fatal(err)
	}
	_, err := cluster.Open(survivor.Config)
	expectSentence(t, err, "run `wardrikd recover` again")
	if err := recoverFrom(t, survivor, nil); err != nil {
		t.Fatal(err)
	}
	c.Run(survivor)
	c.WaitReady()
	if next := put(t, survivor, "next", "w"); next.Position.Era() != last.Position.Era()+1 ||
		survivor.ClusterID() == former {
		t.Errorf("cluster %s at %v became %s at %v", former, last.Position, survivor.ClusterID(), next.Position)
	}

	// An old member must not go on with the history that was given up.
	for _, n := range lost {
		c.Run(n)
		expectFailure(t, n, "empty --data")
		c.Stop(n)
		c.Wipe(n)
		c.Run(n)
		c.WaitReady()
	}
	awaitSurvey(t, survivor, "three voters", func(s cluster.Survey) bool {
		return len(s.Members) == 3 && s.FailuresTolerated == 1
	})
	c.Kill(survivor)
	expectEverywhere(t, c, "k", "v")
	expectEverywhere(t, c, "next", "w")
	if got := counted(t, lost[0]); got != acknowledged {
		t.Errorf("%d of %d acknowledged additions are left", got, acknowledged)
	}
}
