package worker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
)

const (
	retryPause      = 200 * time.Millisecond
	withdrawTimeout = time.Second
	// batchBytes is where a command stops taking on further offers.
	batchBytes = 512 << 10
)

// publish keeps the rows true to this node's sockets, through each of its
// incarnations. It works from what the rows say and not from what it has sent,
// so a commit that is lost, or lands late, is put right like any other difference.
func (h *Hub) publish() {
	for h.life.Err() == nil {
		self, alive, err := h.node.Incarnation(h.life)
		if err == nil {
			h.publishAs(alive, self)
			continue
		}
		select {
		case <-h.life.Done():
		case <-time.After(retryPause):
		}
	}
}

func (h *Hub) publishAs(alive context.Context, self cluster.Member) {
	ctx, cancel := context.WithCancel(alive)
	defer cancel()
	defer context.AfterFunc(h.life, cancel)()
	rows := h.node.Store().Watch(versionKey)
	defer rows.Close()
	for ctx.Err() == nil {
		roster := h.node.Roster().Changed()
		var retry <-chan time.Time
		if err := h.reconcile(ctx, self, h.openSockets()); err != nil {
			h.log.Debug("cannot publish workers' offers yet", "error", err)
			retry = time.After(retryPause)
		}
		select {
		case <-ctx.Done():
		case <-h.dirty:
		case <-rows.C:
		case <-roster:
		case <-retry:
		}
	}
	if alive.Err() == nil && h.node.InTouch() {
		ctx, cancel := context.WithTimeout(alive, withdrawTimeout)
		defer cancel()
		_ = h.reconcile(ctx, self, nil) // what is left is swept once this incarnation is fenced
	}
}

// reconcile makes one commit towards rows that hold the offers of sockets, and none of a dead incarnation.
func (h *Hub) reconcile(ctx context.Context, self cluster.Member, sockets []*socket) error {
	c, err := h.offers()
	if err != nil {
		return err
	}
	command, err := offerCommand(self, c.hosts[self.Incarnation], sockets)
	if err != nil {
		return err
	}
	for _, other := range c.hosts {
		if h.fenced(other.Member) {
			command.Require(hostKey(other.Incarnation), other.revision) // so that only one node sweeps it
			command.Delete(hostKey(other.Incarnation))
			command.DeletePrefix(offerPrefix + other.Incarnation.Key())
			command.DeletePrefix(listPrefix + other.Incarnation.Key())
		}
	}
	if !command.HasWrites() {
		return nil
	}
	command.Checks = append(command.Checks, self.Alive())
	command.Put(versionKey, nil)
	result, err := h.node.Commit(ctx, command)
	if err != nil {
		return err
	}
	if result.Outcome == fsm.Expired {
		return errors.New("the commit expired")
	}
	// Applied or refused, the rows have changed, and that wakes publishAs to look again.
	return h.node.Await(ctx, result.Position)
}

// offerCommand returns the writes that bring self's rows closer to its sockets.
func offerCommand(self cluster.Member, stored *host, sockets []*socket) (*fsm.Command, error) {
	if stored == nil {
		stored = &host{}
	}
	b := batch{}
	lists := map[string]bool{} // whether each list with a row is still offered
	for _, digest := range stored.digests {
		lists[digest] = false
	}
	gone := maps.Clone(stored.digests)
	for _, s := range sockets {
		delete(gone, s.id)
		l, _ := s.tools()
		if l == nil || l.digest == stored.digests[s.id] || b.bytes > batchBytes {
			lists[stored.digests[s.id]] = true
			continue
		}
		if _, written := lists[l.digest]; !written {
			b.put(listKey(self.Incarnation, l.digest), l.specs)
		}
		lists[l.digest] = true
		b.put(offerKey(self.Incarnation, s.id), offerRow{Resources: s.grant.Resources, Digest: l.digest})
	}
	for id := range gone {
		b.Delete(offerKey(self.Incarnation, id))
	}
	for digest, offered := range lists {
		if !offered {
			b.Delete(listKey(self.Incarnation, digest))
		}
	}
	if b.HasWrites() {
		b.Require(hostKey(self.Incarnation), stored.revision)
		b.put(hostKey(self.Incarnation), hostRow{ID: self.ID, Name: self.Name})
	}
	return &b.Command, b.err
}

type batch struct {
	fsm.Command
	bytes int
	err   error
}

func (b *batch) put(key string, value any) {
	data, err := encode(value)
	b.Put(key, data)
	b.bytes, b.err = b.bytes+len(data), cmp.Or(b.err, err)
}
