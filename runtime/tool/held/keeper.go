// Package held lets a long call outlive its conversation's stay on a node.
//
// A call that needs its connection to stay open is held by the node that has the connection. Its conversation
// commits a handle, and follows the call from whichever node owns it. So neither a move nor the loss of
// the owner puts the call in doubt. Only the loss of the holder does.
//
// It is internal to Wardrik and may change in any release.
package held

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/runtime/tool"
)

const (
	// holdAfter spares a call that is quick this time the two commits that holding costs.
	holdAfter = time.Second
	// lease is how long a call is kept while nobody follows it, as when its agent was forgotten.
	lease = 10 * time.Minute
	// A node that stops waits stopPatience for its calls to end, and collectPatience for their results to be taken.
	stopPatience    = time.Minute
	collectPatience = 2 * time.Second
)

// Keeper holds one node's long calls.
type Keeper struct {
	node  *cluster.Node
	life  context.Context
	end   context.CancelFunc
	tasks sync.WaitGroup

	mu    sync.Mutex // guards the calls' state as well
	calls map[uint64]*heldCall
	last  uint64
}

// heldCall is a call that runs, or whose outcome has not been committed yet.
type heldCall struct {
	id      string
	cancel  context.CancelFunc
	expiry  *time.Timer
	done    chan struct{}
	outcome tool.Outcome // set before done is closed

	// report takes its progress until it is held. From then on followers are given the newest.
	report   func(tool.Progress)
	progress tool.Progress
	reports  int
	reported chan struct{} // closed, and replaced, at each report
}

// Send makes a call. It must call call.Leaving once nothing stands between the call and its tool.
type Send func(ctx context.Context, call tool.Call, progress func(tool.Progress)) tool.Outcome

// New returns the keeper of a node that has not yet been started.
func New(node *cluster.Node) *Keeper {
	k := &Keeper{node: node, calls: map[uint64]*heldCall{}}
	k.life, k.end = context.WithCancel(context.Background())
	node.Handle(methodFollow, k.handleFollow)
	node.Handle(methodRelease, k.handleRelease)
	return k
}

// Long reports whether a call may take more time than a move waits for.
func Long(call tool.Call) bool { return call.Timeout > tool.DefaultTimeout }

// Run sends a call. If it is Long, and has not ended soon after it left, it goes on by itself,
// and the outcome is Awaiting with a handle to Follow.
func (k *Keeper) Run(ctx context.Context, call tool.Call, progress func(tool.Progress), send Send) tool.Outcome {
	if !Long(call) {
		return send(ctx, call, progress)
	}
	own, cancel := context.WithCancel(k.life)
	c := &heldCall{
		id: call.ID, cancel: cancel, report: progress, done: make(chan struct{}), reported: make(chan struct{}),
	}
	left := make(chan struct{})
	call.Leaving = sync.OnceFunc(func() { close(left) })
	k.mu.Lock()
	if k.life.Err() != nil {
		k.mu.Unlock()
		cancel()
		return tool.CalledOff()
	}
	k.tasks.Go(func() {
		defer cancel()
		defer close(c.done)
		c.outcome = send(own, call, func(p tool.Progress) { k.progressed(c, p) })
	})
	k.mu.Unlock()

	var slow <-chan time.Time
	for {
		select {
		case <-c.done:
			return c.outcome
		case <-ctx.Done():
			cancel()
			<-c.done
			return c.outcome
		case <-left:
			left, slow = nil, time.After(holdAfter)
		case <-slow:
			if self, live := k.self(); live {
				return running(fmt.Sprintf(handleFormat, self.Incarnation, k.hold(c)))
			}
		}
	}
}

// running is the outcome of a call that is still held.
func running(handle string) tool.Outcome {
	return tool.Outcome{Fate: tool.Awaiting, Running: true, Handle: handle, CheckAfter: new(time.Duration)}
}

func (k *Keeper) self() (cluster.Member, bool) {
	members := k.node.Roster().Members()
	i := slices.IndexFunc(members, func(m cluster.Member) bool { return m.ID == k.node.ID() && m.Incarnation != 0 })
	if i < 0 {
		return cluster.Member{}, false
	}
	return members[i], true
}

func (k *Keeper) hold(c *heldCall) uint64 {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.last++
	number := k.last
	k.calls[number], c.report = c, nil
	c.expiry = time.AfterFunc(lease, func() { k.drop(number, c.id) })
	return number
}

func (k *Keeper) progressed(c *heldCall, progress tool.Progress) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if c.report != nil {
		c.report(progress)
		return
	}
	close(c.reported)
	c.progress, c.reports, c.reported = progress, c.reports+1, make(chan struct{})
}

// drop forgets a call, and calls it off if it still runs.
func (k *Keeper) drop(number uint64, id string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if c := k.calls[number]; c != nil && c.id == id {
		c.cancel()
		c.expiry.Stop()
		delete(k.calls, number)
	}
}

// Finish gives the calls that this node holds a while to end, since they cannot outlast it.
func (k *Keeper) Finish(ctx context.Context) {
	k.awaitNone(ctx, stopPatience, func(c *heldCall) bool { return !c.ended() })
	k.awaitNone(ctx, collectPatience, func(*heldCall) bool { return true })
}

func (k *Keeper) awaitNone(ctx context.Context, patience time.Duration, counts func(*heldCall) bool) {
	const poll = 20 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for ctx.Err() == nil && k.holdsAny(counts) {
		time.Sleep(poll)
	}
}

func (k *Keeper) holdsAny(counts func(*heldCall) bool) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, c := range k.calls {
		if counts(c) {
			return true
		}
	}
	return false
}

func (c *heldCall) ended() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// Close calls off every call, and waits for them.
func (k *Keeper) Close() {
	k.mu.Lock()
	k.end()
	for _, c := range k.calls {
		c.expiry.Stop()
	}
	k.mu.Unlock()
	k.tasks.Wait()
}
