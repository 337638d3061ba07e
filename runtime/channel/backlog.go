package channel

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/admit"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	firstRetry = 250 * time.Millisecond
	lastRetry  = 30 * time.Second
)

// A backlog is the rows under a prefix, in groups that can be worked on beside each other.
type backlog struct {
	prefix  string
	atOnce  int
	groupOf func(key string) string
	// orgOf, if set, says whose a group is. Then no org gets all the places.
	orgOf func(group string) string
}

// places is the groups that are being worked on.
type places struct {
	backlog
	inHand map[string]bool
	shares *admit.Quota
}

func (b backlog) places() places {
	return places{b, map[string]bool{}, admit.NewQuota("threads", int64(b.atOnce))}
}

func (p places) take(group string) bool {
	if p.inHand[group] || len(p.inHand) == p.atOnce {
		return false
	}
	if p.orgOf != nil {
		if err := p.shares.Take(p.orgOf(group), 1); err != nil {
			return false
		}
	}
	p.inHand[group] = true
	return true
}

func (p places) release(group string) {
	delete(p.inHand, group)
	if p.orgOf != nil {
		p.shares.Release(p.orgOf(group), 1)
	}
}

// drain has one goroutine work on each group of a backlog, for as long as the group has rows.
// Groups take turns, so that those which keep failing cannot keep the rest waiting.
func (h *Hub) drain(ctx context.Context, b backlog, work func(ctx context.Context, group string) error) {
	changed := h.Node.Store().WatchPrefix(b.prefix)
	defer changed.Close()
	inHand, finished := b.places(), make(chan string, b.atOnce)
	var workers sync.WaitGroup
	defer workers.Wait()
	for next := b.prefix; ; {
		for _, key := range h.keysFrom(b.prefix, next) {
			group := b.groupOf(key)
			taken := inHand.take(group)
			if !taken {
				continue
			}
			next = key + "\x00"
			workers.Go(func() {
				h.persist(ctx, func() error { return work(ctx, group) })
				finished <- group
			})
		}
		select {
		case group := <-finished:
			inHand.release(group)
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
