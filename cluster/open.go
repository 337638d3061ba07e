package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/wardrikd/wardrik/cluster/channel"
	"github.com/wardrikd/wardrik/cluster/consensus"
	"github.com/wardrikd/wardrik/cluster/gossip"
	"github.com/wardrikd/wardrik/fsm"
)

// Open opens the data directory and the listeners. Register handlers, then call [Node.Start].
func Open(cfg Config) (*Node, error) {
	if err := cfg.normalize(); err != nil {
		return nil, err
	}
	n := &Node{
		cfg: cfg, log: cfg.Logger, opened: time.Now(), failed: make(chan error, 1), hurry: make(chan struct{}, 1),
	}
	n.contact.lapsed = make(chan struct{}, 1)
	n.ctx, n.cancel = context.WithCancelCause(context.Background())
	n.serving, n.retire = context.WithCancel(n.ctx)
	n.purges.turn = make(chan struct{}, 1)
	n.term.Store(newLeaderTerm(n.ctx, "", false))
	n.sequencer, n.forwarder = newBatcher(n.appendEntry), newBatcher(n.forward)
	n.handlers, n.operatorHandlers = map[string]Handler{}, map[string]Handler{}
	for _, step := range []func() error{n.openOrRebuild, n.openNetwork, n.openRaft, n.rebuildRoster} {
		if err := step(); err != nil {
			n.cancel(ErrClosed)
			return nil, errors.Join(err, n.release())
		}
	}
	return n, nil
}

// disk is an open, locked data directory.
type disk struct {
	store   *fsm.Store
	raftLog *consensus.Log
}

// open reports whether Raft has stored anything. Call close whatever it returns.
func (d *disk) open(dir string, opts fsm.Options) (hasLog bool, err error) {
	if reason, noted := readNote(dir); noted {
		return false, notedDamage(reason)
	}
	d.store, err = fsm.Open(filepath.Join(dir, stateDir), opts)
	if errors.Is(err, fsm.ErrDamaged) {
		return false, err
	} else if errors.Is(err, fsm.ErrLocked) {
		return false, fmt.Errorf(
			"another process is using the data directory %s: stop it, or give this node its own --data", dir)
	} else if err != nil {
		return false, fmt.Errorf("open the data directory %s: %w", dir, err)
	}
	if err := checkLogPresent(dir); err != nil {
		return false, err
	}
	d.raftLog, err = consensus.OpenLog(filepath.Join(dir, logFile))
	if err != nil {
		return false, err
	}
	hasLog, err = raft.HasExistingState(d.raftLog, d.raftLog, d.store.Snapshots())
	if err != nil {
		return false, fmt.Errorf("read Raft log: %w", err)
	}
	return hasLog, d.verifyLog(dir)
}

// verifyLog proves that the snapshot and the log together hold all that the node has acknowledged.
func (d *disk) verifyLog(dir string) error {
	snapshots := d.store.Snapshots()
	if err := d.raftLog.Verify(snapshots, func(int) error { return nil }); err != nil {
		return err
	}
	tail, err := d.raftLog.Tail(snapshots)
	if err == nil && tail.Index == 0 && d.store.Applied() != 0 {
		return fsm.Damaged(dir, errors.New("it has state, but neither a log nor a snapshot"))
	}
	return err
}

func (d *disk) close() (err error) {
	if d.raftLog != nil {
		err = d.raftLog.Close()
	}
	if d.store != nil {
		err = errors.Join(err, d.store.Close())
	}
	return err
}

func (n *Node) openDisk() error {
	dir := n.cfg.Dir
	// Until the directory is open, damage fails only this attempt, and not the node.
	var opened atomic.Bool
	var early atomic.Pointer[error]
	onFatal := func(err error) {
		early.CompareAndSwap(nil, &err)
		if opened.Load() {
			n.fail(err)
		}
	}
	hasLog, err := n.open(dir, fsm.Options{Logger: n.log, OnFatal: onFatal})
	if err != nil {
		return err
	}
	if n.Level() > n.cfg.Tuning.MaxLevel {
		return levelUnsupported(n.Level(), n.cfg.Tuning.MaxLevel)
	}
	n.formation.identity, err = claimIdentity(dir, hasLog, n.cfg.Keys.IDs())
	if err != nil {
		return err
	}
	if _, err := readRoster(n.store, n.cfg.Tuning.MaxLevel); err != nil {
		return *cmp.Or(early.Load(), &err)
	}
	opened.Store(true)
	if failure := early.Load(); failure != nil {
		n.fail(*failure)
	}
	n.measureDisk()
	return nil
}

func (n *Node) openNetwork() error {
	rpc, err := n.cfg.address("--rpc", n.cfg.RPCAddr)
	if err != nil {
		return err
	}
	gossipAddr, err := n.cfg.address("--gossip", n.cfg.GossipAddr)
	if err != nil {
		return err
	}
	n.listener, err = net.Listen("tcp", rpc.bind.String())
	if err != nil {
		return fmt.Errorf("cannot listen for other nodes (%w): free that address, or choose another with --rpc", err)
	}
	id := n.formation.identity
	n.self = profile{
		Format: rowFormat, ID: id.ID, Name: n.cfg.Name, Boot: randomID(), Starts: id.Starts,
		RPC:  netip.AddrPortFrom(rpc.advertised, uint16(n.listener.Addr().(*net.TCPAddr).Port)).String(),
		HTTP: n.cfg.reportedHTTP(rpc.advertised), Version: n.cfg.Version, Level: n.cfg.Tuning.MaxLevel,
		KeyIDs: id.KeyIDs,
	}
	n.gossip, err = gossip.Open(gossip.Config{
		Card: n.card(), Keys: n.cfg.Keys, Bind: gossipAddr.bind, Advertise: gossipAddr.advertised, Logger: n.log,
	})
	if err != nil {
		return fmt.Errorf("cannot listen for gossip (%w): free that address, or choose another with --gossip", err)
	}
	n.self.Gossip = n.gossip.Addr()
	n.channel, err = channel.New(channel.Config{
		Keys: n.cfg.Keys, ID: id.ID, Boot: n.self.Boot, Addr: n.self.RPC, Dial: n.cfg.Tuning.Dial,
		Cluster: n.ClusterID, Locate: n.locate, Pulse: func() []byte { return n.pulse().encode() }, Serve: n.serve,
	})
	return err
}

func (n *Node) card() gossip.Card {
	return gossip.Card{
		ID: n.self.ID, Boot: n.self.Boot, Starts: n.self.Starts, Name: n.self.Name, Started: n.opened.UnixMilli(),
		RPC: n.self.RPC, Cluster: n.ClusterID(), Former: n.formerCluster(), Expect: n.cfg.Expect,
		Level: int(n.self.Level),
	}
}

// locate returns a member's address: the one that it gossips, or else the one that it last joined with.
func (n *Node) locate(id string) string {
	var known profile
	if r := n.Roster(); r != nil && r.byID[id] != nil {
		known = r.byID[id].profile
	}
	for _, card := range n.gossip.Peers() {
		if card.ID == id && card.Starts >= known.Starts {
			return card.RPC
		}
	}
	return known.RPC
}

func (n *Node) openRaft() (err error) {
	n.raft, err = consensus.Start(consensus.Config{
		ID: n.self.ID, Log: n.raftLog, FSM: n.store, Snapshots: n.store.Snapshots(), Logger: n.log,
		EmptyEntry: func() []byte { return n.encodeEntry(nil) },
		CheckEntry: fsm.CheckEntry, OnDamage: n.stopForDamage,
		SnapshotThreshold: n.cfg.Tuning.SnapshotThreshold, TrailingLogs: n.cfg.Tuning.TrailingLogs,
		Applied: func(id string) uint64 { return n.peers.state(id).pulse.applied.Index() },
		Network: consensus.Network{Dial: n.channel.DialRaft, Incoming: n.channel.RaftConns()},
	})
	return err
}

// release closes whatever Open opened. Raft outlives the channel, whose handlers may be waiting on it.
func (n *Node) release() error {
	var errs []error
	if n.listener != nil {
		n.listener.Close() // first, so that a peer that redials is refused at once
	}
	if n.channel != nil {
		n.channel.Close()
	}
	n.tasks.Wait()
	if n.gossip != nil {
		errs = append(errs, n.gossip.Close())
	}
	if n.raft != nil {
		errs = append(errs, n.raft.Close())
	}
	return errors.Join(append(errs, n.close())...)
}
