package scheduler

import (
	"context"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// offerPost has a conversation collect what its sender's node did not get to it, or removes an index row that stands
// for nothing.
func (s *Scheduler) offerPost(ctx context.Context, key, subject string) {
	c, name := rows.ParseSubject(subject)
	var posted fsm.Position
	s.commit(ctx, func(tx *rows.Tx) {
		posted = tx.Get(c.Mailbox(name)).Revision
		if posted == 0 || !tx.Exists(c.Agent) {
			posted = 0
			tx.Delete(key)
		}
	})
	if posted != 0 {
		request := conversation.Request{Op: conversation.Collect, Posted: posted}
		_, _ = s.router.Route(ctx, c.Target(), request) // a later pass tries again
	}
}
