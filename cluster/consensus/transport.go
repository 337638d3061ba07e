package consensus

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

const (
	rpcTimeout   = 10 * time.Second
	preVoteRetry = 200 * time.Millisecond
	peerPoll     = 20 * time.Millisecond
)

// transport is Raft's network transport, with its known faults worked around.
type transport struct {
	*raft.NetworkTransport
	group *Group

	requestsIn chan raft.RPC
	news       chan Commit // holds one

	requests   atomic.Uint64 // numbers the appends and heartbeats as they are sent
	confirming watched       // how many wait for heartbeats to confirm the lead

	mu         sync.Mutex
	peers      map[raft.ServerID]answers
	installing int                      // snapshots being sent
	installed  time.Time                // when one last arrived
	lastSent   map[raft.ServerID]uint64 // the index of the last one that each peer took
	looping    bool                     // a peer took the same one twice
}

// answers is what one peer has answered.
type answers struct {
	heartbeats    uint64
	heartbeatAt   time.Time
	request, term uint64 // of the last to be sent that it accepted
	repeats       int    // the appends in a row that only said that all is committed
}

func newTransport(g *Group, logger raftLogger) *transport {
	network := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: streams{g}, Logger: logger, MaxPool: 2, Timeout: rpcTimeout, MsgpackUseNewTimeFormat: true,
		// Raft's pipeline can deadlock when a follower rejects an append while two more are queued.
		// Without it, whatever gathers during one append goes out in the next.
		MaxRPCsInFlight: 1,
	})
	return &transport{
		NetworkTransport: network, group: g, peers: map[raft.ServerID]answers{},
		lastSent: map[raft.ServerID]uint64{}, requestsIn: make(chan raft.RPC), news: make(chan Commit, 1),
	}
}

// SetHeartbeatHandler turns off the fast path, which races with elections (hashicorp/raft#695).
func (*transport) SetHeartbeatHandler(func(raft.RPC)) {}

// AppendEntries holds back a failure until the peer is reachable. Raft sleeps for up to ten seconds after repeated
// failures, and a member that returned would wait that long for its first entry.
func (t *transport) AppendEntries(
	id raft.ServerID, addr raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse,
) error {
	t.rest(id, req)
	t.awaitDisk()
	if damage := t.group.log.damage.Load(); damage != nil { // the request may hold what stood in for a damaged entry
		return *damage
	}
	number := t.requests.Add(1)
	err := t.NetworkTransport.AppendEntries(id, addr, req, resp)
	if err != nil {
		if !isHeartbeat(req) {
			t.awaitPeer(id, req.Term)
		}
		return err
	}
	t.noteAnswer(id, number, req, resp.Success)
	if n := len(req.Entries); n > 0 && resp.Success {
		return t.group.log.watch(t.group.log.awaitSynced(req.Entries[n-1].Index)) // see sendsAhead
	}
	return nil
}

func isHeartbeat(req *raft.AppendEntriesRequest) bool {
	return req.PrevLogEntry == 0 && len(req.Entries) == 0
}

func (t *transport) noteAnswer(id raft.ServerID, number uint64, req *raft.AppendEntriesRequest, accepted bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	a := t.peers[id]
	if accepted && number > a.request {
		a.request, a.term = number, req.Term
	}
	switch {
	case isHeartbeat(req):
		a.heartbeats++
		a.heartbeatAt = time.Now()
	case accepted && saysAllIsCommitted(req):
		a.repeats++
	default:
		a.repeats = 0
	}
	t.peers[id] = a
}

// awaitDisk silences a leader whose disk has hung, which would otherwise keep its followers loyal and commit nothing.
func (t *transport) awaitDisk() {
	for t.group.cfg.Log.Stalled() && t.group.sleep(peerPoll) {
	}
}

func (t *transport) answers(id raft.ServerID) answers {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.peers[id]
}

// awaitPeer waits until a peer answers a heartbeat, or there is no longer anything to send it.
func (t *transport) awaitPeer(id raft.ServerID, term uint64) {
	g := t.group
	<-g.started
	before := t.answers(id).heartbeats
	for t.answers(id).heartbeats == before && g.State() == raft.Leader && g.CurrentTerm() == term {
		if _, seated := g.Seats()[string(id)]; !seated || !g.sleep(peerPoll) {
			return
		}
	}
}

// RequestPreVote asks twice. The first follower to miss a dead leader is refused by those that have yet to, and if
// only its log is complete, nobody could win until a whole election timeout had passed.
func (t *transport) RequestPreVote(
	id raft.ServerID, addr raft.ServerAddress, req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse,
) error {
	err := t.NetworkTransport.RequestPreVote(id, addr, req, resp)
	if (err != nil || !resp.Granted && resp.Term < req.Term) && t.group.sleep(preVoteRetry) {
		return t.NetworkTransport.RequestPreVote(id, addr, req, resp)
	}
	return err
}

// InstallSnapshot notes each transfer, so that the log is kept for the receiver and a loop is noticed.
func (t *transport) InstallSnapshot(
	id raft.ServerID, addr raft.ServerAddress, req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse,
	data io.Reader,
) error {
	t.mu.Lock()
	t.installing++
	t.mu.Unlock()
	err := t.NetworkTransport.InstallSnapshot(id, addr, req, resp, data)
	t.mu.Lock()
	t.installing--
	if err == nil && resp.Success {
		t.looping = t.looping || t.lastSent[id] == req.LastLogIndex
		t.installed, t.lastSent[id] = time.Now(), req.LastLogIndex
	}
	t.mu.Unlock()
	if err != nil {
		t.awaitPeer(id, req.Term)
	}
	return err
}

// transfers reports whether a peer is catching up from a snapshot, and whether one has looped since the last call.
func (t *transport) transfers() (catchingUp, looping bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	looping, t.looping = t.looping, false
	return t.installing > 0 || time.Since(t.installed) < catchUpTime, looping
}

// streams is the node channel as Raft's stream layer.
type streams struct{ *Group }

func (s streams) Dial(addr raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	return s.cfg.Network.Dial(string(addr))
}

func (s streams) Accept() (net.Conn, error) {
	select {
	case conn := <-s.cfg.Network.Incoming:
		return conn, nil
	case <-s.transportClosed:
		return nil, net.ErrClosed
	}
}

func (s streams) Close() error {
	close(s.transportClosed)
	return nil
}

func (s streams) Addr() net.Addr { return memberAddr(s.cfg.ID) }

type memberAddr string

func (memberAddr) Network() string  { return "wardrik" }
func (a memberAddr) String() string { return string(a) }
