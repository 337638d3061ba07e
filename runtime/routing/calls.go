package routing

import (
	"context"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/telemetry/traffic"
)

// The calls between nodes. Their names and JSON are fixed: nodes of other releases use them.
var (
	operate   = method[conversation.Request, conversation.Response]{"operate/1", (*conversation.Host).Deliver}
	tail      = method[conversation.TailRequest, conversation.Tail]{"tail/1", (*conversation.Host).Tail}
	census    = report("census/1", (*conversation.Host).Census)
	residents = report("residents/1", (*conversation.Host).Residents)
	recent    = report("traffic/1", (*conversation.Host).Traffic)
)

// report makes a method of a question that has no arguments and cannot fail.
func report[Out any](name string, read func(*conversation.Host) Out) method[struct{}, Out] {
	return method[struct{}, Out]{name, func(host *conversation.Host, _ context.Context, _ struct{}) (Out, error) {
		return read(host), nil
	}}
}

// Tail asks the owner of a conversation for what it has streamed.
func (r *Router) Tail(ctx context.Context, of cluster.Member, ask conversation.TailRequest) (conversation.Tail, error) {
	return tail.call(ctx, r, of, ask)
}

// Census asks a member to count its awake conversations.
func (r *Router) Census(ctx context.Context, of cluster.Member) (conversation.Census, error) {
	return census.call(ctx, r, of, struct{}{})
}

// OwnCensus is this node's count.
func (r *Router) OwnCensus() conversation.Census {
	if host := r.current.Load(); host != nil {
		return host.Census()
	}
	return conversation.Census{}
}

// Residents asks a member which agents are awake on it.
func (r *Router) Residents(ctx context.Context, of cluster.Member) (conversation.Residents, error) {
	return residents.call(ctx, r, of, struct{}{})
}

// Traffic asks a member for its recent work.
func (r *Router) Traffic(ctx context.Context, of cluster.Member) ([]traffic.Slot, error) {
	return recent.call(ctx, r, of, struct{}{})
}
