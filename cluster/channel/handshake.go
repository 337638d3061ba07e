package channel

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

// wireVersion covers the greeting, the frames and the pulse.
const wireVersion = 1

const handshakeTimeout = 3 * time.Second

// Reasons for which a connection is refused.
var (
	ErrWrongKey     = errors.New("the node there has a different WARDRIK_KEY")
	ErrWrongMember  = errors.New("another node answers at that member's address")
	ErrOtherCluster = errors.New("the node there belongs to another cluster")
	ErrWireVersion  = errors.New("the node there runs a release whose protocol this one does not know")
)

// A purpose says what a connection carries.
type purpose string

const (
	forCalls    purpose = "calls"
	forRaft     purpose = "raft"
	forOperator purpose = "operator"
)

// A greeting is the first thing that each side sends once TLS has proved the key.
type greeting struct {
	Version int     `json:"version"`
	Purpose purpose `json:"purpose"`
	Cluster string  `json:"cluster,omitempty"` // empty until the node has found its cluster
	From    string  `json:"from,omitempty"`
	Boot    string  `json:"boot,omitempty"`
	Addr    string  `json:"addr,omitempty"`
	To      string  `json:"to,omitempty"`
}

// agree is checked by both sides, so each knows the reason for a refusal.
func agree(dialer, listener greeting) error {
	undecided := dialer.Cluster == "" || listener.Cluster == ""
	switch {
	case dialer.Version != listener.Version:
		return ErrWireVersion
	case dialer.Purpose == forOperator:
		return nil
	case dialer.To != listener.From:
		return ErrWrongMember
	case dialer.Purpose == forCalls && undecided:
		return nil
	case undecided || dialer.Cluster != listener.Cluster:
		return ErrOtherCluster
	}
	return nil
}

// A link is an authenticated connection that its endpoint keeps track of.
type link struct {
	net.Conn // the TLS layer
	raw      net.Conn
	endpoint *Endpoint
	remote   greeting
}

// Close drops the socket. Closing the TLS layer would first wait to write to a peer that may be gone.
func (l *link) Close() error {
	l.endpoint.mu.Lock()
	delete(l.endpoint.links, l)
	l.endpoint.mu.Unlock()
	return l.raw.Close()
}

func (e *Endpoint) greeting(p purpose, to string) greeting {
	g := greeting{Version: wireVersion, Purpose: p, From: e.cfg.ID, Boot: e.cfg.Boot, Addr: e.cfg.Addr, To: to}
	if e.cfg.Cluster != nil {
		g.Cluster = e.cfg.Cluster()
	}
	return g
}

func (e *Endpoint) dial(ctx context.Context, addr string, p purpose, to string) (*link, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	raw, err := e.cfg.Dial(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	l := &link{Conn: tls.Client(raw, e.tls), raw: raw, endpoint: e}
	err = e.establish(ctx, l, func() error {
		ours := e.greeting(p, to)
		if err := writeGreeting(l, ours); err != nil {
			return err
		}
		if err := readGreeting(l, &l.remote); err != nil {
			return err
		}
		l.remote.Purpose = p
		return agree(ours, l.remote)
	})
	if distrusted(err) {
		err = ErrWrongKey
	}
	return l, err
}

func (e *Endpoint) answer(raw net.Conn) (*link, error) {
	ctx, cancel := context.WithTimeout(e.ctx, handshakeTimeout)
	defer cancel()
	l := &link{Conn: tls.Server(raw, e.tls), raw: raw, endpoint: e}
	return l, e.establish(ctx, l, func() error {
		if err := readGreeting(l, &l.remote); err != nil {
			return err
		}
		ours := e.greeting(l.remote.Purpose, l.remote.From)
		if err := writeGreeting(l, ours); err != nil {
			return err
		}
		return agree(l.remote, ours)
	})
}

// establish runs an exchange of greetings under ctx, then tracks the link or closes it.
func (e *Endpoint) establish(ctx context.Context, l *link, exchange func() error) error {
	stop := context.AfterFunc(ctx, func() { l.raw.Close() })
	err := exchange()
	if !stop() {
		err = fmt.Errorf("no answer from %s", l.raw.RemoteAddr())
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if err == nil && e.ctx.Err() != nil {
		err = net.ErrClosed
	}
	if err != nil {
		l.raw.Close()
		return err
	}
	e.links[l] = struct{}{}
	return nil
}

func writeGreeting(w io.Writer, g greeting) error {
	body, err := json.Marshal(g)
	if err != nil {
		return err
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(body))), body...))
	return err
}

func readGreeting(r io.Reader, g *greeting) error {
	var size uint16
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return err
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return err
	}
	return json.Unmarshal(body, g)
}
