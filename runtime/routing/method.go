package routing

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// method is something that one node asks of another's host. Its name ends in the version of its JSON.
type method[In, Out any] struct {
	name  string
	serve func(host *conversation.Host, ctx context.Context, in In) (Out, error)
}

var errNoHost = errors.New("the node is between incarnations")

func (m method[In, Out]) register(r *Router) {
	r.node.Handle(m.name, func(ctx context.Context, payload []byte) ([]byte, error) {
		var in In
		if err := json.Unmarshal(payload, &in); err != nil {
			return nil, err
		}
		host := r.current.Load()
		if host == nil {
			return nil, errNoHost
		}
		out, err := m.serve(host, ctx, in)
		if err != nil {
			return nil, err
		}
		return rows.Encode(out)
	})
}

// call asks a member, and skips the encoding when that is this node.
func (m method[In, Out]) call(ctx context.Context, r *Router, to cluster.Member, in In) (out Out, err error) {
	if host := r.current.Load(); host != nil && host.Incarnation() == to.Incarnation {
		return m.serve(host, ctx, in)
	}
	payload, err := rows.Encode(in)
	if err != nil {
		return out, err
	}
	payload, err = r.node.Call(ctx, to, m.name, payload)
	if err != nil {
		return out, err
	}
	err = json.Unmarshal(payload, &out)
	return out, err
}
