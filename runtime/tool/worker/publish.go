package worker

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/runtime/store"
	"github.com/wardrikd/wardrik/runtime/store/rows"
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
	changes := h.node.Store().Watch(versionKey)
	defer changes.Close()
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
		case <-changes.C:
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

var errOffersFenced = errors.New("the incarnation that would publish them has been fenced")

// reconcile makes one commit towards rows that hold the offers of sockets, and none of a dead incarnation.
// The change wakes publishAs to look again.
func (h *Hub) reconcile(ctx context.Context, self cluster.Member, sockets []*socket) error {
	_, err := store.Commit(ctx, h.node, store.Transaction{
		Guards:         []store.Guard{{Check: self.Alive(), Err: errOffersFenced}},
		SkipIfNoWrites: true,
		Await:          true,
		Build: func(tx *rows.Tx) error {
			c, err := h.offers()
			if err != nil {
				return err
			}
			changed := h.writeOffers(tx, self, c.hosts[self.Incarnation], sockets)
			h.writeScopes(tx, c, append(changed, h.deleteFencedOffers(tx, c)...))
			if tx.HasWrites() {
				tx.Put(versionKey, nil)
			}
			return nil
		},
	})
	return err
}

// deleteFencedOffers returns the patterns of the offers that it deletes.
func (h *Hub) deleteFencedOffers(tx *rows.Tx, c *catalog) (changed []string) {
	for _, other := range c.hosts {
		if h.fenced(other.Member) {
			tx.Require(hostKey(other.Incarnation), other.revision) // so that only one node sweeps it
			tx.Delete(hostKey(other.Incarnation))
			tx.DeletePrefix(offerPrefix + other.Incarnation.Key())
			tx.DeletePrefix(listPrefix + other.Incarnation.Key())
			for _, resources := range other.resources {
				changed = append(changed, resources...)
			}
		}
	}
	return changed
}

// writeOffers brings self's rows closer to its sockets, and returns the patterns of the offers that it changes.
// It must make the first writes of tx.
func (h *Hub) writeOffers(tx *rows.Tx, self cluster.Member, stored *host, sockets []*socket) (changed []string) {
	if stored == nil {
		stored = &host{}
	}
	b := batch{Tx: tx}
	lists := map[string]bool{} // whether each list with a row is still offered
	for _, digest := range stored.digests {
		lists[digest] = false
	}
	gone := maps.Clone(stored.digests)
	for _, s := range sockets {
		delete(gone, s.id)
		l, _ := s.tools()
		var shown about
		if l != nil && h.node.Level() >= capability.Level2 {
			shown.Name, shown.Skipped = s.session.About()
		}
		if l == nil || l.digest == stored.digests[s.id] && shown.equal(stored.abouts[s.id]) || b.bytes > batchBytes {
			lists[stored.digests[s.id]] = true
			continue
		}
		if _, written := lists[l.digest]; !written {
			b.put(listKey(self.Incarnation, l.digest), l.specs)
		}
		lists[l.digest] = true
		b.put(offerKey(self.Incarnation, s.id), offerRow{Resources: s.grant.Resources, Digest: l.digest, about: shown})
		changed = append(changed, s.grant.Resources...)
	}
	for id := range gone {
		b.Delete(offerKey(self.Incarnation, id))
		changed = append(changed, stored.resources[id]...)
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
	return changed
}

type batch struct {
	*rows.Tx
	bytes int
}

func (b *batch) put(key string, value any) {
	data, err := encode(value)
	b.Put(key, data)
	b.Fail(err)
	b.bytes += len(data)
}
