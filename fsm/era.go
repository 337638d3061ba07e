package fsm

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
)

const (
	lastEra = 1<<(64-indexBits-slotBits) - 1
	// copyBatchBytes bounds the memory that filling a database takes.
	copyBatchBytes = 1 << 20
)

// ErrMalformedPack marks bytes that [AppendPacked] did not write.
var ErrMalformedPack = errors.New("malformed pack of rows")

// A Replacement has a command swap the state for rows that earlier commands staged. The zero value swaps nothing.
type Replacement struct {
	// Staged starts the rows whose values are packs of the new rows. They go with the rest of the old state.
	Staged string
	// Keep starts the rows that outlive the swap. No pack may hold such a row.
	Keep string
	// Vacant is a prefix that no row of the old state may have.
	Vacant string
}

// BeginEra must be the command's first write. If the checks hold, it starts an era later than both the current one
// and that of after, in which the command's own position and its other writes already lie.
//
// Readers see a replacement whole or not at all, and its rows keep the revisions that they were packed with. Each
// replica builds the new state beside the old, and applies nothing else meanwhile. If the replacement's conditions
// do not hold, or the eras have run out, the command is refused with a FailedCheck one past its last check.
func (c *Command) BeginEra(after Position, r Replacement) {
	c.write(opBeginEra, r.Staged, appendField(appendField(after.appendTo(nil), r.Keep), r.Vacant))
}

func decodeEra(w write) (after Position, r Replacement, ok bool) {
	d := decoder{rest: w.arg}
	after, r = Position(d.uint64()), Replacement{
		Staged: string(w.key), Keep: string(d.field()), Vacant: string(d.field()),
	}
	return after, r, d.finished() &&
		(r == Replacement{} || isCallerKey(r.Staged) && isCallerKey(r.Keep) && isCallerKey(r.Vacant))
}

// AppendPacked adds a row to a pack. A pack is a stored format: for each row, field(key) revision(8) field(value).
func AppendPacked(pack []byte, key string, row Row) []byte {
	return appendField(row.Revision.appendTo(appendField(pack, key)), row.Value)
}

// Unpack visits the rows of a pack, which share its memory, until visit fails.
func Unpack(pack []byte, visit func(key string, row Row) error) error {
	for d := (decoder{rest: pack}); len(d.rest) > 0; {
		key, revision := d.check()
		value := d.field()
		if d.broken || !isCallerKey(key) || revision == 0 {
			return ErrMalformedPack
		}
		if err := visit(string(key), Row{Value: value, Revision: revision}); err != nil {
			return err
		}
	}
	return nil
}

// enterEra carries out the command's BeginEra, if it has one, and returns the result in the new era.
func (a *applier) enterEra(c *command, result Result) (Result, error) {
	if op(c.writes[0]) != opBeginEra {
		return result, nil
	}
	after, r, _ := decodeEra((&decoder{rest: c.writes}).write())
	era := max(a.era, after.Era()) + 1
	entered := era <= lastEra
	if entered && r != (Replacement{}) {
		var err error
		entered, err = a.replace(r, era)
		if err != nil {
			return Result{}, fmt.Errorf("replace the state: %w", err)
		}
	}
	if !entered {
		return Result{Outcome: Refused, Position: result.Position, FailedCheck: c.checkCount()}, nil
	}
	a.era = era
	result.Position = position(era, result.Position.Index(), int(result.Position&lastSlot))
	return result, nil
}

func (c *command) checkCount() (count int) {
	for range c.eachCheck() {
		count++
	}
	return count
}

// replace moves the applier to a new database. Until Store.adoptDatabase, a crash leaves the old one, and the log is
// replayed.
func (a *applier) replace(r Replacement, era uint16) (replaced bool, err error) {
	occupied := false
	err = scan(a.batch, Prefix(r.Vacant), func(string, Row) bool {
		occupied = true
		return false
	})
	if err != nil || occupied {
		return false, err
	}
	next, err := a.store.openDatabase(newDatabaseName(), false)
	if err != nil {
		return false, err
	}
	if err := a.fill(next, r, era); err != nil {
		next.abandon()
		if errors.Is(err, ErrMalformedPack) { // every replica finds the same, and none should stop for it
			return false, nil
		}
		return false, err
	}
	a.batch.Close()
	if a.successor != nil {
		a.successor.abandon()
	}
	a.batch, a.successor = next.NewIndexedBatch(), next
	a.cache.clear()
	return true, nil
}

func (a *applier) fill(into *database, r Replacement, era uint16) error {
	f := filler{store: a.store, batch: into.NewBatch()}
	defer f.batch.Close()
	kept := Prefix(r.Keep)
	for _, bounds := range []*pebble.IterOptions{{UpperBound: []byte(firstCallerKey)}, kept.bounds()} {
		if err := eachStored(a.batch, bounds, f.set); err != nil {
			return err
		}
	}
	var stored []byte
	err := eachStored(a.batch, Prefix(r.Staged).bounds(), func(_, staged []byte) error {
		return Unpack(staged[positionSize:], func(key string, row Row) error {
			if kept.contains(key) || row.Revision.Era() >= era {
				return ErrMalformedPack
			}
			stored = append(row.Revision.appendTo(stored[:0]), row.Value...)
			return f.set([]byte(key), stored)
		})
	})
	if err != nil {
		return err
	}
	return f.batch.Commit(pebble.NoSync)
}

// eachStored lends visit the keys and values within bounds, as the database holds them.
func eachStored(from pebble.Reader, bounds *pebble.IterOptions, visit func(key, stored []byte) error) error {
	return iterate(from, bounds, func(it *pebble.Iterator) error {
		for ok := it.First(); ok; ok = it.Next() {
			stored, err := it.ValueAndErr()
			if err == nil {
				err = visit(it.Key(), stored)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// filler writes to a database that nobody reads yet, a bounded batch at a time.
type filler struct {
	store *Store
	batch *pebble.Batch
}

func (f filler) set(key, stored []byte) error {
	if err := f.batch.Set(key, stored, nil); err != nil || f.batch.Len() < copyBatchBytes {
		return err
	}
	if err := f.batch.Commit(pebble.NoSync); err != nil {
		return err
	}
	f.batch.Reset()
	return f.store.health()
}

// adoptDatabase makes the applier's new database durable, and then current.
func (s *Store) adoptDatabase(a *applier) error {
	next := a.successor
	if err := s.flush(next); err != nil {
		return err
	}
	a.successor, next.applier = nil, a
	return s.switchTo(next)
}
