package fsm

import (
	"fmt"
	"testing"
)

func TestARangeDeleteTouchesOnlyItsOwnWatchesAndCachedRows(t *testing.T) {
	r := newReplica(t)
	fill := r.command()
	for i := range 2 * maxPointDeletes {
		fill.Put(fmt.Sprintf("p/%03d", i), nil)
	}
	fill.Add("o", 1)
	fill.Add("q", 1)
	r.run(fill)
	watches := map[string]*Watch{}
	for _, key := range []string{"o", "p/", "p/000", "p/absent", "p0", "q"} {
		watches[key] = r.Watch(key)
	}
	r.Watch("p/000").Close() // the other watch on that key stays

	wipe := r.command()
	wipe.DeletePrefix("p/")
	r.run(wipe)
	for key, w := range watches {
		equal(t, key+" is signalled", len(w.C) == 1, Prefix("p/").contains(key))
		w.Close()
	}
	equal(t, "the keys still watched", r.watches.ordered.Len(), 0)
	cached := r.db.applier.cache.rows
	equal(t, "the rows beside it stay cached", cached["o"] != nil && cached["q"] != nil, true)
}
