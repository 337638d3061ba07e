package scheduler

import (
	"context"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/cluster/keyring"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/auth/vault"
	"github.com/wardrikd/wardrik/runtime/store"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// One command of a key rotation reseals up to resealRows rows, and stops at resealBytes.
const (
	resealRows  = 128
	resealBytes = 256 << 10
)

// KeepSealed has the leader reseal what older keys have sealed, once every member seals with its own first key.
//
// After a pass nothing sealed by an older key can appear, unless a node starts with other keys or a backup is
// restored. Both change the roster, so there is one pass for each roster.
func (s *Scheduler) KeepSealed(keys keyring.Keyring) {
	keyIDs, sealer := keys.IDs(), vault.New(keys)
	if len(keyIDs) < 2 {
		return
	}
	var done *cluster.Roster
	s.Every(sweepInterval, func(ctx context.Context) {
		roster := s.node.Roster()
		if roster == done || !roster.SealsWith(keyIDs[0]) {
			return
		}
		if err := s.resealAll(ctx, sealer); err != nil {
			s.log.Debug("reseal", "error", err)
			return
		}
		done = roster
	})
}

func (s *Scheduler) resealAll(ctx context.Context, sealer *vault.Vault) error {
	if err := s.node.Barrier(ctx); err != nil {
		return err
	}
	for _, prefix := range rows.SealedPrefixes() {
		for keys, more := fsm.Prefix(prefix), true; more; {
			var rest fsm.Range
			_, err := store.Commit(ctx, s.node, store.Transaction{
				SkipIfNoWrites: true,
				Build: func(tx *rows.Tx) error {
					rest, more = s.resealSome(tx, sealer, keys)
					return nil
				},
			})
			if err != nil {
				return err
			}
			keys = rest
		}
	}
	return nil
}

// resealSome adds one bounded step to tx, and returns the keys that it did not get to.
func (s *Scheduler) resealSome(tx *rows.Tx, sealer *vault.Vault, keys fsm.Range) (rest fsm.Range, more bool) {
	size := 0
	tx.Scan(keys, func(key string, row fsm.Row) bool {
		if sealer.Current(row.Value) {
			return true
		}
		plain, err := sealer.Open(key, row.Value)
		if err != nil {
			s.log.Warn("a sealed value cannot be moved to the new key", "row", key, "error", err)
			return true
		}
		tx.Require(key, row.Revision)
		tx.PutSealed(sealer, key, plain)
		size += len(row.Value)
		rest, more = keys.After(key), len(tx.Checks) == resealRows || size >= resealBytes
		return !more
	})
	return rest, more
}
