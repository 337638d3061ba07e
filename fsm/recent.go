package fsm

import (
	"encoding/binary"

	"github.com/cockroachdb/pebble/v2"
)

const idsPerGeneration = 1 << 14

// recentIDs can tell that most new IDs have no stored result. Every ID that has one is either in a generation, or
// from no later than floor. It changes no outcome, so replicas need not agree on what it holds.
type recentIDs struct {
	floor      int64
	young, old idGeneration
}

type idGeneration struct {
	tails  map[uint64]struct{} // the IDs' last eight bytes, which are random
	newest int64
}

func (id ID) tail() uint64 { return binary.BigEndian.Uint64(id[8:]) }

// loadRecentIDs sets the floor at the newest stored result.
func loadRecentIDs(db pebble.Reader) (recent recentIDs, err error) {
	results := Prefix(resultPrefix)
	bounds := &pebble.IterOptions{LowerBound: []byte(results.From), UpperBound: []byte(results.To)}
	err = iterate(db, bounds, func(it *pebble.Iterator) error {
		if it.Last() {
			var id ID
			copy(id[:], it.Key()[len(resultPrefix):])
			recent.floor = id.millis()
		}
		return nil
	})
	return recent, err
}

func (r *recentIDs) add(id ID) {
	if len(r.young.tails) == idsPerGeneration {
		r.floor = max(r.floor, r.old.newest)
		clear(r.old.tails)
		r.young, r.old = r.old, r.young
	}
	if r.young.tails == nil {
		r.young.tails = map[uint64]struct{}{}
	}
	r.young.tails[id.tail()] = struct{}{}
	r.young.newest = max(r.young.newest, id.millis())
}

func (r *recentIDs) mayHaveResult(id ID) bool {
	_, young := r.young.tails[id.tail()]
	_, old := r.old.tails[id.tail()]
	return young || old || id.millis() <= r.floor
}
