package store_test

import (
	"context"
	"errors"
	"testing"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/cluster/clustertest"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/store"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

func TestCommit(t *testing.T) {
	node := clustertest.Start(t, 1, clustertest.Options{}).Running()[0]
	log := store.WithRetry(node.Node, store.UntilQuorum)
	errNo := errors.New("no")

	// commit checks how a transaction ends, and how often it was built.
	commit := func(t *testing.T, tr store.Transaction, want error, wantAttempts int) fsm.Position {
		t.Helper()
		attempts, build := 0, tr.Build
		tr.Await = true
		tr.Build = func(tx *rows.Tx) error {
			attempts++
			return build(tx)
		}
		position, err := store.Commit(t.Context(), log, tr)
		if !errors.Is(err, want) || attempts != wantAttempts {
			t.Fatalf("got %v after %d attempts, want %v after %d", err, attempts, want, wantAttempts)
		}
		return position
	}
	put := func(key, value string) func(*rows.Tx) error {
		return func(tx *rows.Tx) error {
			tx.Put(key, []byte(value))
			return nil
		}
	}
	write := func(t *testing.T, value string) { commit(t, store.Transaction{Build: put(t.Name(), value)}, nil, 1) }
	expect := func(t *testing.T, want string) {
		t.Helper()
		if row, err := node.Store().Get(t.Name()); err != nil || string(row.Value) != want {
			t.Errorf("the row is %q (%v), want %q", row.Value, err, want)
		}
	}

	t.Run("a refusal on an old read is decided again", func(t *testing.T) {
		commit(t, store.Transaction{Build: func(tx *rows.Tx) error {
			row := tx.Get(t.Name())
			if row.Revision == 0 {
				write(t, "theirs")
				return errNo
			}
			return put(t.Name(), string(row.Value)+" and ours")(tx)
		}}, nil, 2)
		expect(t, "theirs and ours")
	})
	t.Run("a refusal writes nothing", func(t *testing.T) {
		commit(t, store.Transaction{Build: func(tx *rows.Tx) error {
			tx.Put(t.Name(), []byte("x"))
			return errNo
		}}, errNo, 1)
		expect(t, "")
	})
	t.Run("a failed guard gives its own error", func(t *testing.T) {
		commit(t, store.Transaction{Build: put(t.Name(), "x"), Guards: []store.Guard{
			{Err: errors.New("left out")},
			{Check: fsm.Check{Key: "absent"}, Err: errors.New("holds")},
			{Check: fsm.Check{Key: "absent", Revision: 1}, Err: errNo},
		}}, errNo, 1)
		expect(t, "")
	})
	t.Run("an ID applies once", func(t *testing.T) {
		id := node.Store().NewID()
		commit(t, store.Transaction{ID: id, Build: put(t.Name(), "first")}, nil, 1)
		commit(t, store.Transaction{ID: id, Build: put(t.Name(), "second")}, store.ErrAppliedEarlier, 1)
		expect(t, "first")
	})
	t.Run("an old ID expires", func(t *testing.T) {
		tr := store.Transaction{ID: fsm.ID{15: 1}, Build: put(t.Name(), "x")}
		commit(t, tr, store.ErrExpired, 1)
		tr.OnExpired = func(fsm.Position) error { return errNo }
		commit(t, tr, errNo, 1)
		expect(t, "")
	})
	t.Run("conflicts are bounded", func(t *testing.T) {
		tr := store.Transaction{Build: func(tx *rows.Tx) error {
			tx.Get(t.Name())
			write(t, "theirs")
			return nil
		}}
		commit(t, tr, store.ErrContended, 32)
		tr.OnConflict = func() error { return errNo }
		commit(t, tr, errNo, 1)
	})
	t.Run("no writes may spare the log", func(t *testing.T) {
		tr := store.Transaction{Build: func(*rows.Tx) error { return nil }}
		asked := commit(t, tr, nil, 1)
		tr.SkipIfNoWrites = true
		if spared := commit(t, tr, nil, 1); asked == 0 || spared != 0 {
			t.Errorf("positions %v and %v, want only the second to be zero", asked, spared)
		}
	})
}

func TestUntilQuorumRetriesOnlyForAQuorum(t *testing.T) {
	results := []error{cluster.ErrNoQuorum, context.Canceled, nil}
	err := store.UntilQuorum(t.Context(), func() error {
		next := results[0]
		results = results[1:]
		return next
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the first error that is not for a quorum", err)
	}
}
