package api

import (
	"context"
	"errors"
	"slices"

	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// No check of a role passes a chatter. An operation is open to one only if it calls authorizeChat or readChat, and
// it then gives what it has through chatterView.

// asChatter reports whether the caller lacks a role, and has chatter to stand in for it.
func (s *Scope) asChatter(role protocol.Role) bool {
	return !s.grant.Has(role) && s.grant.Has(protocol.Chatter)
}

// authorizeChat is authorize for an operation that is open to chatters. Which conversations one reaches depends on
// their heads, so that is checked where the head is read.
func (s *Scope) authorizeChat(ctx context.Context, role protocol.Role, target protocol.Target) error {
	if !s.asChatter(role) {
		return s.authorize(ctx, role, target)
	}
	if err := s.authorize(ctx, protocol.Chatter, target); err != nil {
		return err
	}
	if !access.IsPerson(s.grant.Principal) {
		return s.refuse(ctx, protocol.Errorf(protocol.Forbidden, "a chatter's principal must be a person"))
	}
	return s.plainError(role, s.requireLevel(ctx, capability.Level2, "the role chatter"))
}

// checkReach refuses to show a chatter another's conversation.
func (s *Scope) checkReach(c rows.Conversation, head rows.Head) error {
	if s.asChatter(protocol.Reader) && !conversation.ChatterReaches(s.grant.Principal, c.Target(), head) {
		return conversation.NotTheirs()
	}
	return nil
}

// readChat is readAgent for an operation that is open to chatters.
func readChat[T any](
	ctx context.Context, s *Scope, target protocol.Target, read func(view, rows.Conversation) (T, error),
) (none T, err error) {
	if !s.asChatter(protocol.Reader) {
		return readAgent(ctx, s, target, read)
	}
	if err := s.authorizeChat(ctx, protocol.Reader, target); err != nil {
		return none, err
	}
	result, err := queryAgent(ctx, s, target, func(v view, c rows.Conversation) (T, error) {
		if err := s.checkReach(c, v.HeadOrDamaged(c)); err != nil {
			return none, err
		}
		return read(v, c)
	})
	return result, s.plainError(protocol.Reader, err)
}

// routeChat is route for an operation that is open to chatters. The conversation's owner checks who began it.
func (s *Scope) routeChat(
	ctx context.Context, target protocol.Target, request conversation.Request,
) (conversation.Response, error) {
	request.Chatter = s.asChatter(protocol.Messenger)
	response, err := s.route(ctx, target, request)
	return response, s.plainError(protocol.Messenger, err)
}

// plainError keeps from a chatter the words of any failure but those that its own request can cause.
func (s *Scope) plainError(role protocol.Role, err error) error {
	failure, ok := errors.AsType[*protocol.Error](err)
	ownDoing := []protocol.ErrorType{
		protocol.InvalidRequest, protocol.Unauthorized, protocol.Forbidden, protocol.NotFound, protocol.Conflict,
		protocol.RateLimited,
	}
	if !ok || !s.asChatter(role) || slices.Contains(ownDoing, failure.Type) {
		return err
	}
	return protocol.Errorf(failure.Type, "the agent cannot be reached just now")
}

// chatterView is what the caller is shown where it has chatter in place of another role.
func (s *Scope) chatterView() chatterView {
	return chatterView{decides: s.grant.Has(protocol.Approver)}
}

// narrow holds a filter to what the caller may see.
func (s *Scope) narrow(filter eventFilter) eventFilter {
	if s.asChatter(protocol.Reader) {
		filter.chatter = new(s.chatterView())
	}
	return filter
}
