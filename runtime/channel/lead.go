package channel

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"runtime/debug"
	"strings"
	"sync"
	"time"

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
	firstRetry    = 250 * time.Millisecond
	lastRetry     = 30 * time.Second
)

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
		h.drain(ctx, rows.Unposted, threadsAtOnce, func(key string) string { return key },
			func(ctx context.Context, key string) error { return h.showThread(ctx, all, key) })
	})
	var swept time.Time
	for ctx.Err() == nil && h.Node.IsLeader() && maps.EqualFunc(all, h.links(), sameLink) {
		if time.Since(swept) > sweepInterval {
			swept = time.Now()
			h.sweep(ctx)
		}
		sleep(ctx, LeadInterval)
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
	work.Go(func() { l.drain(ctx, l.name.Inbox(), inputsAtOnce, threadOf, l.inOrder(l.takeInput)) })
	oneLine := func(string) string { return l.name.Notices() }
	work.Go(func() { l.drain(ctx, l.name.Notices(), 1, oneLine, l.inOrder(l.postNotice)) })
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

// drain has one goroutine work on each group of the rows under a prefix, for as long as the group has rows.
// Groups take turns, so that those which keep failing cannot keep the rest waiting.
func (h *Hub) drain(
	ctx context.Context, prefix string, atOnce int, groupOf func(key string) string,
	work func(ctx context.Context, group string) error,
) {
	changed := h.Node.Store().WatchPrefix(prefix)
	defer changed.Close()
	inHand, finished := map[string]bool{}, make(chan string, atOnce)
	var workers sync.WaitGroup
	defer workers.Wait()
	for next := prefix; ; {
		for _, key := range h.keysFrom(prefix, next) {
			if group := groupOf(key); !inHand[group] && len(inHand) < atOnce {
				inHand[group], next = true, key+"\x00"
				workers.Go(func() {
					h.persist(ctx, func() error { return work(ctx, group) })
					finished <- group
				})
			}
		}
		select {
		case group := <-finished:
			delete(inHand, group)
		case <-changed.C:
		case <-ctx.Done():
			return
		}
	}
}

// keysFrom lists keys under a prefix from next on, and then those before it. After a failure, a change tries again.
func (h *Hub) keysFrom(prefix, next string) []string {
	later, earlier := fsm.Prefix(prefix), fsm.Prefix(prefix)
	later.From, earlier.To = next, next
	keys, _ := rows.FirstKeys(h.Node.Store(), later, rows.MaxInbox)
	if next == prefix {
		return keys
	}
	rest, _ := rows.FirstKeys(h.Node.Store(), earlier, rows.MaxInbox)
	return append(keys, rest...)
}

// persist tries until it succeeds or lastRetry has been waited once. Then other work gets the place.
func (h *Hub) persist(ctx context.Context, try func() error) {
	for wait := firstRetry; wait <= lastRetry; wait *= 2 {
		err := contained(try)
		if err == nil || ctx.Err() != nil {
			return
		}
		if wait == firstRetry {
			h.Log.Warn("a channel's work failed, and will be tried again", "error", err)
		}
		sleep(ctx, wait)
	}
}

// contained keeps one bad input from ending the leader, and then each leader after it.
func contained(try func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
		}
	}()
	return try()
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
