// Package channel is the encrypted connection between nodes. Both ends prove the cluster's key by mutual TLS, and
// the dialer names the member that it wants. Calls to a peer share one connection, which also carries a pulse;
// Raft has connections of its own.
//
// It is internal to Wardrik and may change in any release.
package channel

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/cluster/beat"
	"github.com/wardrikd/wardrik/cluster/keyring"
)

const (
	pulseInterval = beat.Interval
	// A connection is dropped after this many beats with nothing read. Counting beats rather than time
	// leaves out this process's own pauses.
	maxQuietBeats = 30
	maxHandshakes = 256
)

// ErrNotSent marks a call whose handler certainly did not run. After any other error it may have.
var ErrNotSent = errors.New("not sent")

// NotSent marks cause with ErrNotSent.
func NotSent(cause error) error { return fmt.Errorf("%w: %w", ErrNotSent, cause) }

// A HandlerError is the text of the error that a handler returned.
type HandlerError string

func (e HandlerError) Error() string { return string(e) }

// A Request is one call.
type Request struct {
	Method      string
	Incarnation uint64 // the receiver's, if the call is meant for only one
	Body        []byte
	Operator    bool // set on arrival: the caller proved the key but is no member
	// Part, if the caller sets it, takes pieces of the answer ahead of the reply, and ends the call by refusing one.
	// On arrival it sends them, and refuses while the connection has a backlog. Neither end may wait in it.
	Part func(body []byte) bool
}

// A DialFunc opens a TCP connection.
type DialFunc func(ctx context.Context, network, addr string) (net.Conn, error)

// Config describes the node at one end.
type Config struct {
	Keys    keyring.Keyring
	ID      string
	Boot    string                 // names this process
	Addr    string                 // where others reach it
	Cluster func() string          // its cluster's ID, or "" while it has none
	Locate  func(id string) string // a member's address, or ""
	Pulse   func() []byte          // the state to send with each pulse
	Dial    DialFunc               // nil for the system's

	// Serve runs in a goroutine for each call. An error marked ErrNotSent reaches the caller so marked.
	Serve func(context.Context, Request) ([]byte, error)
}

// An Endpoint holds a node's connections.
type Endpoint struct {
	cfg    Config
	tls    *tls.Config
	ctx    context.Context
	cancel context.CancelFunc
	wg     sync.WaitGroup
	raft   chan net.Conn

	opened  time.Time
	changes chan struct{}

	mu       sync.Mutex
	peers    map[string]*peer
	links    map[*link]struct{}
	sessions map[*session]struct{}
}

// New returns an endpoint that can dial. It accepts nothing until Listen.
func New(cfg Config) (*Endpoint, error) {
	config, err := mutualTLS(cfg.Keys)
	if err != nil {
		return nil, err
	}
	if cfg.Dial == nil {
		cfg.Dial = new(net.Dialer).DialContext
	}
	e := &Endpoint{
		cfg: cfg, tls: config, raft: make(chan net.Conn), changes: make(chan struct{}, 1), opened: time.Now(),
		peers: map[string]*peer{}, links: map[*link]struct{}{}, sessions: map[*session]struct{}{},
	}
	e.ctx, e.cancel = context.WithCancel(context.Background())
	e.wg.Go(e.pulse)
	return e, nil
}

// Listen accepts connections in the background. Close closes the listener.
func (e *Endpoint) Listen(listener net.Listener) {
	e.wg.Go(func() {
		<-e.ctx.Done()
		listener.Close()
	})
	handshakes := make(chan struct{}, maxHandshakes)
	e.wg.Go(func() {
		for e.ctx.Err() == nil {
			raw, err := listener.Accept()
			if err != nil {
				time.Sleep(firstRedial) // out of file descriptors, most likely
				continue
			}
			handshakes <- struct{}{}
			e.wg.Go(func() {
				defer func() { <-handshakes }()
				if l, err := e.answer(raw); err == nil {
					e.route(l)
				}
			})
		}
	})
}

func (e *Endpoint) route(l *link) {
	switch l.remote.Purpose {
	case forRaft:
		select {
		case e.raft <- l:
		case <-e.ctx.Done():
		}
	case forCalls:
		e.mu.Lock()
		e.openLocked(l, e.peerLocked(l.remote.From))
		e.mu.Unlock()
	case forOperator:
		e.openAnonymous(l)
	default:
		l.Close()
	}
}

func (e *Endpoint) openAnonymous(l *link) *session {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.openLocked(l, &peer{})
}

// DialRaft opens a connection to a member's Raft.
func (e *Endpoint) DialRaft(id string) (net.Conn, error) {
	l, err := e.dialPeer(e.ctx, id, forRaft)
	if err != nil {
		return nil, err
	}
	return l, nil
}

// RaftConns delivers the connections that other members open with DialRaft.
func (e *Endpoint) RaftConns() <-chan net.Conn { return e.raft }

// Changes signals that a connection has closed or a dial has ended. It is for one receiver.
func (e *Endpoint) Changes() <-chan struct{} { return e.changes }

func (e *Endpoint) signalChange() {
	select {
	case e.changes <- struct{}{}:
	default:
	}
}

// pulse uses the two connections with each peer in turn: the one that this node dialed, and the one that it accepted.
func (e *Endpoint) pulse() {
	for dialed := true; ; dialed = !dialed {
		select {
		case <-time.After(beat.Next(pulseInterval)):
		case <-e.ctx.Done():
			return
		}
		f := frame{kind: kindPulse}
		if e.cfg.Pulse != nil {
			f.body = e.cfg.Pulse()
		}
		e.mu.Lock()
		sessions := slices.Collect(maps.Keys(e.sessions))
		e.mu.Unlock()
		for _, s := range sessions {
			if s.quiet.Add(1) <= maxQuietBeats {
				if (s.peer.outbound.Load() == s) == dialed {
					s.out.putNow(f)
				}
				continue
			}
			s.close(errors.New("the peer is silent"))
			// Raft's connections to that process are as dead, and TCP would take minutes to say so.
			e.closeLinks(func(l *link) bool {
				return l.remote.Purpose == forRaft && l.remote.Boot == s.link.remote.Boot
			})
		}
	}
}

func (e *Endpoint) closeLinks(match func(*link) bool) {
	e.mu.Lock()
	links := slices.Collect(maps.Keys(e.links))
	e.mu.Unlock()
	for _, l := range links {
		if match(l) {
			l.Close()
		}
	}
}

// Close drops every connection, ends the handlers' contexts and waits for them to return.
func (e *Endpoint) Close() {
	e.cancel()
	e.closeLinks(func(*link) bool { return true })
	e.wg.Wait()
}

// CallAddress makes one call as an operator: a program that proves the key but is no member.
func CallAddress(ctx context.Context, keys keyring.Keyring, addr string, r Request) ([]byte, error) {
	e, err := New(Config{Keys: keys})
	if err != nil {
		return nil, NotSent(err)
	}
	defer e.Close()
	l, err := e.dial(ctx, addr, forOperator, "")
	if err != nil {
		return nil, NotSent(fmt.Errorf("reach %s: %w", addr, err))
	}
	return e.openAnonymous(l).call(ctx, r)
}
