package fsm

import (
	"context"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

// member is a store on a real disk under real Raft, with a log that outlasts a restart.
type member struct {
	*Store
	raft      *raft.Raft
	transport *raft.NetworkTransport
	id        raft.ServerID
	dir       string
	log       *raft.InmemStore
}

func newMember(t *testing.T, id raft.ServerID) *member {
	m := &member{id: id, dir: t.TempDir(), log: raft.NewInmemStore()}
	m.start(t)
	t.Cleanup(func() { m.shutDown(t) })
	return m
}

func (m *member) start(t *testing.T) {
	var err error
	m.Store, err = Open(m.dir, Options{OnFatal: func(err error) { t.Error(err) }})
	must(t, err)
	m.transport, err = raft.NewTCPTransport("127.0.0.1:0", nil, 2, patience, io.Discard)
	must(t, err)
	config := raft.DefaultConfig()
	config.LocalID, config.LogOutput = m.id, io.Discard
	config.NoSnapshotRestoreOnStart, config.TrailingLogs = true, 1
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = 100*time.Millisecond, 100*time.Millisecond, 100*time.Millisecond
	m.raft, err = raft.NewRaft(config, m.Store, m.log, m.log, m.Snapshots(), m.transport)
	must(t, err)
}

func (m *member) shutDown(t *testing.T) {
	must(t, m.raft.Shutdown().Error())
	m.transport.CloseStreams() // Raft leaves its pooled connections open
	must(t, m.Close())
}

func (m *member) awaitLeadership(t *testing.T) {
	select {
	case <-m.raft.LeaderCh():
	case <-time.After(patience):
		t.Fatal("the only voter did not become leader")
	}
}

// count commits a command that adds one to a counter, and returns its position.
func (m *member) count(t *testing.T) Position {
	c := Command{ID: m.NewID()}
	c.Add("count", 1)
	future := m.raft.Apply(EncodeEntry(m.Now(), [][]byte{c.Encode()}), patience)
	must(t, future.Error())
	return future.Response().(*EntryResult).LastWrite
}

func TestRaftRestartsAndSendsASnapshot(t *testing.T) {
	leader, follower := newMember(t, "leader"), newMember(t, "follower")
	alone := raft.Configuration{Servers: []raft.Server{{ID: leader.id, Address: leader.transport.LocalAddr()}}}
	must(t, leader.raft.BootstrapCluster(alone).Error())
	leader.awaitLeadership(t)
	for range 5 {
		leader.count(t)
	}
	must(t, leader.raft.Snapshot().Error())
	leader.count(t)
	leader.shutDown(t)
	leader.start(t)
	leader.awaitLeadership(t)

	must(t, leader.raft.AddNonvoter(follower.id, follower.transport.LocalAddr(), 0, patience).Error())
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	must(t, follower.WaitApplied(ctx, leader.count(t)))
	equal(t, "count", Counters([]byte(value(t, follower, "count")), 1)[0], 7)
	equal(t, "the follower restored", follower.Stats().Restores > 0, true)
	equal(t, "position and hash", fmt.Sprint(follower.Hash()), fmt.Sprint(leader.Hash()))
}
