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
	if cached := a.revisions[string(key)]; cached != nil {
		return *cached, nil
	}
	err = lookUp(a.batch, key, func(stored []byte) error {
		row, err := decodeRow(stored)
		revision = row.Revision
		return err
	})
	if err == nil {
		a.revisions.add(key, revision)
	}
	return revision, err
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
	}
	return errors.New("unknown kind of write")
}

func (a *applier) put(key, value []byte, at Position) error {
	a.changes.keys = append(a.changes.keys, key)
	a.revisions.update(key, at)
	set := a.batch.SetDeferred(len(key), positionSize+len(value))
	copy(set.Key, key)
	at.appendTo(set.Value[:0])
	copy(set.Value[positionSize:], value)
	return set.Finish()
}

func (a *applier) add(key, deltas []byte, at Position) error {
	sums := deltas
	err := lookUp(a.batch, key, func(stored []byte) error {
		row, err := decodeRow(stored)
		a.value = appendSums(a.value[:0], row.Value, deltas)
		sums = a.value
		return err
	})
	if err != nil {
		return err
	}
	return a.put(key, sums, at)
}

func (a *applier) delete(key []byte) error {
	a.revisions.update(key, 0)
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
			if err := a.delete(it.Key()); err != nil {
				return err
			}
		}
		return nil
	})
}

// deleteRest covers the iterator's row and all after it with one tombstone.
func (a *applier) deleteRest(it *pebble.Iterator) error {
	clear(a.revisions)
	from := bytes.Clone(it.Key())
	if !it.Last() {
		return it.Error()
	}
	return a.batch.DeleteRange(from, append(bytes.Clone(it.Key()), 0), nil)
}
