package api

import (
	"context"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/wall"
)

// A tokenWatch is one goroutine that watches a token for all of its streams and sockets.
type tokenWatch struct {
	// ctx ends, with a *protocol.Error as its cause, when the token does or the runtime closes.
	ctx   context.Context
	end   context.CancelCauseFunc
	ended chan struct{}
	users int
}

type tokenWatches struct {
	mu      sync.Mutex
	byToken map[fsm.Check]*tokenWatch
}

// untilTokenEnds returns a context for a stream or a socket. It also ends, with a
// *protocol.Error as its cause, when the caller's token does or the runtime closes.
func (s *Scope) untilTokenEnds(parent context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(parent)
	w := s.joinTokenWatch()
	stop := context.AfterFunc(w.ctx, func() { cancel(context.Cause(w.ctx)) })
	return ctx, func() {
		stop()
		cancel(nil)
		s.leaveTokenWatch(w)
	}
}

func (s *Scope) joinTokenWatch() *tokenWatch {
	all := &s.svc.tokenWatches
	all.mu.Lock()
	defer all.mu.Unlock()
	w := all.byToken[s.token]
	if w == nil || w.ctx.Err() != nil {
		w = &tokenWatch{ended: make(chan struct{})}
		w.ctx, w.end = context.WithCancelCause(context.Background())
		if all.byToken == nil {
			all.byToken = map[fsm.Check]*tokenWatch{}
		}
		all.byToken[s.token] = w
		go s.watchToken(w)
	}
	w.users++
	return w
}

func (s *Scope) leaveTokenWatch(w *tokenWatch) {
	all := &s.svc.tokenWatches
	all.mu.Lock()
	w.users--
	last := w.users == 0
	if last && all.byToken[s.token] == w {
		delete(all.byToken, s.token)
	}
	all.mu.Unlock()
	if last {
		w.end(nil)
		<-w.ended
	}
}

func (s *Scope) watchToken(w *tokenWatch) {
	defer close(w.ended)
	revocation := s.svc.store.Watch(s.token.Key)
	defer revocation.Close()
	var expiry <-chan time.Time
	for w.ctx.Err() == nil {
		if err := s.checkToken(); err != nil {
			w.end(s.svc.public(w.ctx, err))
		}
		if !s.expires.IsZero() {
			expiry = time.After(s.expires.Sub(wall.Now()))
		}
		select {
		case <-revocation.C:
		case <-expiry:
		case <-s.svc.ctx.Done():
			w.end(stopping())
		case <-w.ctx.Done():
		}
	}
}
