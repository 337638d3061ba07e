package routing

import (
	"context"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/plan"
)

// ReserveAside is [conversation.Host.ReserveAside] under the node's present incarnation. It costs nothing for a plan
// with no shared budget.
func (r *Router) ReserveAside(
	ctx context.Context, p *plan.Plan, name string, promptTokens int64, answer *model.Options,
) (release func(), room bool) {
	host, unshared := r.current.Load(), len(p.Policy.Pools()) == 0
	if unshared || host == nil {
		return func() {}, unshared
	}
	return host.ReserveAside(ctx, p, name, promptTokens, answer)
}
