// Package wardrik runs a node of a Wardrik cluster inside a Go program.
//
// Wardrik is a clustered runtime for durable AI agents. [Open] starts a node,
// which may be a whole cluster, or join other programs and wardrikd daemons.
// [Node.As] gives the operations in process, and [Node.Handler] serves them over
// HTTP. A node touches no global state, so a program may run several.
//
// Package [github.com/wardrikd/wardrik/protocol] has the types that operations
// take and return. To call a cluster without being part of it, use package
// [github.com/wardrikd/wardrik/http/client].
package wardrik

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/cluster/keyring"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
	"github.com/wardrikd/wardrik/runtime/model/providers"
	"github.com/wardrikd/wardrik/runtime/operator"
)

const (
	readyPoll = 10 * time.Millisecond
	// requestGrace is how long a node that has handed over lets requests finish. Streams never do.
	requestGrace = time.Second
)

// A Node is a running member of a cluster. It is safe for concurrent use.
type Node struct {
	member  *cluster.Node
	runtime *runtime.Runtime
	handler *handler
	models  *http.Client

	stop func()        // asks run to close the node
	done chan struct{} // closed by run, after it has set the two errors

	failure, closeErr error
}

// Open opens the data directory and the listeners, and starts to form or join a
// cluster. It does not wait for that: see [Node.WaitReady].
func Open(cfg Config) (*Node, error) {
	if err := cfg.complete(); err != nil {
		return nil, err
	}
	keys, err := keyring.Parse(cfg.Key)
	if err != nil {
		return nil, fmt.Errorf("WARDRIK_KEY: %w", err)
	}
	member, err := cluster.Open(cfg.cluster(keys))
	if err != nil {
		return nil, err
	}
	stopping := make(chan struct{})
	n := &Node{member: member, models: newModelClient(), stop: sync.OnceFunc(func() { close(stopping) }), done: make(chan struct{})}
	n.runtime = runtime.New(member, runtime.Config{
		Keys: keys, Logger: cfg.Logger, Getenv: cfg.Getenv, AllowCommands: cfg.AllowCommands, Version: Version(),
		TracerProvider: cfg.TracerProvider,
		Providers:      providers.All(n.models),
	})
	n.handler = newHandler(n.runtime, cfg)
	n.handler.api = probed(n.handler.api, member.Store())
	operator.Handle(member, n.runtime)
	member.Start()
	n.runtime.Start()
	go n.run(stopping)
	return n, nil
}

// newModelClient has connections of its own, so that Close can end them.
func newModelClient() *http.Client {
	return &http.Client{Transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         adapter.Paced((&net.Dialer{Timeout: 30 * time.Second}).DialContext),
		TLSHandshakeTimeout: 30 * time.Second,
		ForceAttemptHTTP2:   true,
		// Gzip gives one event a read, which the pace would take for all that has come.
		DisableCompression: true,
		// A dead connection would take every call with it.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		// A short conversation's request is one write.
		WriteBufferSize:     16 << 10,
		MaxIdleConnsPerHost: 128,
		IdleConnTimeout:     90 * time.Second,
	}}
}

// run closes the node when it is asked to, or when it fails.
func (n *Node) run(stopping <-chan struct{}) {
	select {
	case <-stopping:
	case n.failure = <-n.member.Failed():
	}
	n.handler.close(0)
	n.runtime.Close()
	n.models.CloseIdleConnections()
	n.closeErr = n.member.Close()
	close(n.done)
}

// GossipAddr is the address by which other nodes can join this one.
func (n *Node) GossipAddr() string { return n.member.GossipAddr() }

// Readiness is the node's own view of itself, as /readyz gives it.
func (n *Node) Readiness() protocol.Readiness { return n.runtime.Readiness() }

// WaitReady returns nil once the node is caught up and in touch with a quorum. It
// returns an error that says why not if ctx ends or the node stops first.
func (n *Node) WaitReady(ctx context.Context) error {
	for {
		view := n.Readiness()
		if view.Ready {
			return nil
		}
		select {
		case <-time.After(readyPoll):
		case <-ctx.Done():
			return fmt.Errorf("the node is not ready (%s): %w", view.Reason, ctx.Err())
		case <-n.done:
			return cmp.Or(n.failure, errStopping())
		}
	}
}

// CreateRootToken returns the secret of a new token that may do everything, acts
// as the deployment, and lasts until it is revoked.
func (n *Node) CreateRootToken(ctx context.Context, name string) (string, error) {
	return n.runtime.MintRoot(ctx, name)
}

// Done is closed once the node has stopped and let go of everything: after
// [Node.Shutdown] or [Node.Close], or by itself on a fatal condition.
func (n *Node) Done() <-chan struct{} { return n.done }

// Err is the fatal condition that stopped the node, such as a wrong key or a
// failed disk, as one sentence on what to do. It is nil until Done is closed, and
// for a node that was asked to stop.
func (n *Node) Err() error {
	select {
	case <-n.done:
		return n.failure
	default:
		return nil
	}
}

// Shutdown moves the node's agents to other nodes with their runs and approvals,
// lets tool calls in flight finish, and closes the node. That can take about 100
// seconds, and Handler has to be served meanwhile. If ctx ends first, the node
// closes then, and the error says so.
func (n *Node) Shutdown(ctx context.Context) error {
	select {
	case <-n.done:
		return n.closeErr
	default:
	}
	n.runtime.Handover(ctx)
	if err := ctx.Err(); err != nil {
		return errors.Join(fmt.Errorf("hand over agents: %w", err), n.Close())
	}
	n.handler.close(requestGrace)
	return n.Close()
}

// Close stops the node without a handover, and ends its requests and streams.
// Nothing acknowledged is lost: other nodes resume its runs, as after a crash. The
// node stays a member of its cluster. Close may be called more than once.
func (n *Node) Close() error {
	n.stop()
	<-n.done
	return n.closeErr
}
