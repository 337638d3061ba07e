package owner

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/scheduler/notice"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// saveNotices puts the step's events in the outboxes of those whom their runs must tell.
func (s *step) saveNotices(events []turn.Event) {
	c := s.c
	for i, event := range events {
		// A step can end one run and start the next, under another definition.
		plan := s.next
		if c.head.Run != nil && c.head.Run.ID == event.Run {
			plan = c.plan
		}
		if plan == nil {
			continue
		}
		ordinal := uint32(i + 1)
		for _, target := range notice.Targets(plan.Pin.Definition.Notify, event.Type) {
			s.Save(rows.Outbox(target).At(s.now, c.id.NoticeSubject(c.head.Sequence+uint64(ordinal))), rows.Notice{Ordinal: ordinal})
		}
	}
}

// postNotice posts one notice, and only then takes it from its outbox or moves
// it to its next try. A leader that dies in between leaves it to be posted again.
func (h *Host) postNotice(ctx context.Context, key, subject string) {
	tx := rows.NewTx(h.store, h.store.NewID())
	var waiting rows.Notice
	revision := tx.Load(key, &waiting)
	if revision == 0 && tx.Err() == nil {
		return
	}
	waiting.Position = cmp.Or(waiting.Position, revision)
	outbox, _ := rows.ParseDue(key)
	target, _ := outbox.Target()
	c, _ := rows.ParseSubject(subject)
	log := h.log.With("target", target, "agent", c.Agent.ID)

	r := rows.NewReader(h.store)
	to, event, obstacle := h.address(r, c, target, waiting)
	forgotten := !r.Exists(c.Agent)
	switch tx.Fail(r.Err()); {
	case tx.Err() != nil || forgotten:
	case obstacle != "":
		log.Warn("dropped a notice", "cause", obstacle)
	default:
		err := notice.Post(ctx, h.client, to, event)
		if ctx.Err() != nil {
			return
		}
		if at, again := nextTry(&waiting, err, log.With("event", event.ID)); again {
			tx.Save(outbox.At(at, subject), waiting)
		}
	}
	tx.Delete(key)
	h.tidy(ctx, tx)
}

// nextTry counts a post's failure, if it was one, and says when to post again.
func nextTry(waiting *rows.Notice, failure error, log *slog.Logger) (at time.Time, again bool) {
	if failure == nil {
		return at, false
	}
	now := wall.Now()
	if waiting.Failures++; waiting.Failures == 1 {
		waiting.FirstFailure = now
		log.Warn("a notice failed, and will be tried again", "error", failure)
	}
	if at, again = notice.Retry(waiting.Failures, waiting.FirstFailure, now); !again {
		log.Error("gave up on a notice", "tries", waiting.Failures, "error", failure)
	}
	return at, again
}

// address returns what to post where, as of now, or the obstacle that no retry would remove.
func (h *Host) address(r *rows.Reader, c rows.Conversation, target string, waiting rows.Notice) (to notice.Destination, event protocol.Event, obstacle string) {
	listed, allowed := notice.Lookup(h.resolver.Settings(r).Settings, c.Agent.ID, target)
	batch := eventlog.Load(r, c, waiting.Position)
	switch {
	case !allowed:
		return to, event, "Settings no longer gives the agent that target"
	case len(batch.Records) == 0:
		return to, event, "its event is past retention"
	case wall.Now().Sub(batch.At) > notice.MaxAge:
		return to, event, "it is over a day old"
	}
	source := eventlog.Source{Cluster: r.Source(h.node.ClusterID()), Target: c.Target()}
	return notice.Destination{Name: target, NotifyTarget: listed, Secrets: h.resolver.DeploymentSecrets(r)},
		source.Stored(batch, eventlog.Cursor{Position: waiting.Position, Ordinal: waiting.Ordinal}), ""
}
