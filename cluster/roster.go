package cluster

import (
	"context"
	"errors"
	"hash/fnv"
	"math"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/capability"
)

// A Member is one node of the cluster, as of some roster.
type Member struct {
	ID, Name, HTTP, RPC, Version string

	Incarnation fsm.Position // 0 while fenced
	Draining    bool
}

// Alive holds exactly as long as this incarnation is not fenced.
func (m Member) Alive() fsm.Check {
	if m.Incarnation == 0 {
		return fsm.Check{Key: incarnationRows + m.ID, Revision: math.MaxUint64} // 0 would ask for no row, and hold
	}
	return fsm.Check{Key: incarnationRows + m.ID, Revision: m.Incarnation}
}

// A Roster is the membership at one point in the log. It never changes.
type Roster struct {
	members  []Member // by name; without those that were replaced
	hashes   []uint64 // of their IDs
	byID     map[string]*record
	own      *record // this process's, while it has an incarnation
	lives    map[fsm.Position]life
	level    capability.Level
	revision fsm.Position
	changed  chan struct{}
	current  atomic.Uint64 // a position up to which no newer roster exists
}

// A life is a context that ends when an incarnation is fenced.
type life struct {
	ctx context.Context
	end context.CancelCauseFunc
}

// Roster returns the local replica's membership. It is never behind the store after a Barrier or Await.
func (n *Node) Roster() *Roster { return n.roster.Load() }

// Members returns every member, fenced or not, in order of name.
func (r *Roster) Members() []Member { return slices.Clone(r.members) }

// Live returns the member whose current incarnation this is.
func (r *Roster) Live(incarnation fsm.Position) (Member, bool) {
	return r.find(func(m *Member) bool { return incarnation != 0 && m.Incarnation == incarnation })
}

// Named returns the member with this name.
func (r *Roster) Named(name string) (Member, bool) {
	return r.find(func(m *Member) bool { return m.Name == name })
}

func (r *Roster) find(match func(*Member) bool) (Member, bool) {
	for i := range r.members {
		if match(&r.members[i]) {
			return r.members[i], true
		}
	}
	return Member{}, false
}

// Changed is closed when a newer roster exists.
func (r *Roster) Changed() <-chan struct{} { return r.changed }

// SealsWith reports whether every member can open what a key seals, and every live one seals with it.
func (r *Roster) SealsWith(keyID string) bool {
	return !slices.ContainsFunc(r.members, func(m Member) bool {
		rank := slices.Index(r.byID[m.ID].KeyIDs, keyID)
		return rank < 0 || rank > 0 && m.Incarnation != 0
	})
}

// Place picks a live member for key, evenly and alike on every node. It picks one that is draining only when there
// is no other. When a member comes or goes, only its own share of the keys moves.
func (r *Roster) Place(key string) (Member, bool) {
	keyHash := hashText(key)
	var best Member
	var bestScore uint64
	for i, m := range r.members {
		if m.Incarnation == 0 {
			continue
		}
		score := mix(keyHash^r.hashes[i]) >> 1
		if !m.Draining {
			score |= 1 << 63
		}
		if score >= bestScore {
			best, bestScore = m, score
		}
	}
	return best, best.Incarnation != 0
}

func hashText(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return mix(h.Sum64())
}

// mix is SplitMix64's finalizer. FNV alone spreads similar keys poorly.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func newRoster(records map[string]*record, revision fsm.Position) *Roster {
	r := &Roster{byID: records, revision: revision, lives: map[fsm.Position]life{}, changed: make(chan struct{})}
	for _, record := range records {
		if !record.replaced() {
			r.members = append(r.members, record.member())
		}
	}
	slices.SortFunc(r.members, func(a, b Member) int { return strings.Compare(a.Name, b.Name) })
	for _, m := range r.members {
		r.hashes = append(r.hashes, hashText(m.ID))
	}
	return r
}

// rebuildRoster publishes the store's membership, and ends the contexts of incarnations that are not in it.
func (n *Node) rebuildRoster() error {
	n.rebuilding.Lock()
	defer n.rebuilding.Unlock()
	next, err := readRoster(n.store, n.self.Level)
	if err != nil {
		return err
	}
	if err := n.adoptLevel(next.level); err != nil {
		return err
	}
	old := n.Roster()
	if old == nil {
		old = newRoster(nil, 0)
	} else if old.revision == next.revision {
		return nil
	}
	for _, m := range next.members {
		if m.Incarnation == 0 {
			continue
		}
		l, ok := old.lives[m.Incarnation]
		if !ok {
			l.ctx, l.end = context.WithCancelCause(n.ctx)
		}
		next.lives[m.Incarnation] = l
		if next.byID[m.ID].Boot == n.self.Boot {
			next.own = next.byID[m.ID]
		}
	}
	for incarnation, l := range old.lives {
		if _, ok := next.lives[incarnation]; !ok {
			l.end(ErrFenced)
		}
	}
	n.roster.Store(next)
	close(old.changed)
	return nil
}

// syncRoster brings the roster up to the store, without waiting for followRoster to get there.
func (n *Node) syncRoster() error {
	applied, r := uint64(n.store.Applied()), n.Roster()
	if r.current.Load() >= applied {
		return nil
	}
	row, err := n.store.Get(changedRow)
	if err != nil {
		return err
	}
	if row.Revision != r.revision {
		return n.rebuildRoster()
	}
	r.current.Store(applied)
	return nil
}

func (n *Node) followRoster() {
	watch := n.store.Watch(changedRow)
	defer watch.Close()
	for {
		if err := n.rebuildRoster(); err != nil && !errors.Is(err, fsm.ErrClosed) {
			n.fail(err)
		}
		select {
		case <-watch.C:
		case <-n.ctx.Done():
			return
		}
	}
}
