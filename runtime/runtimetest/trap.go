package runtimetest

import (
	"context"
	"strings"
	"sync"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime"
	"github.com/wardrikd/wardrik/runtime/conversation"
)

// Trap leads a conversation through points one by one, and holds all of it at the last.
type Trap struct {
	points []string
	// attentive holds only the effects at the last point, so that operations can still commit.
	attentive bool
	sprung    chan struct{} // closed once the conversation is held
	opened    chan struct{} // closed to let it go, for good
	spring    func()
	Open      func()

	mu    sync.Mutex
	owner fsm.Position
	next  int
	held  bool
	moved chan struct{} // closed and replaced when next changes
}

// Traps is a probe, with a *Trap for each of some protocol.Targets.
type Traps struct{ sync.Map }

// Options puts the probe on every node of a cluster.
func (ts *Traps) Options() Options {
	return Options{Runtime: func(cfg *runtime.Config) {
		cfg.Tuning.Probe = func(ctx context.Context, at conversation.Point) {
			if found, ok := ts.Load(at.Target); ok {
				found.(*Trap).pass(ctx, at)
			}
		}
	}}
}

// Set lays a trap at points such as "before commit". An attentive one lets operations commit while it holds.
func (ts *Traps) Set(target protocol.Target, points []string, attentive bool) *Trap {
	tr := &Trap{
		points: points, attentive: attentive, sprung: make(chan struct{}), opened: make(chan struct{}),
		moved: make(chan struct{}),
	}
	tr.spring, tr.Open = sync.OnceFunc(func() { close(tr.sprung) }), sync.OnceFunc(func() { close(tr.opened) })
	ts.Store(target, tr)
	return tr
}

func (tr *Trap) pass(ctx context.Context, at conversation.Point) {
	if ctx.Err() != nil && tr.attentive {
		return // an effect of an earlier turn, which was called off
	}
	for {
		moved := tr.advance(at)
		if moved == nil {
			return
		}
		select {
		case <-moved:
		case <-tr.opened:
			return
		case <-ctx.Done():
			tr.spring()
			return
		}
	}
}

// advance returns nil if the conversation may go on from at, and else what to wait on.
func (tr *Trap) advance(at conversation.Point) <-chan struct{} {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if tr.owner == 0 {
		tr.owner = at.Owner
	}
	switch {
	case at.Owner != tr.owner: // its successor runs free
		tr.spring()
	case tr.held && tr.attentive && strings.HasSuffix(at.Name, "commit"):
	case at.Name == "before commit" && tr.next > 0 && tr.points[tr.next-1] == at.Name: // a refused step, computed anew
	case at.Name != tr.points[tr.next]:
		return tr.moved
	case tr.next == len(tr.points)-1:
		tr.held = true
		tr.spring()
		return tr.moved
	default:
		tr.next++
		close(tr.moved)
		tr.moved = make(chan struct{})
	}
	return nil
}

// Passed lists the points that lie behind the conversation, and the one where it is held.
func (tr *Trap) Passed() []string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.points[:tr.next+1]
}

// Await waits until the conversation is held.
func (tr *Trap) Await(s *Fixture) {
	s.T.Helper()
	select {
	case <-tr.sprung:
	case <-s.Ctx.Done():
		s.T.Fatalf("%v got no further than %q", s.Target, tr.Passed())
	}
}
