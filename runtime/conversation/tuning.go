package conversation

import (
	"context"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store"
)

// Tuning is for tests. Production uses the zero value.
type Tuning struct {
	// Probe is called before and after each commit and each effect, and may hold the conversation
	// there. ctx ends when the node loses the conversation, or the effect is called off.
	Probe func(ctx context.Context, at Point)
	// ModelGrace replaces the time for which a live move waits for a model call.
	ModelGrace time.Duration
	// SignInLifetime replaces the time for which a sign-in's link lasts.
	SignInLifetime time.Duration
}

// Point is a place where an owner may crash with a different result than at any other.
type Point struct {
	Target protocol.Target
	Owner  fsm.Position
	// Name is "before" or "after", a space, and then "commit", "model" or a tool's name.
	Name string
}

// probe may be called from any goroutine.
func (c *actor) probe(ctx context.Context, side, what string) {
	if probe := c.host.tuning.Probe; probe != nil {
		probe(ctx, Point{Target: c.id.Target(), Owner: c.host.self.Incarnation, Name: side + " " + what})
	}
}

// probedLog calls the probe around each command of an actor that writes.
type probedLog struct {
	store.Log
	c *actor
}

func (l probedLog) Commit(ctx context.Context, command *fsm.Command) (fsm.Result, error) {
	if command.HasWrites() {
		l.c.probe(ctx, "before", "commit")
	}
	result, err := l.Log.Commit(ctx, command)
	if command.HasWrites() && result.Outcome == fsm.Applied {
		l.c.probe(ctx, "after", "commit")
	}
	return result, err
}
