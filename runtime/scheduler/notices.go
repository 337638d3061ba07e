package scheduler

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/scheduler/notice"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// postNotice posts one notice, and only then takes it from its outbox or moves
// it to its next try. A leader that dies in between leaves it to be posted again.
func (s *Scheduler) postNotice(ctx context.Context, key, subject string) {
	outbox, _ := rows.ParseDue(key)
	target, _ := outbox.Target()
	c, _ := rows.ParseSubject(subject)
	log := s.log.With("target", target, "agent", c.Agent.ID)

	r := rows.NewReader(s.store)
	var waiting rows.Notice
	revision := r.Load(key, &waiting)
	if revision == 0 && r.Err() == nil {
		return
	}
	waiting.Position = cmp.Or(waiting.Position, revision)
	to, event, obstacle := s.address(r, c, target, waiting)
	forgotten := !r.Exists(c.Agent)

	var retryAt time.Time
	var again bool
	switch {
	case r.Err() != nil || forgotten:
	case obstacle != "":
		log.Warn("dropped a notice", "cause", obstacle)
	default:
		err := notice.Post(ctx, s.client, to, event)
		if ctx.Err() != nil {
			return
		}
		retryAt, again = nextTry(&waiting, err, log.With("event", event.ID))
	}
	s.commit(ctx, func(tx *rows.Tx) {
		tx.Fail(r.Err())
		if tx.Get(key).Revision != revision { // another leader has dealt with it
			return
		}
		if again {
			tx.Save(outbox.At(retryAt, subject), waiting)
		}
		tx.Delete(key)
	})
}

// nextTry counts a post's failure, if it was one, and says when to post again.
func nextTry(waiting *rows.Notice, failure error, log *slog.Logger) (at time.Time, again bool) {
	if failure == nil {
		return at, false
	}
	now := wall.Now()
	waiting.Failures++
	if waiting.Failures == 1 {
		waiting.FirstFailure = now
		log.Warn("a notice failed, and will be tried again", "error", failure)
	}
	at, again = notice.Retry(waiting.Failures, waiting.FirstFailure, now)
	if !again {
		log.Error("gave up on a notice", "tries", waiting.Failures, "error", failure)
	}
	return at, again
}

// address returns what to post where, as of now, or the obstacle that no retry would remove.
func (s *Scheduler) address(
	r *rows.Reader, c rows.Conversation, target string, waiting rows.Notice,
) (to notice.Destination, event protocol.Event, obstacle string) {
	listed, allowed := notice.Lookup(s.settings.Read(r).Settings, c.Agent.ID, target)
	batch := eventlog.Load(r, c, waiting.Position)
	switch {
	case !allowed:
		return to, event, "Settings no longer gives the agent that target"
	case len(batch.Records) == 0:
		return to, event, "its event is past retention"
	case wall.Now().Sub(batch.At) > notice.MaxAge:
		return to, event, "it is over a day old"
	}
	source := eventlog.Source{Cluster: r.Source(s.node.ClusterID()), Target: c.Target()}
	return notice.Destination{Name: target, NotifyTarget: listed, Secrets: s.settings.DeploymentSecrets(r)},
		source.Stored(batch, eventlog.Cursor{Position: waiting.Position, Ordinal: waiting.Ordinal}), ""
}

// outboxes lists those that hold notices, even if Settings no longer has their targets.
func (s *Scheduler) outboxes() (found []rows.Queue) {
	r, keys := rows.NewReader(s.store), fsm.Prefix(rows.Due+string(rows.Outbox("")))
	for more := true; more; {
		more = false
		r.Scan(keys, func(key string, _ fsm.Row) bool {
			queue, _ := rows.ParseDue(key)
			found, keys.From, more = append(found, queue), queue.All().To, true
			return false
		})
	}
	return found
}

// noticeQueues lists the outbox of each target in Settings, and, if thorough, those that still hold notices.
func (s *Scheduler) noticeQueues(thorough bool) []rows.Queue {
	var queues []rows.Queue
	if thorough {
		queues = s.outboxes()
	}
	for target := range s.settings.Read(rows.NewReader(s.store)).Notify {
		queues = append(queues, rows.Outbox(target))
	}
	return queues
}
