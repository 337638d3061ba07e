package scheduler

import (
	"context"

	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// expireConversation removes a conversation whose time is up. Its row goes on a later pass, once it stands for nothing.
func (s *Scheduler) expireConversation(ctx context.Context, key, subject string) {
	c := rows.ParseConversation(subject)
	var admitted *uint64
	s.commit(ctx, func(tx *rows.Tx) {
		admitted = nil
		head := tx.HeadOrDamaged(c)
		if tx.Exists(c.Agent) && c.ExpiresAt(head.Began.Expires) == key {
			admitted = &head.Admitted
		} else {
			tx.Delete(key)
		}
	})
	if admitted != nil {
		// The row stays, so a failure is tried again.
		_, _ = s.router.Route(ctx, c.Target(), conversation.Request{Op: conversation.Forget, Admitted: admitted})
	}
}
