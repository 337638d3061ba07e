package wardrik

import (
	"context"
	"io"
	"iter"
	"slices"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/protocol/answer"
	"github.com/wardrikd/wardrik/runtime/api"
	"github.com/wardrikd/wardrik/runtime/auth/access"
)

// A Grant is who a caller is and what it may do, as a token would say.
type Grant struct {
	// Principal is recorded as the sender of messages and the maker of decisions, such as acme/@maria.
	Principal string
	Roles     []protocol.Role
	// Resources are patterns over resource names, such as acme/*.
	Resources []string
}

// A Scope is the operations of the HTTP API, in process, for one caller. Each
// has the same checks and reaches agents on any node. A refusal is a
// [*protocol.Error]. A Scope is cheap to make, and safe for concurrent use.
type Scope struct{ ops *api.Scope }

// As returns the operations of a principal that has these roles on these resources.
func (n *Node) As(principal string, roles []protocol.Role, resources []string) *Scope {
	return &Scope{
		n.runtime.As(
			access.Grant{Principal: principal, Roles: slices.Clone(roles), Resources: slices.Clone(resources)},
		),
	}
}

// The methods below differ from their routes, or have none. The rest are generated, in scope_gen.go.

// Reply sends a message and waits for its answer. The request's Timeout is for each part of the answer, and is
// ten minutes unless set. Ending ctx does not cancel the run.
//
// A run that waits on a person is no error: its Status is RunWaiting, or RunQueued if the parked run is an
// earlier one. A run that fails, is cancelled or goes silent gives its Reply together with an error.
func (s *Scope) Reply(
	ctx context.Context, target protocol.Target, request protocol.ReplyRequest,
) (protocol.Reply, error) {
	return answer.Reply(ctx, s.ops, target, request)
}

// Stream sends a message when it is first ranged over, and yields the text of the answer as it is written. It
// ends when the run ends or waits on a person; Timeout and errors are as for Reply. It also needs reader.
func (s *Scope) Stream(
	ctx context.Context, target protocol.Target, request protocol.ReplyRequest,
) iter.Seq2[string, error] {
	return answer.Stream(ctx, s.ops, target, request)
}

// ReplyEvents sends a message, and streams its run's events until the run ends or parks.
func (s *Scope) ReplyEvents(
	ctx context.Context, target protocol.Target, request protocol.ReplyRequest,
) (iter.Seq2[protocol.Event, error], error) {
	return s.ops.ReplyEvents(ctx, target, request)
}

// Follow streams a conversation's events, live ones too, from after query.After or else from now. It outlasts a
// move or failover, and lasts until ctx ends or the loop breaks.
func (s *Scope) Follow(
	ctx context.Context, target protocol.Target, query protocol.EventQuery,
) (iter.Seq2[protocol.Event, error], error) {
	return s.ops.Follow(ctx, target, query)
}

// FollowAll streams many agents' stored events, in the order of their commits.
func (s *Scope) FollowAll(
	ctx context.Context, selection protocol.Selection, query protocol.EventQuery,
) (iter.Seq2[protocol.Event, error], error) {
	return s.ops.FollowAll(ctx, selection, query)
}

// Settings returns the cluster's configuration, and its version for PutSettings.
func (s *Scope) Settings(ctx context.Context) (settings protocol.Settings, version string, err error) {
	return s.ops.Settings(ctx)
}

// PutSettings replaces the cluster's configuration. Unless ifVersion is empty, a change since that version is a
// Conflict.
func (s *Scope) PutSettings(
	ctx context.Context, settings protocol.Settings, ifVersion string,
) (version string, err error) {
	return s.ops.PutSettings(ctx, settings, ifVersion)
}

// Backup writes the cluster's whole state to w, as of one moment and sealed with the cluster's key. After an error,
// what w has is not a backup.
func (s *Scope) Backup(ctx context.Context, w io.Writer) error {
	return s.ops.Backup(ctx, w)
}

// Restore replaces the state of a cluster that has no agents with the backup in r, or changes nothing. The cluster
// keeps its members. Tokens revoked since the backup was taken work again.
func (s *Scope) Restore(ctx context.Context, r io.Reader) error {
	return s.ops.Restore(ctx, r)
}

// ForgetConversation cancels a named conversation's work, and removes it with its log.
func (s *Scope) ForgetConversation(ctx context.Context, target protocol.Target) error {
	return s.ops.ForgetConversation(ctx, target)
}
