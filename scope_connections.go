package wardrik

import (
	"context"

	"github.com/wardrikd/wardrik/protocol"
)

// Connections says, for each provider, whether the scope's principal is signed in there.
func (s *Scope) Connections(ctx context.Context) ([]protocol.Connection, error) {
	return s.ops.Connections(ctx)
}

// Connect gives the link at which to sign in to a provider, unless the principal is signed in.
func (s *Scope) Connect(ctx context.Context, provider string) (protocol.Connection, error) {
	return s.ops.Connect(ctx, provider)
}

// Disconnect forgets the principal's grant from a provider.
func (s *Scope) Disconnect(ctx context.Context, provider string) (protocol.Connection, error) {
	return s.ops.Disconnect(ctx, provider)
}
