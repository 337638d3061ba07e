package workspace

import (
	"context"
	"hash/maphash"

	"github.com/wardrikd/wardrik/protocol"
)

// Turnstile lets one of a node's writers at a time at a workspace. Revisions
// keep writes right without it, but many writers would mostly refuse each other's.
type Turnstile struct {
	seed  maphash.Seed
	gates [512]chan struct{}
}

// NewTurnstile returns one that nobody is in.
func NewTurnstile() *Turnstile {
	t := &Turnstile{seed: maphash.MakeSeed()}
	for i := range t.gates {
		t.gates[i] = make(chan struct{}, 1)
	}
	return t
}

// Enter waits for a turn at an agent's files. Unless it fails, leave must be called.
func (t *Turnstile) Enter(ctx context.Context, agent protocol.AgentID) (leave func(), err error) {
	gate := t.gates[maphash.String(t.seed, string(agent))%uint64(len(t.gates))]
	select {
	case gate <- struct{}{}:
		return func() { <-gate }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
