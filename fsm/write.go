package fsm

import (
	"bytes"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// maxPointDeletes is the most rows that a range is cleared of one by one. Pebble sorts all of a memtable's range
// tombstones again after each new one, so they are kept for ranges that are worth it.
const maxPointDeletes = 64

func (a *applier) revision(key []byte) (revision Position, err error) {
	if cached := a.cache.rows[string(key)]; cached != nil {
		return cached.Revision, nil
	}
	err = a.load(key, func(row Row) { revision = row.Revision })
	return revision, err
}

// load lends a row to use, and caches it. It does not call use if the row is absent.
func (a *applier) load(key []byte, use func(Row)) error {
	absent := true
	err := lookUp(a.batch, key, func(stored []byte) error {
		row, err := decodeRow(stored)
		absent = false
		if err == nil {
			use(row)
			a.cache.add(key, row, a.applied)
		}
		return err
	})
	if absent && err == nil {
		a.cache.add(key, Row{}, a.applied)
	}
	return err
}

func (a *applier) write(w write, at Position) error {
	switch w.op {
	case opPut:
		return a.put(w.key, w.arg, at)
	case opAppend:
		return a.put(at.appendTo(slices.Clip(w.key)), w.arg, at)
	case opAdd:
		return a.add(w.key, w.arg, at)
	case opDelete:
		a.changes.keys = append(a.changes.keys, w.key)
		return a.delete(w.key)
	case opDeletePrefix:
		return a.deleteRange(Prefix(string(w.key)))
	case opDeleteRange:
		return a.deleteRange(Range{From: string(w.key)}.Before(string(w.arg)))
	case opBeginEra: // enterEra has done it
		return nil
	}
	return errors.New("unknown kind of write")
}

func (a *applier) put(key, value []byte, at Position) error {
	a.changes.keys = append(a.changes.keys, key)
	a.cache.update(key, Row{Value: value, Revision: at}, a.applied)
	set := a.batch.SetDeferred(len(key), positionSize+len(value))
	copy(set.Key, key)
	at.appendTo(set.Value[:0])
	copy(set.Value[positionSize:], value)
	return set.Finish()
}

func (a *applier) add(key, deltas []byte, at Position) error {
	sums := deltas
	sum := func(row Row) {
		a.value = appendSums(a.value[:0], row.Value, deltas)
		sums = a.value
	}
	if cached := a.cache.rows[string(key)]; cached == nil || cached.large {
		if err := a.load(key, sum); err != nil {
			return err
		}
	} else if cached.Revision != 0 {
		sum(cached.Row)
	}
	return a.put(key, sums, at)
}

func (a *applier) delete(key []byte) error {
	a.cache.update(key, Row{}, a.applied)
	return a.batch.Delete(key, nil)
}

func (a *applier) deleteRange(r Range) error {
	if r.isEmpty() {
		return nil
	}
	a.changes.ranges = append(a.changes.ranges, r)
	// The iterator sees the batch as it is now, without the deletes made below.
	return iterate(a.batch, r.bounds(), func(it *pebble.Iterator) error {
		for n, ok := 0, it.First(); ok; n, ok = n+1, it.Next() {
			if n == maxPointDeletes {
				return a.deleteRest(it)
			}
			a.weigh(it)
			if err := a.delete(it.Key()); err != nil {
				return err
			}
		}
		return nil
	})
}

// deleteRest covers the iterator's row and all after it with one tombstone.
func (a *applier) deleteRest(it *pebble.Iterator) error {
	from := bytes.Clone(it.Key())
	if !it.Last() {
		return it.Error()
	}
	end := append(bytes.Clone(it.Key()), 0)
	a.cache.drop(Range{From: string(from), To: string(end)})
	if it.SeekGE(from) {
		a.weighRest(it, end)
	}
	return errors.Join(it.Error(), a.batch.DeleteRange(from, end, nil))
}
