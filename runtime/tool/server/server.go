package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/session"
)

var (
	errTimedOut  = errors.New("it did not answer in time")
	errCalledOff = errors.New("the call was called off")
)

// server is one configuration of one MCP server: its session and its tools.
type server struct {
	pool     *Pool
	name     string
	config   protocol.Server
	redactor redactor
	log      *slog.Logger
	life     context.Context
	end      context.CancelFunc

	// The pool's mutex guards the rest.
	users    int
	lastUsed time.Time
	link     *link // the session that new requests use, if any
	listed   *list // the last list, or failure, if any
	listing  *list // the one on its way, if any
	changes  int   // how often the tools may have changed
}

// list is one listing of a server's tools. It does not change once done is closed.
type list struct {
	done    chan struct{}
	changes int // the server's count as it began
	specs   []tool.Spec
	err     error
	expires time.Time
}

func newServer(p *Pool, name string, config protocol.Server) *server {
	s := &server{pool: p, name: name, config: config, redactor: newRedactor(config)}
	s.log = slog.New(redactingHandler{p.opts.Logger.With("server", name).Handler(), s.redactor})
	s.life, s.end = context.WithCancel(p.life)
	return s
}

func (s *server) explain(err error) error {
	return &redactedError{text: "server " + s.name + ": " + s.redactor.Replace(session.Failed(err).Text), cause: err}
}

func (s *server) known() ([]tool.Spec, bool) {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	last := s.listed
	if s.current() == last {
		return last.specs, true
	}
	// A server that failed quickly may be back, and is worth waiting for. One
	// that hangs would hold up every run.
	if last == nil || last.err != nil && !errors.Is(last.err, errTimedOut) {
		return nil, false
	}
	return last.specs, true
}

func (s *server) tools(ctx context.Context) ([]tool.Spec, error) {
	s.pool.mu.Lock()
	l := s.current()
	s.pool.mu.Unlock()
	select {
	case <-l.done:
		return l.specs, l.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// current returns the last list while it is good, and else the next one, which
// it starts if need be. The caller holds the pool's mutex.
func (s *server) current() *list {
	last := s.listed
	if last != nil && time.Now().Before(last.expires) && (last.err != nil || last.changes == s.changes) {
		return last
	}
	if s.listing != nil {
		return s.listing
	}
	l := &list{done: make(chan struct{}), changes: s.changes}
	if s.pool.spawn(func() { s.fill(l) }) {
		s.listing = l
	} else {
		l.err, l.expires, s.listed = errClosed, time.Now().Add(s.pool.limits.failure), l
		close(l.done)
	}
	return l
}

func (s *server) fill(l *list) {
	ctx, cancel := context.WithTimeoutCause(s.life, s.pool.limits.list, errTimedOut)
	defer cancel()
	l.specs, l.err = s.fetch(ctx)
	if errors.Is(l.err, errSessionLost) {
		l.specs, l.err = s.fetch(ctx)
	}
	for i := range l.specs {
		l.specs[i].Hints.Outside = !s.config.Trusted
	}

	s.pool.mu.Lock()
	wasFailing := s.listed != nil && s.listed.err != nil
	l.expires = time.Now().Add(s.pool.limits.fresh)
	if l.err != nil {
		l.expires = time.Now().Add(s.pool.limits.failure)
	}
	s.listed, s.listing = l, nil
	s.pool.mu.Unlock()
	needsSignIn := (s.config.OAuth != "" || len(s.config.Headers) == 0) && errors.Is(l.err, ErrUnauthorized)
	if l.err != nil && !wasFailing && !needsSignIn && s.life.Err() == nil {
		s.log.Warn("cannot list an MCP server's tools", "error", session.Failed(l.err).Text)
	}
	close(l.done)
}

func (s *server) fetch(ctx context.Context) (specs []tool.Spec, err error) {
	err = s.inSession(ctx, func(open *session.Session) error {
		specs, err = open.Tools(ctx)
		return err
	})
	return specs, err
}

// listChanged only marks the list as stale, so a server that says so without
// end is listed no more often than it is used.
func (s *server) listChanged() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.changes++
}

func (s *server) call(
	ctx context.Context, call tool.Call, progress func(tool.Progress),
) (outcome tool.Outcome, err error) {
	if call.Relies.Repeatable() {
		specs, err := s.tools(ctx)
		if err != nil {
			return outcome, session.NotSent(err)
		}
		i := slices.IndexFunc(specs, func(spec tool.Spec) bool { return spec.Name == call.Name })
		if i < 0 {
			return outcome, session.NotSent(fmt.Errorf("it no longer offers %s", call.Name))
		}
		if !specs[i].Hints.Keeps(call.Relies) {
			return session.Changed(call), nil
		}
	}
	err = s.inSession(ctx, func(open *session.Session) error {
		if err := open.Prepare(ctx); err != nil {
			return session.NotSent(err)
		}
		// Listing and the handshake can each take far longer than a failover.
		if call.InTouch != nil && !call.InTouch(ctx) {
			return session.NotSent(errCalledOff)
		}
		outcome, err = open.Call(ctx, call, progress)
		return err
	})
	return outcome, err
}
