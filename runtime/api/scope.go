package api

import (
	"context"
	"errors"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/store"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// Scope is the operations, as one caller may use them. Each error that they
// return is a *protocol.Error, or the context's own.
type Scope struct {
	svc   *Service
	grant access.Grant
	// token holds while the caller's token stands. It is zero for a caller who has none.
	token   fsm.Check
	expires time.Time
	// seed is set by Seeding.
	seed *conversation.Seed
	// source is set by Through.
	source string
}

// As returns the operations of a caller whom the program vouches for.
func (svc *Service) As(grant access.Grant) *Scope { return &Scope{svc: svc, grant: grant} }

// Principal is whom the caller acts as.
func (s *Scope) Principal() string { return s.grant.Principal }

// Has reports whether the caller has a role. It is for choosing what to offer: each operation makes its own checks.
func (s *Scope) Has(role protocol.Role) bool { return s.grant.Has(role) }

// Reaches is Has for a resource.
func (s *Scope) Reaches(resource string) bool { return s.grant.Reaches(resource) }

// authorize checks a role on an agent. One beyond the caller's reach does not exist for them.
func (s *Scope) authorize(ctx context.Context, role protocol.Role, target protocol.Target) error {
	if err := target.Validate(); err != nil {
		return err
	}
	if !s.grant.Reaches(target.Agent.Resource()) {
		return s.refuse(ctx, conversation.NoSuchAgent(target.Agent))
	}
	return s.require(ctx, role)
}

// authorizeOn checks a role on a resource that is not an agent.
func (s *Scope) authorizeOn(ctx context.Context, role protocol.Role, resource string) error {
	if !s.grant.Reaches(resource) {
		return s.refuse(ctx, protocol.Errorf(protocol.NotFound, "the caller's resources do not include %q", resource))
	}
	return s.require(ctx, role)
}

func (s *Scope) authorizeOperator(ctx context.Context) error {
	return s.authorizeOn(ctx, protocol.Owner, protocol.Deployment)
}

func (s *Scope) require(ctx context.Context, role protocol.Role) error {
	// The log checks a write's token for revocation alone, and a body can arrive long after its header.
	if s.expired() {
		return conversation.Revoked()
	}
	if !s.grant.Has(role) {
		return s.refuse(ctx, protocol.Errorf(protocol.Forbidden, "this needs the role %s", role))
	}
	return nil
}

// refuse returns refusal, unless the caller's token has been revoked: that comes first.
func (s *Scope) refuse(ctx context.Context, refusal error) error {
	if err := s.sync(ctx); err != nil {
		return err
	}
	return refusal
}

// sync brings the replica up to the log, and checks that the caller's token still stands.
func (s *Scope) sync(ctx context.Context) error {
	if err := s.svc.node.Barrier(ctx); err != nil {
		return s.svc.public(ctx, err)
	}
	return s.svc.public(ctx, s.checkToken())
}

// checkToken checks the caller's token against the replica as it is.
func (s *Scope) checkToken() error {
	if s.token.Key == "" {
		return nil
	}
	revision, err := s.svc.store.Revision(s.token.Key)
	if err == nil && (revision != s.token.Revision || s.expired()) {
		return conversation.Revoked()
	}
	return err
}

func (s *Scope) expired() bool { return !s.expires.IsZero() && !wall.Now().Before(s.expires) }

// public turns any error into one that a caller may see.
func (svc *Service) public(ctx context.Context, err error) error {
	refusal, ok := errors.AsType[*protocol.Error](err)
	switch {
	case err == nil:
		return nil
	case ok:
		return refusal
	case ctx.Err() != nil:
		return ctx.Err()
	case svc.ctx.Err() != nil || errors.Is(err, fsm.ErrClosed) || errors.Is(err, cluster.ErrClosed):
		return stopping()
	case errors.Is(err, fsm.ErrDamaged): // the node stops for that, and the others have a sound copy
		return stopping()
	case errors.Is(err, cluster.ErrNoQuorum):
		return conversation.NoQuorum()
	case errors.Is(err, store.ErrExpired):
		return conversation.TooLate()
	case errors.Is(err, store.ErrContended):
		return protocol.Errorf(protocol.Unavailable, "others keep changing the same thing; try again")
	case errors.Is(err, rows.ErrDamaged):
		svc.log.Error("an operation failed", "error", err)
		return protocol.Errorf(protocol.Internal,
			"a stored row is damaged, and the node's log names it; if it is a conversation's, clear that conversation")
	case errors.Is(err, fsm.ErrTooLarge):
		return protocol.Errorf(protocol.InvalidRequest, "this is too large to store")
	}
	svc.log.Error("an operation failed", "error", err)
	return protocol.Errorf(protocol.Internal, "the operation failed; the node's log has the cause")
}

func stopping() *protocol.Error {
	return protocol.Errorf(protocol.Unavailable, "this node is stopping; try another")
}

// checkDiskSpace refuses work that adds data while the disk is nearly full. Cancels and deletes never ask.
func (svc *Service) checkDiskSpace() error {
	if svc.node.LowOnDisk() {
		return protocol.Errorf(protocol.Unavailable,
			"the cluster is low on disk space and takes no new work; free some, or forget agents")
	}
	return nil
}
