// Package consensus runs hashicorp/raft over the node channel: its log on disk, its timeouts, its snapshots, and
// the defences against its known faults.
//
// A server's Raft address is its member ID. The channel finds the machine and refuses any other that answers there,
// so an address may change without Raft's knowing, and a wiped machine cannot vote as its old self.
//
// It is internal to Wardrik and may change in any release.
package consensus

import (
	"cmp"
	"fmt"
	"log/slog"
	"math"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// Timeout is how long a follower waits for its leader, and a leader for a quorum.
const Timeout = 500 * time.Millisecond

// A Network connects members by ID.
type Network struct {
	Dial     func(id string) (net.Conn, error)
	Incoming <-chan net.Conn
}

// Config describes one member of the group.
type Config struct {
	ID         string
	Log        *Log
	FSM        raft.FSM // restores itself from Snapshots when it opens
	Snapshots  raft.SnapshotStore
	EmptyEntry func() []byte // an entry that changes nothing
	Network    Network
	Logger     *slog.Logger

	CheckEntry func(data []byte) error // if set, must pass each command before it is stored
	// OnDamage is called once, perhaps from inside Raft, and must stop the FSM from applying before it returns.
	OnDamage func(error)

	SnapshotThreshold, TrailingLogs uint64 // in entries; 0 for the defaults
	// Applied, if set, returns an index that another member is known to have applied, or 0.
	Applied func(id string) uint64
}

// A Group is a running Raft. Its futures may never resolve once Close is called, so wait for them first.
type Group struct {
	*raft.Raft
	cfg       Config
	log       *guardedLog
	transport *transport
	reloading sync.Mutex
	cutting   sync.Mutex // held from setting TrailingLogs to the end of the snapshot that uses it
	compactor sync.WaitGroup
	relay     sync.WaitGroup

	started, stopping, transportClosed chan struct{}
}

// Start starts Raft. A member with no state waits to be bootstrapped or contacted.
func Start(cfg Config) (*Group, error) {
	cfg.SnapshotThreshold = cmp.Or(cfg.SnapshotThreshold, defaultSnapshotThreshold)
	cfg.TrailingLogs = cmp.Or(cfg.TrailingLogs, defaultTrailingLogs)
	if err := cfg.Log.dropSuperseded(cfg.Snapshots); err != nil {
		return nil, fmt.Errorf("check Raft log: %w", err)
	}
	log := &guardedLog{Log: cfg.Log, cfg: &cfg}
	cache, err := raft.NewLogCache(128, log)
	if err != nil {
		return nil, err
	}
	g := &Group{
		cfg: cfg, log: log,
		started: make(chan struct{}), stopping: make(chan struct{}), transportClosed: make(chan struct{}),
	}
	log.sendsAhead = g.sendsAhead
	logger := newRaftLogger(cfg.Logger)
	g.transport = newTransport(g, logger)
	g.Raft, err = raft.NewRaft(raftConfig(cfg, logger), cfg.FSM, cache, log, cfg.Snapshots, g.transport)
	if err != nil {
		g.transport.Close()
		return nil, fmt.Errorf("start Raft: %w", err)
	}
	g.relay.Go(g.transport.relay)
	close(g.started)
	covered := g.AppliedIndex() // nothing past the snapshot is applied before there is a leader
	g.compactor.Go(func() { g.compact(covered) })
	return g, nil
}

func raftConfig(cfg Config, logger raftLogger) *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID, c.Logger = raft.ServerID(cfg.ID), logger
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = Timeout, Timeout, Timeout
	c.CommitTimeout = 20 * time.Millisecond
	c.BatchApplyCh, c.MaxAppendEntries = true, 32
	c.SnapshotThreshold, c.TrailingLogs = math.MaxUint64, cfg.TrailingLogs // compact decides when
	c.NoSnapshotRestoreOnStart, c.NoLegacyTelemetry, c.ShutdownOnRemove = true, true, false
	return c
}

// Bootstrap starts a new log in which these members vote. Only one of them calls it.
func (g *Group) Bootstrap(voters []string) error {
	var c raft.Configuration
	for _, id := range voters {
		c.Servers = append(c.Servers, raft.Server{ID: raft.ServerID(id), Address: raft.ServerAddress(id)})
	}
	return g.BootstrapCluster(c).Error()
}

// Seats returns every member of the latest configuration, and whether it votes.
func (g *Group) Seats() map[string]bool {
	seats := map[string]bool{}
	for _, s := range g.GetConfiguration().Configuration().Servers {
		seats[string(s.ID)] = s.Suffrage == raft.Voter
	}
	return seats
}

// Seat adds a member that does not vote, and leaves one that has a seat as it is.
func (g *Group) Seat(id string) error {
	if _, seated := g.Seats()[id]; seated {
		return nil
	}
	return g.AddNonvoter(raft.ServerID(id), raft.ServerAddress(id), 0, Timeout).Error()
}

// Promote gives a member a vote.
func (g *Group) Promote(id string) error {
	return g.AddVoter(raft.ServerID(id), raft.ServerAddress(id), 0, Timeout).Error()
}

// Demote takes a member's vote, and leaves it a replica.
func (g *Group) Demote(id string) error { return g.DemoteVoter(raft.ServerID(id), 0, Timeout).Error() }

// Unseat drops a member.
func (g *Group) Unseat(id string) error { return g.RemoveServer(raft.ServerID(id), 0, Timeout).Error() }

// HandOver passes leadership to a voter, within about Timeout. A transfer that fails can wedge the node
// (hashicorp/raft#696), so it is only for a leader on its way out.
func (g *Group) HandOver(id string) error {
	return g.LeadershipTransferToServer(raft.ServerID(id), raft.ServerAddress(id)).Error()
}

// CheckLeader makes a follower see now whether its leader has been silent for Timeout. Left alone, Raft looks at
// random times and can take three times as long. Shortening the timeout is the only way that it offers to ask.
func (g *Group) CheckLeader() {
	for _, timeout := range []time.Duration{Timeout + 1, Timeout} {
		g.reload(func(c *raft.ReloadableConfig) { c.HeartbeatTimeout, c.ElectionTimeout = timeout, timeout })
	}
}

func (g *Group) reload(change func(*raft.ReloadableConfig)) {
	g.reloading.Lock()
	defer g.reloading.Unlock()
	c := g.ReloadableConfig()
	change(&c)
	if err := g.ReloadConfig(c); err != nil {
		g.cfg.Logger.Error("reconfigure Raft", "error", err)
	}
}

// sleep reports false if the group stops first.
func (g *Group) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-g.stopping:
		return false
	}
}

// Close stops Raft. Close the network first, or this waits for requests to silent peers to time out.
func (g *Group) Close() error {
	close(g.stopping)
	g.compactor.Wait()
	defer g.relay.Wait() // Raft closes its transport
	return g.Shutdown().Error()
}
