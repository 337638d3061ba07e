package channel

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// put makes the thread's post of that key show post, whatever an earlier try came to.
func (t *thread) put(ctx context.Context, post Post) error {
	if reflect.DeepEqual(t.shown[post.Key], post) && !t.row.Posts[post.Key].Streaming {
		return nil
	}
	id, err := t.locate(ctx, post.Key)
	switch {
	case err != nil:
	case id == "":
		err = t.create(ctx, post.Key, false, func() (string, error) { return t.service.Post(ctx, t.place(), post) })
	default:
		err = t.change(ctx, post.Key, func() error { return t.service.Edit(ctx, t.place(), id, post) })
		if errors.Is(err, ErrRefused) && post.Step == "" {
			err = t.repost(ctx, id, post)
		}
	}
	t.shown[post.Key] = post
	return t.unlessRefused(err)
}

// repost saves a finished post whose earlier form cannot be edited, as when someone has deleted that.
func (t *thread) repost(ctx context.Context, old string, post Post) error {
	err := t.create(ctx, post.Key, false, func() (string, error) { return t.service.Post(ctx, t.place(), post) })
	if err != nil {
		return err
	}
	return t.service.Delete(ctx, t.place(), old)
}

// stream is put for a post that grows. It falls back on put where the service's streams cannot do it.
func (t *thread) stream(ctx context.Context, user string, post Post) error {
	known, tried := t.row.Posts[post.Key]
	last, ours := t.shown[post.Key]
	err := ErrNoStream
	switch {
	case ours && reflect.DeepEqual(last, post):
		return nil
	case !tried && user != "":
		err = t.create(ctx, post.Key, true, func() (string, error) {
			return t.service.StartStream(ctx, t.self(), t.place(), user, post)
		})
	case ours && known.Streaming && known.ID != "" && strings.HasPrefix(post.Markdown, last.Markdown):
		if err = t.confirm(ctx); err == nil {
			err = t.service.Extend(ctx, t.place(), known.ID, last, post)
		}
	}
	if errors.Is(err, ErrNoStream) {
		return t.put(ctx, post)
	}
	t.shown[post.Key] = post
	return err
}

// remove takes a post away, if there is one.
func (t *thread) remove(ctx context.Context, key string) error {
	id, err := t.locate(ctx, key)
	if err == nil && id != "" {
		err = t.change(ctx, key, func() error { return t.service.Delete(ctx, t.place(), id) })
	}
	return t.unlessRefused(err)
}

// locate returns a post's ID, or "" if there is none. It looks in the thread for one whose outcome is unknown.
func (t *thread) locate(ctx context.Context, key string) (string, error) {
	known, tried := t.row.Posts[key]
	if !tried || known.ID != "" {
		return known.ID, nil
	}
	id, err := t.service.Find(ctx, t.self(), t.place(), key, known.Tried)
	if err != nil || id == "" {
		return "", t.unlessRefused(err)
	}
	known.ID = id
	return id, t.remember(ctx, key, known)
}

// create commits that a post is about to be sent, sends it, and commits its ID.
func (t *thread) create(ctx context.Context, key string, streaming bool, send func() (string, error)) (err error) {
	post := rows.ThreadPost{Tried: wall.Now(), Streaming: streaming}
	if err := t.remember(ctx, key, post); err != nil {
		return err
	}
	if post.ID, err = send(); err != nil {
		return err
	}
	return t.remember(ctx, key, post)
}

// change ends a post's stream, if it has one, and then makes a call on it.
func (t *thread) change(ctx context.Context, key string, call func() error) error {
	if known := t.row.Posts[key]; known.Streaming {
		if err := t.service.EndStream(ctx, t.place(), known.ID); err != nil {
			return err
		}
		known.Streaming = false
		if err := t.remember(ctx, key, known); err != nil {
			return err
		}
	} else if err := t.confirm(ctx); err != nil {
		return err
	}
	return call()
}

func (t *thread) remember(ctx context.Context, key string, post rows.ThreadPost) error {
	return t.save(ctx, func(_ *rows.Tx, row *rows.Thread) { row.Posts[key] = post })
}

// postOnce is for a post that has no row of its own: it always looks first.
func (l *link) postOnce(ctx context.Context, at Place, post Post, since time.Time) error {
	id, err := l.service.Find(ctx, l.self(), at, post.Key, since)
	if err = l.unlessRefused(err); err == nil && id == "" {
		_, err = l.service.Post(ctx, at, post)
	}
	return err
}
