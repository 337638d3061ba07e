package runtime

import (
	"cmp"
	"context"

	"github.com/wardrikd/wardrik/protocol"
)

// Authorization returns where to sign in for a call that waits on it.
func (s *Scope) Authorization(ctx context.Context, target protocol.Target, _ string) (protocol.Authorization, error) {
	return protocol.Authorization{}, cmp.Or(s.authorize(ctx, protocol.Approver, target), notBuilt("sign-ins"))
}
