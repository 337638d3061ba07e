package wardrik

import (
	"context"
	"iter"

	"github.com/wardrikd/wardrik/protocol"
)

// Events returns a page of a conversation's stored events.
func (s *Scope) Events(ctx context.Context, target protocol.Target, query protocol.EventQuery) (protocol.Events, error) {
	return s.ops.Events(ctx, target, query)
}

// Follow streams a conversation's events, live ones too, from after query.After or else from now. It outlasts a
// move or failover, and lasts until ctx ends or the loop breaks.
func (s *Scope) Follow(ctx context.Context, target protocol.Target, query protocol.EventQuery) (iter.Seq2[protocol.Event, error], error) {
	return s.ops.Follow(ctx, target, query)
}

// ReplyEvents sends a message, and streams its run's events until the run ends or parks.
func (s *Scope) ReplyEvents(ctx context.Context, target protocol.Target, request protocol.ReplyRequest) (iter.Seq2[protocol.Event, error], error) {
	return s.ops.ReplyEvents(ctx, target, request)
}

// AllEvents returns a page of many agents' stored events, in the order of their commits.
func (s *Scope) AllEvents(ctx context.Context, selection protocol.Selection, query protocol.EventQuery) (protocol.Events, error) {
	return s.ops.AllEvents(ctx, selection, query)
}

// FollowAll streams many agents' stored events, in the order of their commits.
func (s *Scope) FollowAll(ctx context.Context, selection protocol.Selection, query protocol.EventQuery) (iter.Seq2[protocol.Event, error], error) {
	return s.ops.FollowAll(ctx, selection, query)
}

// Head returns the cursor after the newest event.
func (s *Scope) Head(ctx context.Context) (protocol.Cursor, error) {
	return s.ops.Head(ctx)
}

// Audit returns a page of who defined, moved, stopped, forgot, minted, revoked or changed what.
func (s *Scope) Audit(ctx context.Context, query protocol.EventQuery) (protocol.Events, error) {
	return s.ops.Audit(ctx, query)
}
