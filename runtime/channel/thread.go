package channel

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	// settleAfter is how long a thread gathers events before it looks at what they come to.
	settleAfter = 100 * time.Millisecond
	// The least time between two showings of an unfinished answer. Slack allows fewer edits than appends.
	streamInterval = time.Second
	editInterval   = 3 * time.Second
	// quietLimit is how long a run that says nothing keeps its goroutine and its stream.
	quietLimit = 30 * time.Second
	// answerLife is how long a service that is down is still owed an answer.
	answerLife = 24 * time.Hour
)

var errOvertaken = errors.New("another node has taken up the thread")

// thread brings one thread up to its conversation. Only its row lasts: all else is read again from the log.
type thread struct {
	*link
	c        rows.Conversation
	row      rows.Thread
	revision fsm.Position

	// seen is the place after the last stored event that has been read.
	seen protocol.Cursor
	// answer is nil while no run is at work.
	answer *answer
	// shown has what this goroutine last sent, by key.
	shown map[string]Post
}

// showThread works on a key under rows.Unposted, until it can remove that.
func (h *Hub) showThread(ctx context.Context, all links, key string) error {
	t := &thread{c: rows.ParseConversation(key[len(rows.Unposted):]), shown: map[string]Post{}}
	err := h.commit(ctx, func(tx *rows.Tx) error {
		t.row = rows.Thread{}
		t.revision = tx.Load(t.c.Thread(), &t.row)
		t.link = all[t.row.Channel]
		channel, listed := h.Settings.Read(&tx.Reader).Channels[string(t.row.Channel)]
		if !listed || !access.Permits(channel.Resources, t.c.Agent.ID) || !tx.Exists(t.c.Agent) ||
			tx.HeadOrDamaged(t.c).Began.Chatter {
			t.link = nil
			tx.Get(key)
			tx.Delete(key)
		} else if t.link == nil {
			return errors.New("the thread's channel is newer than this round of leading")
		}
		return nil
	})
	switch {
	case err != nil || t.link == nil:
		return err
	case t.broken != nil:
		return t.broken
	}
	t.seen = t.row.Cursor
	return t.suspect(t.follow(ctx))
}

func (t *thread) place() Place { return Place{Room: t.row.Room, Thread: t.row.ID} }

func (t *thread) follow(ctx context.Context) error {
	var reading sync.WaitGroup
	defer reading.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := t.API.As(access.Root()).Follow(ctx, t.c.Target(), protocol.EventQuery{After: t.seen})
	if err != nil {
		return err
	}
	events, ended := make(chan protocol.Event), make(chan error, 1)
	reading.Go(func() {
		defer close(ended)
		for event, err := range stream {
			if err != nil {
				ended <- err
				return
			}
			select {
			case events <- event:
			case <-ctx.Done():
				return
			}
		}
	})

	ticker := time.NewTicker(settleAfter)
	defer ticker.Stop()
	for heard := time.Now(); ; {
		select {
		case event := <-events:
			heard = time.Now()
			if err := t.take(ctx, event); err != nil {
				return err
			}
		case <-ticker.C:
			done, err := t.settle(ctx, time.Since(heard) > quietLimit)
			if done || err != nil {
				return err
			}
		case err := <-ended:
			return err
		}
	}
}

// settle shows how things stand, once the whole log has been read. It lets the thread go if nothing is at work.
func (t *thread) settle(ctx context.Context, quiet bool) (done bool, err error) {
	view := t.Node.Store().View()
	r := rows.NewReader(view)
	mark, head, position := r.Get(t.c.Unposted()).Revision, r.FullHead(t.c), view.Position()
	seen, err := eventlog.ParseCursor(t.seen)
	page := eventlog.Of("", t.c).Read(r, seen, 1, func(protocol.EventType) bool { return true })
	view.Close()
	if err = errors.Join(err, r.Err()); err != nil || len(page.Events) > 0 {
		return false, err
	}
	if err := t.preview(ctx, quiet); err != nil {
		return false, err
	}
	if err := t.showCards(ctx, head, position); err != nil || t.answer != nil && !quiet {
		return false, err
	}
	err = t.save(ctx, func(tx *rows.Tx, row *rows.Thread) {
		if t.answer == nil {
			row.Cursor = t.seen
		}
		done = tx.Get(t.c.Unposted()).Revision == mark
		if done {
			tx.Delete(t.c.Unposted())
		}
	})
	return done, err
}

// save changes the thread's row, unless another node has since this one read it.
func (t *thread) save(ctx context.Context, change func(*rows.Tx, *rows.Thread)) error {
	var next rows.Thread
	position, err := t.commitAt(ctx, func(tx *rows.Tx) error {
		if tx.Get(t.c.Thread()).Revision != t.revision || !tx.Exists(t.c.Agent) {
			return errOvertaken
		}
		next = t.row
		next.Posts = map[string]rows.ThreadPost{}
		maps.Copy(next.Posts, t.row.Posts)
		change(tx, &next)
		tx.Save(t.c.Thread(), next)
		return nil
	})
	if err == nil {
		t.row, t.revision = next, position
	}
	return err
}

// confirm comes before each change to a post, so that a leader which has been replaced does not undo its successor's.
func (t *thread) confirm(ctx context.Context) error {
	if err := t.Node.Barrier(ctx); err != nil {
		return err
	}
	if !t.Node.IsLeader() || t.reader().Get(t.c.Thread()).Revision != t.revision {
		return errOvertaken
	}
	return nil
}
