// Package admit decides how much work a node takes on, and whose. Each thing that can run
// out is shared between orgs, so that one's flood leaves room for the others. It is
// asked only where work enters: outcomes, cancels and fences never come here.
//
// It is internal to Wardrik and may change in any release.
package admit

import (
	"sync/atomic"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

// Control is one node's admission control.
type Control struct {
	// Requests counts the API's open requests and streams, and Bodies the bytes of large ones and of their answers.
	Requests, Bodies *Quota
	// Awake counts the conversations that have a goroutine here.
	Awake *Quota
	// Messages paces those that this node commits as an owner, and Operations the rest of what its API is asked.
	Messages, Operations *Gate
	// LogBytes counts the bytes of large requests on their way to the log, and Cores the long computations that run.
	LogBytes, Cores *Lane
	// Unsent counts the bytes of large events that streams' readers have not taken.
	Unsent *Lane
	// Searches counts the searches of files that are open, each of which holds a file and a pattern's machine.
	Searches *Lane
	// LongReads counts the requests that have given up their place in Operations, to take turns at the cores.
	LongReads *Lane
	// Sockets counts workers' sockets.
	Sockets, socketsByToken *Quota
	// Contended reports whether orgs other than this one are at work in the cluster. Set it before the first use.
	Contended func(org string) bool
	// Nodes is how many nodes write to the log. Set it before the first use.
	Nodes func() int

	patience  time.Duration
	memoryCap int64
	// pressure is nil while memory is plentiful.
	pressure atomic.Pointer[memoryPressure]
}

// New returns a Control with nothing taken.
func New(l Limits) *Control {
	c := &Control{
		Requests:   NewQuota("open requests and streams", l.Requests),
		Bodies:     NewQuota("large requests and answers", l.BodyBytes),
		Awake:      NewQuota("awake conversations", l.Awake),
		Messages:   NewGate("messages", l.Messages, l.Patience),
		Operations: NewGate("requests", l.Operations, l.Patience),

		Sockets:        NewQuota("workers", sockets),
		socketsByToken: NewQuota("workers with this token", sockets),
		Nodes:          func() int { return 1 },
		patience:       l.Patience,
		memoryCap:      l.Memory,
	}
	c.openLanes(l)
	return c
}

// Crowded reports whether idle conversations should give up their places early.
func (c *Control) Crowded() bool { return c.pressure.Load() != nil || c.Awake.HalfUsed() }

// Existing clients try again after a 503, and give up on a 429.
func tooMany(what string) *protocol.Error {
	return protocol.Errorf(protocol.Unavailable,
		"the node is overloaded: it has all the %s that it can take from this org; try again shortly", what)
}
