package loopback

import (
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// The blocks lie below every system's ephemeral ports, so no outgoing
// connection takes a node's port while the node is down.
const (
	firstPort = 10000
	blockSize = 32
	blocks    = 300
)

// Ports is a block of loopback ports. Listening on the first keeps the rest
// from every other Ports, in any process, until Close or the process's end.
type Ports struct {
	lease io.Closer

	mu        sync.Mutex
	next, end int
}

// ReservePorts takes a free block.
func ReservePorts() (*Ports, error) {
	for _, block := range rand.Perm(blocks) {
		first := firstPort + block*blockSize
		if lease, err := net.Listen("tcp", address(first)); err == nil {
			return &Ports{lease: lease, next: first + 1, end: first + blockSize}, nil
		}
	}
	return nil, errors.New("no block of loopback ports is free")
}

// Addresses is where one node listens.
type Addresses struct{ HTTP, RPC, Gossip string }

// Take returns three addresses that it has not returned before.
func (p *Ports) Take() (Addresses, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var taken []string
	for ; p.next < p.end && len(taken) < 3; p.next++ {
		if addr := address(p.next); isFree(addr) {
			taken = append(taken, addr)
		}
	}
	if len(taken) < 3 {
		return Addresses{}, errors.New("the block of loopback ports is used up")
	}
	return Addresses{HTTP: taken[0], RPC: taken[1], Gossip: taken[2]}, nil
}

// Close gives the block back.
func (p *Ports) Close() error { return p.lease.Close() }

func address(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// isFree dials and does not listen: a listener could be inherited for a moment
// by a child that another goroutine is starting, and so outlive its Close.
func isFree(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	if err == nil {
		conn.Close()
	}
	return err != nil
}
