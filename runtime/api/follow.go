package api

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/admit"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// followPause is how long a stream waits before it looks again for a quorum, or for an owner.
const followPause = 50 * time.Millisecond

// errStreamOver ends a stream that has nothing more to say.
var errStreamOver = errors.New("the stream is over")

// Follow streams a conversation's events after a cursor, or else from the next.
// Stored events come from this node's replica, so the stream outlives any owner.
// It ends when the agent or the conversation is forgotten.
func (s *Scope) Follow(
	ctx context.Context, target protocol.Target, q protocol.EventQuery,
) (iter.Seq2[protocol.Event, error], error) {
	f, err := s.subscribe(ctx, target, q)
	if err != nil {
		return nil, err
	}
	return f.events(ctx), nil
}

// FollowAll streams the stored events of many agents, in commit order.
func (s *Scope) FollowAll(
	ctx context.Context, selection protocol.Selection, q protocol.EventQuery,
) (iter.Seq2[protocol.Event, error], error) {
	sel, err := s.selector(ctx, protocol.Reader, selection)
	filter, queryErr := parseEventQuery(q, protocol.EventTypes())
	if err = cmp.Or(err, queryErr); err != nil {
		return nil, err
	}
	return query(ctx, s, func(v view) (iter.Seq2[protocol.Event, error], error) {
		return s.newFollower(v, s.scanAll(v, sel), filter, q).events(ctx), nil
	})
}

func (s *Scope) subscribe(ctx context.Context, target protocol.Target, q protocol.EventQuery) (*follower, error) {
	filter, err := parseEventQuery(q, protocol.EventTypes())
	if err != nil {
		return nil, err
	}
	return readChat(ctx, s, target, func(v view, c rows.Conversation) (*follower, error) {
		return s.followConversation(v, c, filter, q), nil
	})
}

func (s *Scope) followConversation(v view, c rows.Conversation, filter eventFilter, q protocol.EventQuery) *follower {
	f, head := s.newFollower(v, s.scanOf(v, c), s.narrow(filter), q), v.FullHead(c)
	f.conversation, f.activity, f.sequence = &c, head.Activity(), head.Sequence
	return f
}

func (s *Scope) newFollower(v view, log *eventScan, filter eventFilter, q protocol.EventQuery) *follower {
	log.KeepBytes = streamPageBytes
	f := &follower{scope: s, log: log, filter: filter, cursor: filter.after, opened: v.position}
	f.unsent, f.pacer = unsent{lane: s.svc.admission.Unsent, org: log.org}, s.svc.admission.PaceReading(log.org)
	if q.After == "" {
		f.cursor = eventlog.End(v.position)
	}
	return f
}

// follower is one reader's place in a log. It reads only as fast as its reader does.
type follower struct {
	scope  *Scope
	log    *eventScan
	filter eventFilter
	cursor eventlog.Cursor
	opened fsm.Position // where the log ended then. A later era has another log.
	yield  func(protocol.Event, error) bool
	unsent unsent
	pacer  *admit.Pacer

	// conversation is nil when many agents are followed. Then there are no live events.
	conversation *rows.Conversation
	// sequence is the last head's. It falls only if the conversation is forgotten.
	sequence uint64
	// activity and reports are what the reader was last told.
	activity protocol.Activity
	reports  map[string]uint64

	// With run set, only that run's events are sent, until the head says so or the deadline passes.
	run      string
	until    func(rows.Head) bool
	deadline time.Time
}

func (f *follower) events(parent context.Context) iter.Seq2[protocol.Event, error] {
	return func(yield func(protocol.Event, error) bool) {
		ctx, release := f.scope.untilTokenEnds(parent)
		defer release()
		if !f.deadline.IsZero() {
			var cancel context.CancelFunc
			ctx, cancel = context.WithDeadlineCause(ctx, f.deadline, errStreamOver)
			defer cancel()
		}
		f.yield = yield
		if err := f.stream(ctx); !errors.Is(err, errStreamOver) {
			yield(protocol.Event{}, f.scope.plainError(protocol.Reader, f.scope.svc.public(parent, err)))
		}
	}
}

// stream never returns nil.
func (f *follower) stream(ctx context.Context) error {
	// Each watch is set before the first read, so no change falls between the two.
	var changed, forgotten *fsm.Watch
	if store := f.scope.svc.store; f.conversation == nil {
		changed, forgotten = store.WatchPrefix(rows.AllEvents), &fsm.Watch{}
	} else {
		changed, forgotten = store.Watch(f.conversation.Head()), store.Watch(rows.AgentKey(f.conversation.Agent.ID))
		defer forgotten.Close()
	}
	defer changed.Close()
	defer f.unsent.release()

	for {
		head, more, err := f.sendStored(ctx)
		if err != nil {
			return err
		}
		if more {
			continue
		}
		if err := f.sendActivity(ctx, head); err != nil {
			return err
		}
		if f.until != nil && f.until(head) {
			return errStreamOver
		}
		if err := f.sendLive(ctx, head, changed.C, forgotten.C); err != nil {
			return err
		}
	}
}

// sendStored sends one page, and returns the head that goes with it if the page is the last.
func (f *follower) sendStored(ctx context.Context) (head rows.Head, more bool, err error) {
	page, err := peek(f.scope.svc, func(v view) (eventlog.Page, error) {
		if v.position.Era() > f.opened.Era() {
			return eventlog.Page{}, protocol.Errorf(protocol.Unavailable,
				"the cluster was restored from a backup; follow its events again")
		}
		if c := f.conversation; c != nil {
			head = v.FullHead(*c)
			if !v.Exists(c.Agent) || head.Sequence < f.sequence {
				return eventlog.Page{}, errStreamOver
			}
			f.sequence = head.Sequence
			// Another may have begun the conversation since a chatter opened its stream.
			if err := f.scope.checkReach(*c, head); err != nil {
				return eventlog.Page{}, err
			}
		}
		return f.log.read(v, f.cursor, protocol.DefaultPageSize, false, func(kind protocol.EventType) bool {
			return f.filter.wants(kind) || kind == protocol.EventMessageCompleted && f.wantsText()
		}), nil
	})
	f.pacer.Pause()
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return head, false, err
	}
	if !f.unsent.tryHold(page.Bytes) {
		return rows.Head{}, true, f.unsent.await(ctx, page.Bytes)
	}
	defer f.unsent.release()
	for i, event := range page.Events {
		if err := f.sendEvent(ctx, event, page.Cursors[i]); err != nil {
			return head, false, err
		}
	}
	f.cursor.Position, f.cursor.Ordinal = page.Next.Position, page.Next.Ordinal
	// Only new events come no faster than they are written, and only those that are sent can be slowed by the reader.
	if page.More && (f.cursor.Position < f.opened || len(page.Events) == 0) {
		err = f.pacer.Proceed(ctx) // for the next page
	}
	return head, page.More, err
}

func (f *follower) sendEvent(ctx context.Context, event protocol.Event, cursor eventlog.Cursor) error {
	if event.Type == protocol.EventMessageCompleted && f.wantsText() {
		f.cursor.Position, f.cursor.Ordinal = cursor.Position, cursor.Ordinal-1
		if err := f.sendRestOf(ctx, event); err != nil {
			return err
		}
	}
	if f.cursor.Live != (eventlog.Live{}) && f.conversation != nil {
		cursor.Live = f.cursor.Live
		event.Cursor = cursor.Encode()
	}
	if err := f.send(ctx, event); err != nil {
		return err
	}
	switch event.Type {
	case protocol.EventRunCompleted, protocol.EventRunFailed, protocol.EventRunCancelled:
		if event.TraceID() == f.run {
			return errStreamOver
		}
	}
	return nil
}

// send passes an event to the reader, if it is wanted. A node that has lost touch
// holds it back, because the reader's token may have been revoked meanwhile.
func (f *follower) send(ctx context.Context, event protocol.Event) error {
	if !f.filter.wants(event.Type) || f.run != "" && event.TraceID() != f.run {
		return nil
	}
	for !f.scope.svc.node.InTouch() && ctx.Err() == nil {
		select {
		case <-time.After(followPause):
		case <-ctx.Done():
		}
	}
	if err := cmp.Or(context.Cause(ctx), f.scope.checkToken()); err != nil {
		return err
	}
	event, err := f.filter.show(event)
	if err != nil {
		return err
	}
	if !f.yield(event, nil) {
		return errStreamOver
	}
	return nil
}
