package adapter

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"sync/atomic"
	"syscall"
	"time"
)

// Waking up for a token costs several times as much as handling it. So while many answers trickle in, their
// connections are read on a beat, and one wake-up serves them all.
const (
	// manyFlows is how many answers make that worth it.
	manyFlows = 8
	// flowsAfter is how long after its first token an answer counts. One that comes in a burst never does.
	flowsAfter = 100 * time.Millisecond
	// ownBeat is for one answer.
	ownBeat = 35 * time.Millisecond
	// sharedBeat is for an HTTP/2 connection. It is short, since another call's first token may be among the bytes.
	// It divides ownBeat, and an answer on it is read sharedLag after the connection.
	sharedBeat = 5 * time.Millisecond
	sharedLag  = time.Millisecond
	// quietBytes is how much may arrive between two beats before the kernel says so.
	quietBytes = 16 << 10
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
		paced := &pacedConn{Conn: conn, all: all, ended: make(chan struct{}, 1)}
		if tcp, ok := conn.(*net.TCPConn); ok {
			paced.socket, _ = tcp.SyscallConn() // it fails only for a connection that is not open
		}
		return paced, nil
	}
}

// pace is what the connections of one client share.
type pace struct {
	began time.Time // the first beat
	flows atomic.Int32
}

// untilBeat is how long it is to the first beat after a time, which is counted from began.
func (p *pace) untilBeat(beat, after time.Duration) time.Duration {
	return after.Truncate(beat) + beat - time.Since(p.began)
}

// drainedAt is now if a read has left nothing behind, and zero if it may have.
func (p *pace) drainedAt(read, room int) time.Duration {
	if read == room {
		return 0
	}
	return time.Since(p.began)
}

// pacedConn lies beneath TLS and HTTP, because only there does a short read mean that nothing more has come.
type pacedConn struct {
	net.Conn
	socket syscall.RawConn // nil unless it is TCP
	all    *pace
	flows  atomic.Int32
	shared atomic.Bool
	// ended cuts a wait short when the last answer ends, since net/http may already be reading for the next call.
	ended   chan struct{}
	timer   *time.Timer
	drained time.Duration // see drainedAt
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
		c.wait(c.all.untilBeat(beat, c.drained))
	}
	n, err := c.Conn.Read(p)
	c.drained = c.all.drainedAt(n, len(p))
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
	// Go's poller wakes up for each packet, even while nobody reads.
	c.wakeFor(quietBytes)
	defer c.wakeFor(1)
	select {
	case <-c.timer.C:
	case <-c.ended:
	}
}

// wakeFor sets how many bytes make the socket readable. Where that cannot be done, the beat only saves less.
func (c *pacedConn) wakeFor(bytes int) {
	if c.socket != nil {
		_ = c.socket.Control(func(fd uintptr) {
			_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, bytes)
		})
	}
}

// flow is one answer's part in the pace of its connection.
type flow struct {
	conn       *pacedConn // nil if the client is not paced
	firstToken time.Time
	counted    bool
	drained    time.Duration // see drainedAt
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

// held reports whether the answer is read on its beat.
func (f *flow) held() bool { return f.counted && f.conn.all.flows.Load() >= manyFlows }

// read keeps an answer on a shared connection to its own beat. HTTP/2 gives one read all that has come for it.
func (f *flow) read(body io.Reader, p []byte) (int, error) {
	if !f.held() || !f.conn.shared.Load() {
		return body.Read(p)
	}
	if f.drained != 0 {
		time.Sleep(f.conn.all.untilBeat(ownBeat, f.drained-sharedLag) + sharedLag)
	}
	n, err := body.Read(p)
	f.drained = f.conn.all.drainedAt(n, len(p))
	return n, err
}

func (f *flow) end() {
	if f.counted {
		f.conn.leave()
	}
	*f = flow{}
}
