package channel

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	firstRedial = 10 * time.Millisecond
	lastRedial  = 250 * time.Millisecond
)

// A peer is what an endpoint knows of one other node. The endpoint's lock guards all but the atomic fields.
type peer struct {
	reads    atomic.Uint64
	heard    atomic.Int64 // when bytes last arrived, from when the endpoint opened
	pulse    atomic.Pointer[[]byte]
	outbound atomic.Pointer[session]

	sessions int    // open, in either direction
	boot     string // from its latest greeting
	addr     string // likewise
	dialing  chan struct{}
	dialErr  error // of the last dial, unless a session has opened since
	backoff  time.Duration
	nextDial time.Time
}

// Contact is the evidence on whether a peer is alive.
type Contact struct {
	Boot      string        // the process that last greeted this one
	Reads     uint64        // grows whenever bytes arrive from it
	Quiet     time.Duration // since they last did
	Pulse     []byte        // its latest state, or nil
	Connected bool
	Gone      bool  // its connections closed, and its address now refuses or has another node
	Err       error // why it cannot be dialed
}

// Contact reports on a peer without using the network.
func (e *Endpoint) Contact(id string) Contact {
	e.mu.Lock()
	defer e.mu.Unlock()
	p := e.peers[id]
	if p == nil {
		return Contact{}
	}
	c := Contact{Boot: p.boot, Reads: p.reads.Load(), Connected: p.sessions > 0, Err: p.dialErr}
	c.Quiet = time.Since(e.opened) - time.Duration(p.heard.Load())
	if pulse := p.pulse.Load(); pulse != nil {
		c.Pulse = *pulse
	}
	c.Gone = !c.Connected && (errors.Is(c.Err, syscall.ECONNREFUSED) || errors.Is(c.Err, ErrWrongMember))
	return c
}

// Keep dials those of ids that have no connection, and forgets any other peer that has none. Call it often.
func (e *Endpoint) Keep(ids []string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for id, p := range e.peers {
		if p.sessions == 0 && p.dialing == nil && !slices.Contains(ids, id) {
			delete(e.peers, id)
		}
	}
	for _, id := range ids {
		e.redialLocked(id, e.peerLocked(id))
	}
}

// Call sends a request to a peer once, and waits for the reply.
func (e *Endpoint) Call(ctx context.Context, to string, r Request) ([]byte, error) {
	s, err := e.session(ctx, to)
	if err != nil {
		return nil, NotSent(err)
	}
	return s.call(ctx, r)
}

func (e *Endpoint) session(ctx context.Context, id string) (*session, error) {
	e.mu.Lock()
	p := e.peerLocked(id)
	e.redialLocked(id, p)
	dialing := p.dialing
	e.mu.Unlock()
	if dialing != nil {
		select {
		case <-dialing:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	if s := p.outbound.Load(); s != nil {
		return s, nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if p.dialErr != nil {
		return nil, p.dialErr
	}
	return nil, net.ErrClosed
}

func (e *Endpoint) peerLocked(id string) *peer {
	if e.peers[id] == nil {
		e.peers[id] = &peer{}
	}
	return e.peers[id]
}

// redialLocked starts a dial, unless there is a session, a dial under way or a recent failure.
func (e *Endpoint) redialLocked(id string, p *peer) {
	if p.outbound.Load() != nil || p.dialing != nil || time.Now().Before(p.nextDial) || e.ctx.Err() != nil {
		return
	}
	p.dialing = make(chan struct{})
	e.wg.Go(func() {
		l, err := e.dialPeer(e.ctx, id, forCalls)
		e.mu.Lock()
		defer e.mu.Unlock()
		if err == nil {
			p.outbound.Store(e.openLocked(l, p))
			p.nextDial = time.Now().Add(firstRedial) // in case the peer drops each connection at once
		} else {
			p.backoff = min(max(2*p.backoff, firstRedial), lastRedial)
			p.dialErr, p.nextDial = err, time.Now().Add(p.backoff)
		}
		close(p.dialing)
		p.dialing = nil
		e.signalChange()
	})
}

// dialPeer prefers the address that a connected peer gave for itself, which cannot be out of date.
func (e *Endpoint) dialPeer(ctx context.Context, id string, purpose purpose) (*link, error) {
	addr := e.cfg.Locate(id)
	e.mu.Lock()
	if p := e.peers[id]; p != nil && (p.sessions > 0 || addr == "") {
		addr = p.addr
	}
	e.mu.Unlock()
	if addr == "" {
		return nil, fmt.Errorf("no address is known for member %s", id)
	}
	return e.dial(ctx, addr, purpose, id)
}

// openLocked runs a session on l until it breaks.
func (e *Endpoint) openLocked(l *link, p *peer) *session {
	s := newSession(l, p)
	if p.boot != l.remote.Boot {
		p.pulse.Store(nil)
	}
	p.sessions++
	p.boot, p.addr = l.remote.Boot, l.remote.Addr
	p.dialErr, p.backoff, p.nextDial = nil, 0, time.Time{}
	e.sessions[s] = struct{}{}
	e.wg.Go(func() { s.close(s.out.drain(l)) })
	e.wg.Go(func() {
		s.close(s.receive())
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.sessions, s)
		p.sessions--
		p.outbound.CompareAndSwap(s, nil)
		e.signalChange()
	})
	return s
}
