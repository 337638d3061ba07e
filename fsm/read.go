package fsm

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
)

// Row is a stored value.
type Row struct {
	// Value is the caller's to keep.
	Value []byte
	// Revision is the position of the command that last wrote the row. Zero means that there is no row.
	Revision Position
}

// Reader reads one replica, which may be behind the log.
type Reader interface {
	// Get returns the row at key. An absent row is the zero Row, not an error.
	Get(key string) (Row, error)
	// Scan visits the rows in r, as they were when it began, until visit returns false. Visit may read too.
	Scan(r Range, visit func(key string, row Row) (more bool)) error
}

// Get implements [Reader] on the newest state.
func (s *Store) Get(key string) (Row, error) {
	db, err := s.acquire()
	if err != nil {
		return Row{}, err
	}
	defer db.release()
	if row, cached := db.applier.cache.get(key, s.Applied()); cached {
		return row, nil
	}
	row, err := get(db.DB, key)
	return row, s.checkRead(err)
}

// Revision is Get for a caller that keeps the row, and often asks whether it has changed. It caches the answer.
func (s *Store) Revision(key string) (Position, error) {
	applied := s.Applied() // before the database, which a restore may replace
	db, err := s.acquire()
	if err != nil {
		return 0, err
	}
	defer db.release()
	if revision, cached := db.applier.cache.revision(key, applied); cached {
		return revision, nil
	}
	row, err := get(db.DB, key)
	// The row is current if nothing has been applied since, and none can be while the lock is held.
	if err == nil && isCallerKey(key) && s.writing.TryLock() {
		if s.Applied() == applied {
			db.applier.cache.add([]byte(key), row, applied)
		}
		s.writing.Unlock()
	}
	return row.Revision, s.checkRead(err)
}

// Scan implements [Reader] on the newest state.
func (s *Store) Scan(r Range, visit func(key string, row Row) (more bool)) error {
	db, err := s.acquire()
	if err != nil {
		return err
	}
	defer db.release()
	return s.checkRead(scan(db.DB, r, visit))
}

func get(from pebble.Reader, key string) (row Row, err error) {
	if !isCallerKey(key) {
		return Row{}, nil
	}
	err = lookUp(from, []byte(key), func(stored []byte) (err error) {
		row, err = decodeRow(bytes.Clone(stored))
		return err
	})
	if err != nil {
		return Row{}, fmt.Errorf("read row: %w", err)
	}
	return row, nil
}

func scan(from pebble.Reader, r Range, visit func(string, Row) bool) error {
	if r.isEmpty() {
		return nil
	}
	first, next := (*pebble.Iterator).First, (*pebble.Iterator).Next
	if r.Reverse {
		first, next = (*pebble.Iterator).Last, (*pebble.Iterator).Prev
	}
	err := iterate(from, r.bounds(), func(it *pebble.Iterator) error {
		for ok := first(it); ok; ok = next(it) {
			stored, err := it.ValueAndErr()
			if err != nil {
				return err
			}
			if row, err := decodeRow(bytes.Clone(stored)); err != nil || !visit(string(it.Key()), row) {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("scan rows: %w", err)
	}
	return nil
}

// iterate lends an iterator to use, and reports an error that ended the iteration early.
func iterate(from pebble.Reader, bounds *pebble.IterOptions, use func(*pebble.Iterator) error) (err error) {
	it, err := from.NewIter(bounds)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, it.Close()) }()
	return use(it)
}
