package channel

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// maxHandlers bounds the calls that one connection may have running.
const maxHandlers = 1 << 16

// A session multiplexes calls over one link.
type session struct {
	link   *link
	peer   *peer
	out    *outbox
	ctx    context.Context
	cancel context.CancelCauseFunc
	quiet  atomic.Int32 // beats since a byte last arrived

	mu       sync.Mutex
	lastCall uint64
	awaited  map[uint64]awaitedCall
	running  map[uint64]context.CancelFunc
}

type awaitedCall struct {
	reply chan frame
	part  func(body []byte) bool
}

func newSession(l *link, p *peer) *session {
	s := &session{link: l, peer: p, awaited: map[uint64]awaitedCall{}, running: map[uint64]context.CancelFunc{}}
	s.ctx, s.cancel = context.WithCancelCause(l.endpoint.ctx)
	s.out = newOutbox(s.ctx.Done())
	return s
}

func (s *session) close(cause error) {
	// The cause is flattened so that a broken connection never reads as the caller's own timeout.
	s.cancel(errors.New("connection lost: " + cause.Error()))
	s.link.Close()
}

// Read counts any bytes as a sign of life, so a pulse that waits behind a large frame is not missed.
func (s *session) Read(b []byte) (int, error) {
	n, err := s.link.Read(b)
	if n > 0 {
		s.quiet.Store(0)
		s.peer.heard.Store(int64(time.Since(s.link.endpoint.opened)))
		s.peer.reads.Add(1)
	}
	return n, err
}

// receive reads frames until the link fails. It never blocks on anything but the link.
func (s *session) receive() error {
	r := bufio.NewReaderSize(s, 32<<10)
	var header [headerSize]byte
	for {
		f, err := readFrame(r, &header)
		if err != nil {
			return err
		}
		switch f.kind {
		case kindPulse:
			s.peer.pulse.Store(&f.body)
		case kindRequest, kindRequestParts:
			s.serve(f)
		case kindPart:
			s.takePart(f)
		case kindCancel:
			s.finish(f.call)
		case kindReply, kindFailure, kindRefusal:
			if reply := s.forget(f.call); reply != nil {
				reply <- f
			}
		default:
			return fmt.Errorf("unknown kind of frame %d", f.kind)
		}
	}
}

func (s *session) call(ctx context.Context, r Request) ([]byte, error) {
	if len(r.Body) > MaxBody || len(r.Method) > MaxMethod {
		return nil, NotSent(fmt.Errorf("a request of %d bytes is over the limit", len(r.Body)))
	}
	if cause := errors.Join(context.Cause(ctx), context.Cause(s.ctx)); cause != nil {
		return nil, NotSent(cause)
	}
	reply := make(chan frame, 1)
	s.mu.Lock()
	s.lastCall++
	id := s.lastCall
	s.awaited[id] = awaitedCall{reply, r.Part}
	s.mu.Unlock()

	request := frame{kind: kindRequest, call: id, incarnation: r.Incarnation, method: r.Method, body: r.Body}
	if r.Part != nil {
		request.kind = kindRequestParts
	}
	if err := s.out.put(ctx, request); err != nil {
		s.forget(id)
		return nil, NotSent(err)
	}
	var cause error
	select {
	case f := <-reply:
		return outcome(f)
	case <-ctx.Done():
		cause = context.Cause(ctx)
	case <-s.ctx.Done():
		cause = context.Cause(s.ctx)
	}
	if s.forget(id) == nil { // the reply won the race
		return outcome(<-reply)
	}
	s.out.putNow(frame{kind: kindCancel, call: id})
	return nil, cause
}

func outcome(f frame) ([]byte, error) {
	switch f.kind {
	case kindRefusal:
		return nil, NotSent(errors.New(string(f.body)))
	case kindFailure:
		return nil, HandlerError(f.body)
	case kindPart:
		return nil, ErrPartRefused
	}
	return f.body, nil
}

// forget stops awaiting a call, and returns where its reply was to go, or nil.
func (s *session) forget(call uint64) chan frame {
	s.mu.Lock()
	defer s.mu.Unlock()
	reply := s.awaited[call].reply
	delete(s.awaited, call)
	return reply
}

func (s *session) serve(f frame) {
	e := s.link.endpoint
	s.mu.Lock()
	defer s.mu.Unlock()
	if e.cfg.Serve == nil || len(s.running) >= maxHandlers {
		s.out.putNow(frame{kind: kindRefusal, call: f.call, body: []byte("too many calls are running")})
		return
	}
	ctx, cancel := context.WithCancel(s.ctx)
	s.running[f.call] = cancel
	e.wg.Go(func() {
		defer s.finish(f.call)
		body, err := e.cfg.Serve(ctx, Request{
			Method: f.method, Incarnation: f.incarnation, Body: f.body, Operator: s.link.remote.Purpose == forOperator,
			Part: s.partSender(f),
		})
		_ = s.out.put(ctx, replyTo(f.call, body, err)) // fails only if nobody is waiting
	})
}

func replyTo(call uint64, body []byte, err error) frame {
	if err == nil && len(body) > MaxBody {
		err = fmt.Errorf("a reply of %d bytes is over the limit", len(body))
	}
	switch {
	case errors.Is(err, ErrNotSent):
		return frame{
			kind: kindRefusal, call: call, body: []byte(strings.TrimPrefix(err.Error(), ErrNotSent.Error()+": ")),
		}
	case err != nil:
		return frame{kind: kindFailure, call: call, body: []byte(err.Error())}
	}
	return frame{kind: kindReply, call: call, body: body}
}

// finish ends a handler's context.
func (s *session) finish(call uint64) {
	s.mu.Lock()
	cancel := s.running[call]
	delete(s.running, call)
	s.mu.Unlock()
	if cancel != nil {
		cancel()
	}
}
