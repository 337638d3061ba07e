package cluster

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/wardrikd/wardrik/cluster/channel"
	"github.com/wardrikd/wardrik/cluster/consensus"
	"github.com/wardrikd/wardrik/cluster/gossip"
	"github.com/wardrikd/wardrik/fsm"
)

var (
	// ErrNoQuorum means that no leader is in touch. A command that meets it may yet be applied.
	ErrNoQuorum = errors.New("no quorum: this node has not heard from a leader")
	// ErrClosed means that the node has closed or failed. A command that meets it may yet be applied.
	ErrClosed = errors.New("the node is closed")
	// ErrNotSent marks a call whose handler certainly did not run.
	ErrNotSent = channel.ErrNotSent
	// ErrFenced is the cause with which an incarnation's context, and calls to it, end.
	ErrFenced = errors.New("the member's incarnation is fenced")
	// ErrUnknownMember means that no member has the name.
	ErrUnknownMember = errors.New("no member has that name")
	// ErrWouldLoseQuorum refuses a removal that would leave too few live voters.
	ErrWouldLoseQuorum = errors.New("removing that member would cost the quorum")

	errNotLeader = errors.New("this node is not the leader")
)

const farewellTimeout = 2 * time.Second

// A Node is this process's membership of a cluster. It is safe for concurrent use.
type Node struct {
	cfg    Config
	log    *slog.Logger
	self   profile
	opened time.Time

	disk
	raft     *consensus.Group
	listener net.Listener
	channel  *channel.Endpoint
	gossip   *gossip.Pool

	handlers, operatorHandlers map[string]Handler // fixed by Start

	sequencer *batcher // on the leader, packs commands into entries
	forwarder *batcher // elsewhere, packs them into calls to the leader
	hurry     chan struct{}
	forwarded atomic.Pointer[consensus.Commit] // the latest that a leader has replied with

	formation     formation
	term          atomic.Pointer[leaderTerm]
	contact       leaderContact
	peers         peerWatch
	purges        purges
	freeDisk      atomic.Uint64
	load          atomic.Pointer[func() int64] // pulses begin before it is set
	roster        atomic.Pointer[Roster]
	rebuilding    sync.Mutex    // one roster is built at a time
	reseating     sync.Mutex    // the leader makes one change of membership at a time
	provenTerm    atomic.Uint64 // the last Raft term in which this node, as leader, is known to have applied an entry
	leaving       atomic.Bool
	counters      counters
	recentCommits recentCommits
	damage        damageState

	ctx       context.Context // ends when the node closes or fails
	cancel    context.CancelCauseFunc
	serving   context.Context // ends earlier, when the node stops wanting an incarnation
	retire    context.CancelFunc
	tasks     sync.WaitGroup
	failed    chan error
	failOnce  sync.Once
	closeOnce sync.Once
	closeErr  error
}

// Start forms or joins the cluster in the background. Call it once.
func (n *Node) Start() {
	n.contact.heardAt.Store(int64(n.uptime()))
	n.channel.Listen(n.listener)
	for range entriesInFlight {
		n.tasks.Go(func() { n.sequencer.work(n.ctx) })
	}
	for range forwardsInFlight {
		n.tasks.Go(func() { n.forwarder.work(n.ctx) })
	}
	for _, task := range []func(){
		n.followRoster, n.monitor, n.catchUp, n.hurryCommits, n.contactSeeds, n.form, n.keepIncarnation, n.keepSeats,
		n.scrub, n.requestHashes, n.compareHashes, n.finishRebuild,
		n.watchDisk, n.reclaimSpace, n.yieldWhenLow,
	} {
		n.tasks.Go(task)
	}
}

// Failed delivers the condition, if any, that stopped the node, as one sentence on what to do. Close it then.
func (n *Node) Failed() <-chan error { return n.failed }

func (n *Node) fail(err error) {
	n.failOnce.Do(func() {
		if n.ctx.Err() == nil {
			if errors.Is(err, fsm.ErrDamaged) {
				err = n.failDamaged(err)
			}
			n.failed <- err
			n.cancel(errors.Join(ErrClosed, err))
		}
	})
}

// Close stops the node, which stays a member. If there is a quorum it first fences its own incarnation and passes on
// leadership, so that nobody waits for a timeout. It ends every handler's context and waits for them to return.
func (n *Node) Close() error {
	n.closeOnce.Do(func() {
		n.retire()
		n.fenceSelf()
		n.cancel(ErrClosed)
		n.closeErr = n.release()
	})
	return n.closeErr
}

func (n *Node) fenceSelf() {
	if n.ctx.Err() != nil || !n.InTouch() || n.failuresTolerated("") < 0 {
		return
	}
	ctx, cancel := context.WithTimeout(n.ctx, farewellTimeout)
	defer cancel()
	n.tasks.Go(func() { // the others may be stopping too
		for n.failuresTolerated("") >= 0 && sleep(ctx, tick, nil) {
		}
		cancel()
	})
	if own := n.Roster().own; own != nil {
		if _, err := n.Commit(ctx, fenceCommand(own.member())); err != nil {
			n.log.Debug("fence own incarnation", "error", err)
			return
		}
	}
	if n.IsLeader() && n.failuresTolerated("") > 0 {
		if err := n.handOver(); err != nil {
			n.log.Debug("hand over leadership", "error", err)
		}
	}
}

// Store is the local replica.
func (n *Node) Store() *fsm.Store { return n.store }

// Dir is the data directory.
func (n *Node) Dir() string { return n.cfg.Dir }

// ID is this node's member ID.
func (n *Node) ID() string { return n.self.ID }

// RPCAddr is where other nodes reach this one's node channel.
func (n *Node) RPCAddr() string { return n.self.RPC }

// GossipAddr is the address by which another node can join this one.
func (n *Node) GossipAddr() string { return n.self.Gossip }

// IsLeader reports whether this node believes that it leads. Only a commit proves it.
func (n *Node) IsLeader() bool { return n.raft.State() == raft.Leader }

func (n *Node) uptime() time.Duration { return time.Since(n.opened) }

func (n *Node) connected(id string) bool { return id == n.self.ID || n.channel.Contact(id).Connected }

// sleep waits for d, or for wake if that is not nil. It reports false if ctx has ended.
func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// within returns a child of ctx that also ends, with the same cause, when other does.
func within(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
