package clustertest

import (
	"context"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/wardrikd/wardrik/cluster/channel"
)

// A Network stands between nodes and their real sockets, so that a test can break the node channel.
// Gossip, which is only a hint, goes around it. The zero value is whole.
type Network struct {
	mu     sync.Mutex
	names  map[string]string // by RPC address
	cut    map[[2]string]bool
	killed map[string]bool
	conns  []*conn
}

// Dialer is the Tuning.Dial of the node with this name.
func (n *Network) Dialer(from string) channel.DialFunc {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		n.mu.Lock()
		to := n.names[addr]
		dead := n.killed[from] || n.killed[to]
		n.mu.Unlock()
		if dead {
			return nil, &net.OpError{Op: "dial", Net: network, Err: syscall.ECONNREFUSED}
		}
		if n.isCut(from, to) {
			return nil, &net.OpError{Op: "dial", Net: network, Err: syscall.EHOSTUNREACH}
		}
		raw, err := new(net.Dialer).DialContext(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		c := &conn{Conn: raw, network: n, from: from, to: to, closed: make(chan struct{})}
		n.mu.Lock()
		defer n.mu.Unlock()
		n.conns = append(n.conns, c)
		return c, nil
	}
}

// Register tells the network that a node is running at an address.
func (n *Network) Register(name, rpcAddr string) {
	n.change(func() {
		n.names[rpcAddr] = name
		delete(n.killed, name)
	})
}

// Cut holds up all traffic between two nodes, with no error for either, until Heal.
func (n *Network) Cut(a, b string) {
	n.change(func() { n.cut[[2]string{a, b}], n.cut[[2]string{b, a}] = true, true })
}

// Heal ends every cut. What was held up then arrives late, as it does over TCP.
func (n *Network) Heal() { n.change(func() { clear(n.cut) }) }

// Kill closes a node's connections and refuses new ones, as when its process dies, until it is registered again.
func (n *Network) Kill(name string) {
	var conns []*conn
	n.change(func() { n.killed[name], conns = true, slices.Clone(n.conns) })
	for _, c := range conns {
		if c.from == name || c.to == name {
			c.Close()
		}
	}
}

func (n *Network) change(apply func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.names == nil {
		n.names, n.cut, n.killed = map[string]string{}, map[[2]string]bool{}, map[string]bool{}
	}
	apply()
}

func (n *Network) isCut(a, b string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.cut[[2]string{a, b}]
}

type conn struct {
	net.Conn
	network  *Network
	from, to string
	closed   chan struct{}
	once     sync.Once
}

func (c *conn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if !c.pass() {
		return 0, net.ErrClosed
	}
	return n, err
}

func (c *conn) Write(b []byte) (int, error) {
	if !c.pass() {
		return 0, net.ErrClosed
	}
	return c.Conn.Write(b)
}

// pass waits out a cut, and reports false if the connection is closed first.
func (c *conn) pass() bool {
	for c.network.isCut(c.from, c.to) {
		select {
		case <-c.closed:
			return false
		case <-time.After(poll):
		}
	}
	return true
}

func (c *conn) Close() error {
	c.once.Do(func() { close(c.closed) })
	c.network.change(func() {
		c.network.conns = slices.DeleteFunc(c.network.conns, func(o *conn) bool { return o == c })
	})
	return c.Conn.Close()
}
