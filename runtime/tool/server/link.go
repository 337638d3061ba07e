package server

import (
	"context"
	"errors"
	"sync"

	"github.com/mark3labs/mcp-go/client/transport"

	"github.com/wardrikd/wardrik/runtime/tool/session"
)

// errSessionLost marks a request that was not sent because its session had
// ended, and that may be tried on a new one.
var errSessionLost = errors.New("its session ended")

// link is one session with a server, from before its handshake until it is closed.
type link struct {
	opened  chan struct{} // closed once session or err is set
	session *session.Session
	stream  *session.Stream // nil over HTTP
	err     error

	retired chan struct{} // closed once it takes no new requests
	users   sync.WaitGroup
}

// inSession runs request in the server's session, which it starts if there is none.
func (s *server) inSession(ctx context.Context, request func(*session.Session) error) error {
	l := s.acquire()
	if l == nil {
		return session.NotSent(errClosed)
	}
	defer l.users.Done()
	select {
	case <-l.opened:
	case <-ctx.Done():
		return session.NotSent(context.Cause(ctx))
	}
	if l.err != nil {
		return session.NotSent(l.err)
	}
	err := request(l.session)
	if errors.Is(err, errForgotten) || err != nil && l.stream != nil && l.stream.Err() != nil {
		s.retire(l)
		if errors.Is(err, session.ErrNotSent) {
			return session.NotSent(errSessionLost)
		}
	}
	// A server that refuses so much as a listing may have been replaced by one of another revision.
	_, refused := errors.AsType[*session.PeerError](err)
	if l.stream == nil && (refused || errors.Is(err, session.ErrRejected)) {
		s.retire(l)
	}
	return err
}

// acquire returns the current link, with the caller among its users, or nil if the pool is closed.
func (s *server) acquire() *link {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	if s.link == nil {
		l := &link{opened: make(chan struct{}), retired: make(chan struct{})}
		if !s.pool.spawn(func() { s.keep(l) }) {
			return nil
		}
		s.link = l
	}
	s.link.users.Add(1)
	return s.link
}

func (s *server) retire(l *link) {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	if s.link == l {
		s.link = nil
		s.changes++ // the next session may be with another release of the server
		close(l.retired)
	}
}

// keep opens a link, and closes it when its time has come.
func (s *server) keep(l *link) {
	l.err = s.open(l)
	if l.err != nil {
		s.retire(l)
		close(l.opened)
		return
	}
	close(l.opened)
	defer l.session.Close()
	var broken <-chan struct{}
	if l.stream != nil {
		broken = l.stream.Done()
	}
	select {
	case <-s.life.Done():
	case <-broken:
	case <-l.retired:
		// Closing at once would put in doubt the requests that are about to be turned away.
		stop := context.AfterFunc(s.life, l.session.Close)
		defer stop()
		l.users.Wait()
	}
	s.retire(l)
}

func (s *server) open(l *link) (err error) {
	var t transport.BidirectionalInterface
	switch {
	case len(s.config.Command) == 0:
		if t, err = dialHTTP(s.config, s.pool.opts.Client); err != nil {
			return err
		}
	case !s.pool.opts.AllowCommands:
		return errors.New("it is a command, and this node was not started with --allow-commands")
	default:
		process, err := startChild(s.config, s.log)
		if err != nil {
			return err
		}
		l.stream = session.NewStream(process, s.log)
		t = l.stream
	}
	ctx, cancel := context.WithTimeoutCause(s.life, s.pool.limits.list, errTimedOut)
	defer cancel()
	l.session, err = session.Open(ctx, t, s.sessionOptions())
	return err
}

func (s *server) sessionOptions() session.Options {
	return session.Options{
		Source: s.name, Logger: s.log, CallTimeout: s.pool.limits.call, Tasks: true,
		ListChanged: s.listChanged, Redact: s.redactor.Replace,
	}
}
