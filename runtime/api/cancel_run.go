package api

import (
	"cmp"
	"context"

	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation"
)

// CancelRun ends a run if it is the running or parked one, and otherwise does nothing.
func (s *Scope) CancelRun(ctx context.Context, target protocol.Target, run string) error {
	if err := cmp.Or(s.authorizeChat(ctx, protocol.Messenger, target), protocol.ValidateName("run", run)); err != nil {
		return err
	}
	if err := s.requireLevel(ctx, capability.Level2, "a cancel that names its run"); err != nil {
		return err
	}
	_, err := s.routeChat(ctx, target, conversation.Request{Op: conversation.Cancel, Run: run})
	return err
}
