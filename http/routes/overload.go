package routes

import (
	"context"
	"io"
	"sync"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime"
	"github.com/wardrikd/wardrik/runtime/admit"
	"github.com/wardrikd/wardrik/runtime/api"
)

// Urgency is how an operation fares on a node that has too much to do.
type Urgency int

const (
	// Normal waits its turn at the node's gate for operations, and is refused if that takes too long.
	Normal Urgency = iota
	// Message waits only at the gate of the conversation's owner. Only the owner knows when a reply is no more
	// than waiting, or whose a webhook is.
	Message
	// Vital ends work, brings outcomes or runs the cluster, and is never refused for load.
	Vital
)

const (
	// SmallBody is what any request or answer may have without asking for room.
	SmallBody = 16 << 10
	// mostReadBytes is the most that rows count for, since a long reading may keep none of them. An org's share of
	// memory is always larger, so a reading that is alone is never refused.
	mostReadBytes = 8 << 20
	// anonymous is the org of callers with no token. They share one org's room, because they could
	// name any. No real org has a slash.
	anonymous = "/"
)

// share is what a call holds of its org's share of the node.
type share struct {
	node  *runtime.Runtime
	org   string
	open  bool
	bytes int64
	// holdsRows means that what the call reads is likely to stay in memory, as its answer.
	holdsRows bool

	// mu is for operations that read in several goroutines.
	mu        sync.Mutex
	inGate    bool
	leaveLane func() // set while it is among the long reads, in place of the gate
	readMuch  bool
}

// takeShare counts the call among the open requests. Whatever it returns, release must follow.
func (c *Call) takeShare() error {
	c.share.node, c.share.org = c.host.Runtime, anonymous
	if c.Scope != nil {
		c.share.org = api.OrgOf(c.Scope, c.Target.Agent)
	}
	if c.Op.Urgency == Vital {
		// A large body or a long read must still be bounded, but not by the share that the org's flood has used up.
		c.share.org += "/vital"
		c.Ctx = admit.WithReadTerms(c.Ctx, admit.ReadTerms{Org: c.share.org})
		return nil
	}
	err := c.share.node.Admission().Requests.Take(c.share.org, 1)
	c.share.open = err == nil
	if err != nil {
		c.discardBody()
		// Its connection would otherwise stay, in the room that is kept for others.
		c.HTTP.Response().Header().Set("Connection", "close")
	}
	return err
}

// awaitTurn comes after the body has arrived, and leaveGate before the answer is sent, so a slow client holds no place.
func (c *Call) awaitTurn() error {
	if c.Op.Urgency != Normal {
		return nil
	}
	err := c.share.node.Admission().Operations.Enter(c.Ctx, c.share.org)
	c.share.inGate = err == nil
	ctx := c.Ctx
	c.Ctx = admit.WithReadTerms(ctx, admit.ReadTerms{Note: func(n int) error { return c.share.noteRow(ctx, n) }})
	return err
}

func (s *share) leaveGate() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leavePlace()
}

func (s *share) leavePlace() {
	if s.inGate {
		s.inGate = false
		s.node.Admission().Operations.Leave(s.org)
	}
	if s.leaveLane != nil {
		s.leaveLane()
		s.leaveLane = nil
	}
}

func (s *share) takeBytes(n int) error {
	err := s.node.Admission().Bodies.Take(s.org, int64(n))
	if err == nil {
		s.bytes += int64(n)
	}
	return err
}

// noteRow moves a long read out of the gate, which is for brief work. It also counts a large row as it is read, so that
// answers are refused before they fill the memory.
func (s *share) noteRow(ctx context.Context, bytes int) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readMuch = true
	if s.inGate {
		s.leavePlace()
		if s.leaveLane, err = s.node.Admission().EnterLongRead(ctx, s.org); err != nil {
			return err
		}
	}
	if !s.holdsRows || bytes <= SmallBody || s.bytes >= mostReadBytes {
		return nil
	}
	return s.takeBytes(bytes)
}

// onCore does work on the org's share of the cores if it is large, and else at once.
func (s *share) onCore(ctx context.Context, large bool, work func() error) error {
	if large {
		pacer := s.node.Admission().Pace(s.org)
		defer pacer.Pause()
		if err := pacer.Proceed(ctx); err != nil {
			return err
		}
	}
	return work()
}

func (s *share) releaseBytes() {
	if s.bytes > 0 {
		s.node.Admission().Bodies.Release(s.org, s.bytes)
		s.bytes = 0
	}
}

func (s *share) release() {
	s.leaveGate()
	s.releaseBytes()
	if s.open {
		s.node.Admission().Requests.Release(s.org, 1)
	}
}

// meteredBody takes room for a large body as it arrives.
type meteredBody struct {
	io.Reader
	share *share
	read  int
	// promised is the Content-Length, if there is one, and covered how far the room that was taken goes.
	promised, covered int
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	b.read += n
	if b.read <= max(b.covered, SmallBody) {
		return n, err
	}
	// An upload that has come this far takes the rest of its room at once. Otherwise many could each hold a part of
	// the org's share, and none finish.
	until := b.read
	if b.read > protocol.MaxBodyBytes {
		until = max(until, b.promised)
	}
	if refusal := b.share.takeBytes(until - max(b.covered, b.read-n)); refusal != nil {
		return n, refusal
	}
	b.covered = until
	return n, err
}

// discardBody throws away the rest of the body, within bounds, because most
// clients read no answer until they have sent it all, and would see only a reset.
func (c *Call) discardBody() {
	r := c.HTTP.Request()
	if waits := !c.reading && r.Header.Get("Expect") != ""; !waits {
		_, _ = io.CopyN(io.Discard, r.Body, 8*protocol.MaxBodyBytes)
	}
}
