package routing

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/store"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	// AttendAtOnce bounds how many conversations one node is waking at a time.
	AttendAtOnce = 256
	// attendBatch bounds how many keys of an index are held at a time.
	attendBatch = 2048
	// adoptRetry is how soon adoption is tried again after a failure.
	adoptRetry = 250 * time.Millisecond
	// restartDelay keeps a conversation that fails at once from spinning.
	restartDelay = time.Second
)

// adopt attends to each conversation that the log says is the host's, but that has no actor, until ctx ends.
// Those are the ones that other nodes hand over, and the ones whose actor failed.
func (r *Router) adopt(ctx context.Context, host *conversation.Host) {
	handed, inHand := rows.Handed(host.Incarnation()), rows.InHand(host.Incarnation())
	watch := r.store.WatchPrefix(handed)
	defer watch.Close()
	for prefix := handed; ctx.Err() == nil; {
		done := r.AttendAll(ctx, fsm.Prefix(prefix), InNodeRow)
		if !done {
			sleep(ctx, adoptRetry)
			continue
		}
		select {
		case <-watch.C:
			prefix = handed
		case <-host.Dropped():
			r.awaitRestart(ctx)
			prefix = inHand
		case <-ctx.Done():
		}
	}
}

// awaitRestart returns after a delay, once the replica has all that a failed actor wrote.
func (r *Router) awaitRestart(ctx context.Context) {
	for ctx.Err() == nil {
		sleep(ctx, restartDelay)
		if err := r.node.Barrier(ctx); err == nil {
			return
		}
	}
}

// InNodeRow is the conversation that a row of an incarnation stands for.
func InNodeRow(key string) rows.Conversation {
	_, c := rows.ParseNode(key)
	return c
}

// AttendAll calls Attend for each row of an index, and reports whether all succeeded.
func (r *Router) AttendAll(ctx context.Context, keys fsm.Range, parse func(key string) rows.Conversation) bool {
	failed := false
	for ctx.Err() == nil {
		batch, err := rows.FirstKeys(r.store, keys, attendBatch)
		if len(batch) == 0 {
			return err == nil && !failed
		}
		var group errgroup.Group
		group.SetLimit(AttendAtOnce)
		for _, key := range batch {
			group.Go(func() error { return r.Attend(ctx, key, parse(key)) })
		}
		if err := group.Wait(); err != nil {
			failed = true
		}
		keys = keys.After(batch[len(batch)-1])
	}
	return false
}

// Attend has a conversation take up what the index row at key stands for. If its agent is forgotten, the row goes.
func (r *Router) Attend(ctx context.Context, key string, c rows.Conversation) error {
	read := rows.NewReader(r.store)
	if read.Exists(c.Agent) {
		_, err := r.Route(ctx, c.Target(), conversation.Request{Op: conversation.Attend})
		if protocol.TypeOf(err) != protocol.NotFound {
			return err
		}
	}
	if err := read.Err(); err != nil {
		return err
	}
	_, err := store.Commit(ctx, r.node, store.Transaction{Build: func(tx *rows.Tx) error {
		tx.Delete(key)
		return nil
	}})
	return err
}
