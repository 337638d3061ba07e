package api

import (
	"context"
	"fmt"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/auth/vault"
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
func (svc *Service) KeepSealed(ctx context.Context) {
	keyIDs := svc.keys.IDs()
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for done := (*cluster.Roster)(nil); len(keyIDs) > 1; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		roster := svc.node.Roster()
		if roster == done || !svc.node.IsLeader() || !roster.SealsWith(keyIDs[0]) {
			continue
		}
		if err := svc.resealAll(ctx); err != nil {
			svc.log.Debug("reseal", "error", err)
		} else {
			done = roster
		}
	}
}

func (svc *Service) resealAll(ctx context.Context) error {
	if err := svc.node.Barrier(ctx); err != nil {
		return err
	}
	for _, prefix := range rows.SealedPrefixes() {
		for keys, more := fsm.Prefix(prefix), true; more; {
			tx := rows.NewTx(svc.store, svc.store.NewID())
			if keys, more = svc.resealSome(tx, keys); tx.Err() != nil {
				return tx.Err()
			}
			if !tx.HasWrites() {
				continue
			}
			// A refusal means that a row was written meanwhile. The next pass has less to do.
			if result, err := svc.node.Commit(ctx, &tx.Command); err != nil {
				return err
			} else if result.Outcome != fsm.Applied {
				return fmt.Errorf("commit: %v", result.Outcome)
			}
		}
	}
	return nil
}

// resealSome adds one bounded step to tx, and returns the keys that it did not get to.
func (svc *Service) resealSome(tx *rows.Tx, keys fsm.Range) (rest fsm.Range, more bool) {
	sealer, size := svc.resolver.Vault, 0
	tx.Scan(keys, func(key string, row fsm.Row) bool {
		if sealer.Current(row.Value) {
			return true
		}
		plain, err := sealer.Open(key, row.Value)
		if err != nil {
			svc.log.Warn("a sealed value cannot be moved to the new key", "row", key, "error", err)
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

// countSealedByOthers counts the rows that some other key than this one has sealed.
func countSealedByOthers(r *rows.Reader, keyID string) (count int) {
	for _, prefix := range rows.SealedPrefixes() {
		r.Scan(fsm.Prefix(prefix), func(_ string, row fsm.Row) bool {
			if vault.KeyID(row.Value) != keyID {
				count++
			}
			return true
		})
	}
	return count
}
