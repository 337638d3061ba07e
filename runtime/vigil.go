package runtime

import (
	"context"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/wall"
)

// A vigil is one goroutine that watches a token for all of its streams and sockets.
type vigil struct {
	// ctx ends, with a *protocol.Error as its cause, when the token does or the runtime closes.
	ctx   context.Context
	end   context.CancelCauseFunc
	ended chan struct{}
	users int
}

type vigils struct {
	mu      sync.Mutex
	byToken map[fsm.Check]*vigil
}

// bound returns a context for a stream or a socket. It also ends, with a
// *protocol.Error as its cause, when the caller's token does or the runtime closes.
func (s *Scope) bound(parent context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(parent)
	v := s.joinVigil()
	stop := context.AfterFunc(v.ctx, func() { cancel(context.Cause(v.ctx)) })
	return ctx, func() {
		stop()
		cancel(nil)
		s.leaveVigil(v)
	}
}

func (s *Scope) joinVigil() *vigil {
	all := &s.rt.vigils
	all.mu.Lock()
	defer all.mu.Unlock()
	v := all.byToken[s.token]
	if v == nil || v.ctx.Err() != nil {
		v = &vigil{ended: make(chan struct{})}
		v.ctx, v.end = context.WithCancelCause(context.Background())
		if all.byToken == nil {
			all.byToken = map[fsm.Check]*vigil{}
		}
		all.byToken[s.token] = v
		go s.keepVigil(v)
	}
	v.users++
	return v
}

func (s *Scope) leaveVigil(v *vigil) {
	all := &s.rt.vigils
	all.mu.Lock()
	v.users--
	last := v.users == 0
	if last && all.byToken[s.token] == v {
		delete(all.byToken, s.token)
	}
	all.mu.Unlock()
	if last {
		v.end(nil)
		<-v.ended
	}
}

func (s *Scope) keepVigil(v *vigil) {
	defer close(v.ended)
	revocation := s.rt.store.Watch(s.token.Key)
	defer revocation.Close()
	var expiry <-chan time.Time
	for v.ctx.Err() == nil {
		if err := s.standing(); err != nil {
			v.end(s.rt.public(v.ctx, err))
		}
		if !s.expires.IsZero() {
			expiry = time.After(s.expires.Sub(wall.Now()))
		}
		select {
		case <-revocation.C:
		case <-expiry:
		case <-s.rt.ctx.Done():
			v.end(stopping())
		case <-v.ctx.Done():
		}
	}
}
