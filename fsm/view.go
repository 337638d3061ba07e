package fsm

import (
	"fmt"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// View is a [Reader] of the state at one position. It is safe for concurrent use, and outlives a restore. It keeps
// old rows on disk, so close it soon.
type View struct {
	store    *Store
	snapshot *pebble.Snapshot
	position Position
	err      error // why the view could not be opened
	closed   atomic.Bool
	users    refCount
}

// View opens a view of the newest state. If that fails, its reads say why.
func (s *Store) View() *View {
	db, err := s.acquire()
	if err != nil {
		return &View{err: err}
	}
	v := &View{store: s, snapshot: db.NewSnapshot()}
	v.users.start(func() {
		v.snapshot.Close()
		db.release()
	})
	p, err := readProgress(v.snapshot)
	if err == nil {
		v.position = p.applied
		err = s.addView(v)
	}
	if err != nil {
		v.users.release()
		return &View{err: fmt.Errorf("open view: %w", s.checkRead(err))}
	}
	return v
}

// Position is the end of the last entry that the view shows. It shows nothing later.
func (v *View) Position() Position { return v.position }

// Get implements [Reader].
func (v *View) Get(key string) (Row, error) {
	if err := v.acquire(); err != nil {
		return Row{}, err
	}
	defer v.users.release()
	row, err := get(v.snapshot, key)
	return row, v.store.checkRead(err)
}

// Scan implements [Reader].
func (v *View) Scan(r Range, visit func(key string, row Row) (more bool)) error {
	if err := v.acquire(); err != nil {
		return err
	}
	defer v.users.release()
	return v.store.checkRead(scan(v.snapshot, r, visit))
}

// Close ends the view; later reads return [ErrClosed]. It may be called more than once.
func (v *View) Close() {
	if v.err == nil && v.closed.CompareAndSwap(false, true) {
		v.store.removeView(v)
		v.users.release()
	}
}

func (v *View) acquire() error {
	if v.err == nil && (v.closed.Load() || !v.users.acquire()) {
		return ErrClosed
	}
	return v.err
}

func (s *Store) addView(v *View) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db == nil {
		return ErrClosed
	}
	s.views[v] = struct{}{}
	return nil
}

func (s *Store) removeView(v *View) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.views, v)
}
