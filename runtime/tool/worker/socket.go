package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/session"
)

var (
	errHungUp    = errors.New("the worker disconnected")
	errSilent    = errors.New("the worker does not answer pings")
	errBusy      = errors.New("the worker has as many calls as it may")
	errRelisting = errors.New("the worker's tools are changing")
	errWithdrawn = errors.New("the worker no longer offers it")
)

// socket is one worker's connection to this node. It is a session.Pipe.
type socket struct {
	id      uint64
	hub     *Hub
	conn    *websocket.Conn
	grant   access.Grant
	log     *slog.Logger
	session *session.Session // set before list is
	opened  time.Time
	relist  chan struct{}
	request context.Context // Serve's
	life    context.Context // its cause decides the close code
	end     context.CancelCauseFunc

	mu      sync.Mutex
	list    *list // nil until the first listing
	changes int   // how often the worker has said that its tools changed
	listed  int   // that count, as the last listing began
	calls   int
	long    int   // of those calls
	leaving error // if set, the socket takes no new call and ends after its last
}

// Serve acts as the MCP client on a worker's socket until it ends, and closes
// it. The code is 1008 if ctx ended with an unauthorized *protocol.Error as its
// cause. The error is nil if either side simply chose to close.
func (h *Hub) Serve(ctx context.Context, conn *websocket.Conn, grant access.Grant) error {
	s := &socket{hub: h, conn: conn, grant: grant, opened: time.Now(), request: ctx, relist: make(chan struct{}, 1)}
	s.life, s.end = context.WithCancelCause(ctx)
	defer s.end(nil)
	var err error
	if grant.Has(protocol.Worker) {
		err = h.add(s)
	} else {
		err = protocol.Errorf(protocol.Forbidden, "the token lacks the worker role")
		s.end(err)
	}
	if err != nil {
		s.Close()
		return err
	}
	defer h.tasks.Done()
	s.log = h.log.With("worker", grant.Principal, "socket", s.id)
	conn.SetReadLimit(session.MaxMessageBytes)

	err = s.serve()
	if ctx.Err() != nil || errors.Is(err, errHungUp) || errors.Is(err, errStopping) || errors.Is(err, errDraining) {
		return nil
	}
	s.log.Warn("closed a worker's socket", "error", err)
	return err
}

func (s *socket) serve() error {
	ctx, cancel := context.WithTimeout(s.life, s.hub.limits.handshake)
	defer cancel()
	var err error
	s.session, err = session.Open(ctx, session.NewStream(s, s.log), session.Options{
		Source: tool.Workers, Logger: s.log, CallTimeout: s.hub.limits.call, ListChanged: s.listChanged,
	})
	if err != nil {
		s.hub.remove(s)
		return err
	}
	var pinger sync.WaitGroup
	pinger.Go(s.ping)
	s.end(s.followTools())
	s.hub.remove(s)
	s.session.Close()
	pinger.Wait()
	return context.Cause(s.life)
}

// followTools keeps the socket's list current for as long as it lives.
func (s *socket) followTools() error {
	for {
		if err := s.fetchTools(); err != nil {
			return err
		}
		earliest := time.After(s.hub.limits.relist) // each new list costs a commit
		select {
		case <-s.relist:
		case <-s.life.Done():
			return nil
		}
		select {
		case <-earliest:
		case <-s.life.Done():
			return nil
		}
	}
}

func (s *socket) fetchTools() error {
	s.mu.Lock()
	changes := s.changes
	s.mu.Unlock()
	// A worker that does one thing at a time may have a call to finish first.
	ctx, cancel := context.WithTimeout(s.life, s.hub.limits.call+s.hub.limits.handshake)
	defer cancel()
	specs, err := s.session.Tools(ctx)
	if err != nil {
		return err
	}
	digest, err := digestOf(specs)
	if err != nil {
		return err
	}
	list := newList(digest, specs)
	s.mu.Lock()
	s.list, s.listed = list, changes
	s.mu.Unlock()
	signal(s.hub.dirty)
	return nil
}

func (s *socket) listChanged() {
	s.mu.Lock()
	s.changes++
	s.mu.Unlock()
	signal(s.relist)
}

// ping ends the socket of a worker that has gone silent. One with calls in
// flight may only be busy with them, so they are left to finish or time out.
func (s *socket) ping() {
	ticker := time.NewTicker(s.hub.limits.ping)
	defer ticker.Stop()
	for {
		select {
		case <-s.life.Done():
			return
		case <-ticker.C:
		}
		ctx, cancel := context.WithTimeout(s.life, s.hub.limits.ping)
		err := s.conn.Ping(ctx)
		cancel()
		if err != nil && s.life.Err() == nil {
			s.endWhenIdle(errSilent)
			continue
		}
		s.mu.Lock()
		if errors.Is(s.leaving, errSilent) {
			s.leaving = nil
		}
		s.mu.Unlock()
	}
}

func (s *socket) endWhenIdle(why error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !errors.Is(s.leaving, errDraining) {
		s.leaving = why
	}
	if s.calls == 0 {
		s.end(why)
	}
}

// begin takes one of the socket's places for calls, which finish gives back.
func (s *socket) begin() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.list == nil || s.life.Err() != nil:
		return errHungUp
	case s.leaving != nil:
		return s.leaving
	case s.calls >= s.hub.limits.calls:
		return errBusy
	}
	s.calls++
	return nil
}

func (s *socket) finish() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls--; s.calls == 0 && s.leaving != nil {
		s.end(s.leaving)
	}
}

// beginLong takes a further place for a long call, which outlasts the request that brought it.
func (s *socket) beginLong() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls++
	s.long++
}

func (s *socket) finishLong() {
	s.mu.Lock()
	s.long--
	last := s.long == 0
	s.mu.Unlock()
	if last && s.hub.draining() {
		s.endWhenIdle(errDraining)
	}
	s.finish()
}

func (s *socket) outstaysDrain() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.long > 0 && !s.hub.stopping.Load()
}

// tools returns the socket's list, and whether the worker has said nothing of a newer one.
func (s *socket) tools() (_ *list, current bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.list, s.listed == s.changes
}

// Read and Write take no context, because one that ends drops the connection without a close code.
func (s *socket) Read() ([]byte, error) {
	_, frame, err := s.conn.Read(context.Background())
	return frame, s.broke(err)
}

func (s *socket) Write(frame []byte) error {
	return s.broke(s.conn.Write(context.Background(), websocket.MessageText, frame))
}

func (s *socket) broke(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, websocket.ErrMessageTooBig):
		s.end(fmt.Errorf("the worker sent a message over %d bytes long", session.MaxMessageBytes))
	default:
		s.end(errHungUp)
	}
	return context.Cause(s.life)
}

func (s *socket) Close() {
	s.end(errors.New("the worker failed its handshake")) // unless there is a cause already
	code, reason := websocket.StatusProtocolError, context.Cause(s.life)
	switch kind := protocol.TypeOf(reason); {
	case errors.Is(reason, errHungUp) || errors.Is(reason, errSilent):
		_ = s.conn.CloseNow()
		return
	case kind == protocol.Unauthorized || kind == protocol.Forbidden:
		code = websocket.StatusPolicyViolation
	case errors.Is(reason, errFull):
		code = websocket.StatusTryAgainLater
	case errors.Is(reason, errStopping) || errors.Is(reason, errDraining) || s.request.Err() != nil:
		code = websocket.StatusServiceRestart
	}
	const maxReasonBytes = 123
	_ = s.conn.Close(code, tool.Shorten(reason.Error(), maxReasonBytes, "…")) // the worker may be gone
}
