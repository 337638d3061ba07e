package api

import (
	"context"

	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation"
)

// ForgetConversation cancels a named conversation's work, and removes it with its log.
func (s *Scope) ForgetConversation(ctx context.Context, target protocol.Target) error {
	if err := s.authorize(ctx, protocol.Definer, target); err != nil {
		return err
	}
	if target.Conversation == "" {
		return protocol.Errorf(protocol.InvalidRequest,
			"conversation: the main one lasts as long as its agent; clear it, or forget the agent")
	}
	if err := s.requireLevel(ctx, capability.Level2, "forgetting a conversation"); err != nil {
		return err
	}
	_, err := s.route(ctx, target, conversation.Request{Op: conversation.Forget})
	return err
}
