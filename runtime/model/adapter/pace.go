package adapter

import (
	"context"
	"crypto/tls"
	"net"
	"sync/atomic"
	"time"
)

// Waking up for a token costs several times as much as handling it. So while many answers trickle in, their
// connections are read on a beat, and one wake-up serves them all.
const (
	// manyFlows is how many answers make that worth it.
	manyFlows = 8
	// flowsAfter is how long after its first token an answer counts. One that comes in a burst never does.
	flowsAfter = 100 * time.Millisecond
	// ownBeat is for a connection that carries one answer.
	ownBeat = 35 * time.Millisecond
	// sharedBeat is for HTTP/2. It is short, since another call's first token may be among the bytes.
	sharedBeat = 5 * time.Millisecond
)

// DialFunc opens a connection.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// Paced makes the connections of a client for model calls cheaper to read when many answers are streaming.
func Paced(dial DialFunc) DialFunc {
	all := &pace{began: time.Now()}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &pacedConn{Conn: conn, all: all, ended: make(chan struct{}, 1)}, nil
	}
}

// pace is what the connections of one client share.
type pace struct {
	began time.Time // the first beat
	flows atomic.Int32
}

// pacedConn lies beneath TLS and HTTP, because only there does a short read mean that nothing more has come.
type pacedConn struct {
	net.Conn
	all    *pace
	flows  atomic.Int32
	shared atomic.Bool
	// ended cuts a wait short when the last answer ends, since net/http may already be reading for the next call.
	ended chan struct{}
	timer *time.Timer
	// drained is when a read last left nothing behind, or zero if the last one may have.
	drained time.Duration
}

func (c *pacedConn) join() {
	c.all.flows.Add(1)
	c.flows.Add(1)
}

func (c *pacedConn) leave() {
	c.all.flows.Add(-1)
	if c.flows.Add(-1) == 0 {
		select {
		case c.ended <- struct{}{}:
		default:
		}
	}
}

// beat is the time between reads, or zero for none.
func (c *pacedConn) beat() time.Duration {
	switch flows, shared := c.flows.Load(), c.shared.Load(); {
	case shared && flows >= manyFlows:
		return sharedBeat
	case !shared && flows > 0 && c.all.flows.Load() >= manyFlows:
		return ownBeat
	}
	return 0
}

func (c *pacedConn) Read(p []byte) (int, error) {
	if beat := c.beat(); beat != 0 && c.drained != 0 {
		c.wait(c.drained.Truncate(beat) + beat - time.Since(c.all.began))
	}
	n, err := c.Conn.Read(p)
	if c.drained = 0; n < len(p) {
		c.drained = time.Since(c.all.began)
	}
	return n, err
}

func (c *pacedConn) wait(d time.Duration) {
	switch {
	case d <= 0:
		return
	case c.timer == nil:
		c.timer = time.NewTimer(d)
	default:
		c.timer.Reset(d)
	}
	select {
	case <-c.timer.C:
	case <-c.ended:
	}
}

// flow is one answer's part in the pace of its connection.
type flow struct {
	conn       *pacedConn // nil if the client is not paced
	firstToken time.Time
	counted    bool
}

func newFlow(conn net.Conn, shared bool) flow {
	for {
		switch c := conn.(type) {
		case *tls.Conn:
			conn = c.NetConn()
		case *pacedConn:
			c.shared.Store(shared)
			return flow{conn: c}
		default:
			return flow{}
		}
	}
}

// goOn is called before each read that follows the first token.
func (f *flow) goOn() {
	switch {
	case f.conn == nil || f.counted:
	case f.firstToken.IsZero():
		f.firstToken = time.Now()
	case time.Since(f.firstToken) >= flowsAfter:
		f.counted = true
		f.conn.join()
	}
}

// held reports whether what was just read may have waited for the long beat.
func (f *flow) held() bool { return f.counted && f.conn.beat() == ownBeat }

func (f *flow) end() {
	if f.counted {
		f.conn.leave()
	}
	*f = flow{}
}
