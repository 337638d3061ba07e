package owner

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// method is something that one node asks of another's tenure. Its name ends in
// the version of its JSON.
type method[In, Out any] struct {
	name  string
	serve func(t *tenure, ctx context.Context, in In) (Out, error)
}

var (
	operate = method[Request, Response]{"operate/1", (*tenure).deliver}
	tail    = method[TailRequest, Tail]{"tail/1", (*tenure).tail}
	census  = method[struct{}, Census]{"census/1", (*tenure).census}
)

var errNoTenure = errors.New("the node is between incarnations")

func serveMethod[In, Out any](h *Host, m method[In, Out]) {
	h.node.Handle(m.name, func(ctx context.Context, payload []byte) ([]byte, error) {
		var in In
		if err := json.Unmarshal(payload, &in); err != nil {
			return nil, err
		}
		t := h.current.Load()
		if t == nil {
			return nil, errNoTenure
		}
		out, err := m.serve(t, ctx, in)
		if err != nil {
			return nil, err
		}
		return rows.Encode(out)
	})
}

// call asks a member, and skips the encoding when that is this node.
func (m method[In, Out]) call(ctx context.Context, h *Host, to cluster.Member, in In) (out Out, err error) {
	if t := h.current.Load(); t != nil && t.self.Incarnation == to.Incarnation {
		return m.serve(t, ctx, in)
	}
	payload, err := rows.Encode(in)
	if err != nil {
		return out, err
	}
	if payload, err = h.node.Call(ctx, to, m.name, payload); err != nil {
		return out, err
	}
	err = json.Unmarshal(payload, &out)
	return out, err
}
