package cluster

import (
	"context"

	"github.com/wardrikd/wardrik/cluster/channel"
)

// ErrPartRefused ends a call whose caller had no room for a part.
var ErrPartRefused = channel.ErrPartRefused

// A Part passes on a piece of an answer ahead of the reply, and reports whether there was room. It never waits.
type Part func(body []byte) bool

type partKey struct{}

// CallInParts is [Node.Call] for a method that answers bit by bit. It gives take each part in order, and none after
// it has returned. Only nodes of capability level 2 can be called so.
func (n *Node) CallInParts(ctx context.Context, to Member, method string, request []byte, take Part) ([]byte, error) {
	return n.call(ctx, to, channel.Request{Method: method, Body: request, Part: take})
}

// PartSender is how the [Handler] that was given ctx sends parts, until it returns. It is nil in a plain call.
func PartSender(ctx context.Context) Part {
	send, _ := ctx.Value(partKey{}).(Part)
	return send
}

func withPartSender(ctx context.Context, send Part) context.Context {
	if send == nil {
		return ctx
	}
	return context.WithValue(ctx, partKey{}, send)
}
