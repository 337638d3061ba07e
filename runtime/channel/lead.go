package channel

import (
	"context"
	"maps"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/cluster/beat"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	// LeadInterval is how often a node looks whether it leads, and whether its channels have changed.
	LeadInterval = 250 * time.Millisecond

	inputsAtOnce  = 16
	threadsAtOnce = 256
	sweepInterval = time.Minute
)

// unposted is the threads that have something to post.
var unposted = backlog{
	prefix: rows.Unposted, atOnce: threadsAtOnce, groupOf: func(key string) string { return key },
	orgOf: func(key string) string { return rows.ParseConversation(key[len(rows.Unposted):]).Agent.ID.Org() },
}

type links map[rows.Channel]*link

// Lead serves all channels until this node no longer leads, or their Settings or secrets change.
func (h *Hub) Lead(ctx context.Context) {
	if h.Node.Level() < capability.Level2 {
		return
	}
	// A new leader's replica may still hold what the last one dealt with.
	if err := h.Node.QuietBarrier(ctx); err != nil {
		return
	}
	var work sync.WaitGroup
	defer work.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	all := h.links()
	for _, l := range all {
		l.serve(ctx, &work)
	}
	work.Go(func() {
		h.drain(ctx, unposted, func(ctx context.Context, key string) error { return h.showThread(ctx, all, key) })
	})
	var swept time.Time
	for ctx.Err() == nil && h.Node.IsLeader() && maps.EqualFunc(all, h.links(), sameLink) {
		if time.Since(swept) > sweepInterval {
			swept = time.Now()
			h.sweep(ctx)
		}
		sleep(ctx, beat.Next(LeadInterval))
	}
}

func (h *Hub) links() links {
	all, r := links{}, h.reader()
	for name, channel := range h.Settings.Read(r).Channels {
		all[rows.Channel(name)] = h.link(r, name, channel)
	}
	return all
}

func sameLink(a, b *link) bool { return reflect.DeepEqual(a.config, b.config) }

func (l *link) serve(ctx context.Context, work *sync.WaitGroup) {
	work.Go(func() { l.watchToken(ctx) })
	if l.broken == nil && l.config.AppToken != "" {
		work.Go(func() { l.holdSocket(ctx) })
	}
	threadOf := func(key string) string { return key[:strings.LastIndexByte(key, 0)+1] }
	inbox := backlog{prefix: l.name.Inbox(), atOnce: inputsAtOnce, groupOf: threadOf}
	work.Go(func() { l.drain(ctx, inbox, l.inOrder(l.takeInput)) })
	notices := backlog{prefix: l.name.Notices(), atOnce: 1, groupOf: func(string) string { return l.name.Notices() }}
	work.Go(func() { l.drain(ctx, notices, l.inOrder(l.postNotice)) })
}

// inOrder gives act the rows under a prefix one by one, and deletes each that it has dealt with.
func (l *link) inOrder(act func(ctx context.Context, key string) error) func(context.Context, string) error {
	return func(ctx context.Context, prefix string) error {
		for {
			keys, err := rows.FirstKeys(l.Node.Store(), fsm.Prefix(prefix), 1)
			if len(keys) == 0 {
				return err
			}
			if err := act(ctx, keys[0]); err != nil {
				return l.suspect(err)
			}
			err = l.commit(ctx, func(tx *rows.Tx) error {
				tx.Delete(keys[0])
				return nil
			})
			if err != nil {
				return err
			}
		}
	}
}

// sweep removes the rows of channels that have left Settings, and the rooms of agents that have been forgotten.
func (h *Hub) sweep(ctx context.Context) {
	for rest := fsm.Prefix(rows.Channels); ; {
		keys, _ := rows.FirstKeys(h.Node.Store(), rest, 1)
		if len(keys) == 0 {
			return
		}
		name := rows.ParseChannel(keys[0])
		rest.From = fsm.Prefix(name.Prefix()).To
		_ = h.commit(ctx, func(tx *rows.Tx) error { // the next sweep tries again
			if _, listed := h.Settings.Read(&tx.Reader).Channels[string(name)]; !listed {
				tx.DeletePrefix(name.Prefix())
				return nil
			}
			r := h.reader()
			r.Rooms(name, func(id string, room rows.Room) bool {
				if r.Exists(room.Agent) {
					return true
				}
				// Only these reads are checked, so that the command stays small.
				if tx.Load(name.Room(id), &room) != 0 && !tx.Exists(room.Agent) {
					tx.Delete(name.Room(id))
				}
				return true
			})
			return nil
		})
	}
}

// sleep returns early if ctx ends.
func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
