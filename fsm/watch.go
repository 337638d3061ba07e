package fsm

import (
	"slices"
	"sync"

	"github.com/google/btree"
)

// Watch signals that rows may have changed. Open it before the read that it is to keep fresh, and read again after
// each signal. Signals that nobody has taken merge into one. A restore, and the store's end, signal every watch.
type Watch struct {
	// C receives once the change can be read. It is never closed.
	C <-chan struct{}

	signal chan struct{}
	set    *watchSet
	key    string
	prefix bool
}

// Watch watches one row.
func (s *Store) Watch(key string) *Watch { return s.watches.add(key, false) }

// WatchPrefix watches the rows whose keys start with prefix. Every write is compared with every prefix watch, so
// there should be few.
func (s *Store) WatchPrefix(prefix string) *Watch { return s.watches.add(prefix, true) }

// Close ends the watch. It may be called more than once.
func (w *Watch) Close() { w.set.remove(w) }

func (w *Watch) fire() {
	select {
	case w.signal <- struct{}{}:
	default:
	}
}

// changes is what one batch wrote.
type changes struct {
	keys   [][]byte
	ranges []Range
}

func (c *changes) reset() {
	clear(c.keys)
	clear(c.ranges)
	c.keys, c.ranges = c.keys[:0], c.ranges[:0]
}

func (c *changes) touchPrefix(prefix string) bool {
	for _, key := range c.keys {
		if len(key) >= len(prefix) && string(key[:len(prefix)]) == prefix {
			return true
		}
	}
	return len(c.ranges) > 0 && slices.ContainsFunc(c.ranges, Prefix(prefix).overlaps)
}

type watchSet struct {
	mu       sync.Mutex
	exact    watchesByKey
	prefixes watchesByKey
	// ordered has the keys of exact, so that a range delete visits only the watches inside it.
	ordered *btree.BTreeG[string]
}

type watchesByKey map[string][]*Watch

func (m watchesByKey) fire(key string) {
	for _, w := range m[key] {
		w.fire()
	}
}

func newWatchSet() *watchSet {
	const degree = 16
	return &watchSet{exact: watchesByKey{}, prefixes: watchesByKey{}, ordered: btree.NewOrderedG[string](degree)}
}

func (s *watchSet) home(w *Watch) watchesByKey {
	if w.prefix {
		return s.prefixes
	}
	return s.exact
}

func (s *watchSet) add(key string, prefix bool) *Watch {
	signal := make(chan struct{}, 1)
	w := &Watch{C: signal, signal: signal, set: s, key: key, prefix: prefix}
	s.mu.Lock()
	defer s.mu.Unlock()
	home := s.home(w)
	home[key] = append(home[key], w)
	if !prefix {
		s.ordered.ReplaceOrInsert(key)
	}
	return w
}

func (s *watchSet) remove(w *Watch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	home := s.home(w)
	home[w.key] = slices.DeleteFunc(home[w.key], func(other *Watch) bool { return other == w })
	if len(home[w.key]) == 0 {
		delete(home, w.key)
		if !w.prefix {
			s.ordered.Delete(w.key)
		}
	}
}

func (s *watchSet) notify(c *changes) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range c.keys {
		for _, w := range s.exact[string(key)] {
			w.fire()
		}
	}
	for prefix := range s.prefixes {
		if c.touchPrefix(prefix) {
			s.prefixes.fire(prefix)
		}
	}
	for _, r := range c.ranges {
		s.ordered.AscendGreaterOrEqual(r.From, func(key string) bool {
			if !r.contains(key) {
				return false
			}
			s.exact.fire(key)
			return true
		})
	}
}

func (s *watchSet) notifyAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, home := range []watchesByKey{s.exact, s.prefixes} {
		for key := range home {
			home.fire(key)
		}
	}
}
