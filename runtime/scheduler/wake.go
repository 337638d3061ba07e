package scheduler

import (
	"context"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// offerTimeout wakes a conversation whose approval has timed out.
func (s *Scheduler) offerTimeout(ctx context.Context, key, subject string) {
	_ = s.router.Attend(ctx, key, rows.ParseConversation(subject)) // a later pass tries again
}

// offerSignIn has each conversation that waits for a principal look at their grants.
func (s *Scheduler) offerSignIn(ctx context.Context, key, principal string) {
	parse := func(key string) rows.Conversation { return rows.ParseAwaiting(principal, key) }
	attended := s.router.AttendAll(ctx, fsm.Prefix(rows.Awaiting(principal)), parse)
	if attended {
		s.commit(ctx, func(tx *rows.Tx) { tx.Delete(key) })
	}
}
