// Package server reaches the MCP servers that Settings names, over streamable
// HTTP or as child processes, and shares their sessions among a node's agents.
//
// It is internal to Wardrik and may change in any release.
package server

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/session"
)

var errClosed = errors.New("the node is stopping")

// Options configure a Pool.
type Options struct {
	AllowCommands bool
	Logger        *slog.Logger
	// Client lends its Transport. Timeouts and redirects are the pool's to decide.
	Client *http.Client
}

type limits struct {
	call    time.Duration
	list    time.Duration // for a handshake, or a listing with its handshake
	fresh   time.Duration // before a list is fetched again
	failure time.Duration // for which a failed listing is remembered
	idle    time.Duration // before an unused server's session is closed
	servers int           // past which the one longest unused is closed early
}

// Pool holds a node's sessions with MCP servers. Its methods take a server's
// name in Settings, and its configuration with the secrets filled in.
type Pool struct {
	opts   Options
	limits limits
	life   context.Context
	end    context.CancelCauseFunc
	tasks  sync.WaitGroup

	mu      sync.Mutex // guards the servers' state as well, and is never held across I/O
	servers map[[sha256.Size]byte]*server
}

// NewPool returns a pool with no sessions yet.
func NewPool(opts Options) *Pool {
	return newPool(opts, limits{
		call: session.CallTimeout, list: 20 * time.Second, fresh: time.Minute,
		failure: 5 * time.Second, idle: 10 * time.Minute, servers: 1024,
	})
}

func newPool(opts Options, limits limits) *Pool {
	if opts.Logger == nil {
		opts.Logger = slog.New(slog.DiscardHandler)
	}
	if opts.Client == nil {
		opts.Client = defaultClient()
	}
	p := &Pool{opts: opts, limits: limits, servers: map[[sha256.Size]byte]*server{}}
	p.life, p.end = context.WithCancelCause(context.Background())
	p.tasks.Go(p.closeIdle)
	return p
}

// Close ends every session and child, and waits for them.
func (p *Pool) Close() {
	p.mu.Lock()
	p.end(errClosed)
	p.mu.Unlock()
	p.tasks.Wait()
	p.opts.Client.CloseIdleConnections()
}

// Known returns a server's tools as last listed, without waiting, and has them
// listed again if that is due. Until ok is true, the caller should wait on Tools.
// A server that could not be listed has no tools. The caller must not change specs.
func (p *Pool) Known(name string, config protocol.Server) (specs []tool.Spec, ok bool) {
	s := p.use(name, config)
	defer p.release(s)
	return s.known()
}

// Refuses reports whether the last listing of a server's tools met a 401.
func (p *Pool) Refuses(name string, config protocol.Server) bool {
	s := p.use(name, config)
	defer p.release(s)
	p.mu.Lock()
	defer p.mu.Unlock()
	return s.listed != nil && errors.Is(s.listed.err, ErrUnauthorized)
}

// Tools returns a server's tools, and waits if they are due to be listed again.
func (p *Pool) Tools(ctx context.Context, name string, config protocol.Server) ([]tool.Spec, error) {
	s := p.use(name, config)
	defer p.release(s)
	specs, err := s.tools(ctx)
	if err != nil {
		return nil, s.explain(err)
	}
	return specs, nil
}

// Call sends a call once. progress may be nil, and must not block.
func (p *Pool) Call(
	ctx context.Context, name string, config protocol.Server, call tool.Call, progress func(tool.Progress),
) tool.Outcome {
	s := p.use(name, config)
	defer p.release(s)
	outcome, err := s.call(ctx, call, progress)
	if errors.Is(err, errSessionLost) {
		outcome, err = s.call(ctx, call, progress)
	}
	_, quotesServer := errors.AsType[*session.PeerError](err)
	if err != nil {
		outcome = session.Failed(s.explain(err))
		outcome.Unauthorized = errors.Is(err, ErrUnauthorized)
	}
	arrived := outcome.Fate == tool.Answered || outcome.Fate == tool.Awaiting
	outcome.Outside = !config.Trusted && (arrived || quotesServer)
	return outcome
}

// use returns the server with that configuration, which is kept until it is released.
func (p *Pool) use(name string, config protocol.Server) *server {
	same := config
	same.Resources, same.OAuth = nil, ""           // who may use a session, and who gave its token, do not change it
	identity, _ := json.Marshal([]any{name, same}) // strings always encode
	key := sha256.Sum256(identity)

	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.servers[key]
	if s == nil {
		if len(p.servers) >= p.limits.servers {
			p.closeOldest()
		}
		s = newServer(p, name, config)
		p.servers[key] = s
	}
	s.users++
	return s
}

func (p *Pool) release(s *server) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.users--
	s.lastUsed = time.Now()
}

// spawn runs task unless the pool is closed. The caller holds mu.
func (p *Pool) spawn(task func()) bool {
	if p.life.Err() != nil {
		return false
	}
	p.tasks.Go(task)
	return true
}

func (p *Pool) closeIdle() {
	ticker := time.NewTicker(p.limits.idle / 4)
	defer ticker.Stop()
	for {
		select {
		case <-p.life.Done():
			return
		case <-ticker.C:
		}
		p.mu.Lock()
		for key, s := range p.servers {
			if s.users == 0 && time.Since(s.lastUsed) > p.limits.idle {
				s.end()
				delete(p.servers, key)
			}
		}
		p.mu.Unlock()
	}
}

// closeOldest makes room for another server. The caller holds mu.
func (p *Pool) closeOldest() {
	var oldest *server
	var oldestKey [sha256.Size]byte
	for key, s := range p.servers {
		if s.users == 0 && (oldest == nil || s.lastUsed.Before(oldest.lastUsed)) {
			oldest, oldestKey = s, key
		}
	}
	if oldest != nil {
		oldest.end()
		delete(p.servers, oldestKey)
	}
}
