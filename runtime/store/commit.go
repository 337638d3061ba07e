// Package store has the loop by which the runtime changes its rows: build a command from the local replica, commit
// it, and build it again if a row that it read has changed. The packages beneath it say what the rows are.
//
// It is internal to Wardrik and may change in any release.
package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// maxAttempts bounds how often a transaction is built.
const maxAttempts = 32

// The ways in which a transaction fails that are no fault of the cluster's.
var (
	// ErrContended means that the rows changed under every attempt. Nothing was written.
	ErrContended = errors.New("the rows that the transaction reads keep changing")
	// ErrExpired means that the command reached the log too late for it to tell whether a copy had come before.
	ErrExpired = errors.New("the command is too old")
	// ErrAppliedEarlier means that another command with the transaction's ID has taken effect.
	ErrAppliedEarlier = errors.New("the operation has already taken effect")
)

// Log is the replicated log and this node's replica of it. A *cluster.Node is one, which fails at once without a
// quorum. [WithRetry] makes one that waits.
type Log interface {
	Store() *fsm.Store
	Commit(ctx context.Context, cmd *fsm.Command) (fsm.Result, error)
	Barrier(ctx context.Context) error
	Await(ctx context.Context, p fsm.Position) error
}

// Guard is a check that building again cannot mend, such as "this node still owns the conversation".
type Guard struct {
	// Check is left out if it is zero.
	Check fsm.Check
	// Err is what Commit returns when the check fails.
	Err error
}

// Transaction is a change to the rows. Only Build is required.
type Transaction struct {
	// Build reads and writes through tx, afresh on each attempt. An error is a refusal: the writes are dropped, but
	// the reads still go through the log, so that no refusal is decided on an old replica. To give up without asking
	// the log, call tx.Fail.
	Build func(tx *rows.Tx) error
	// Guards are checked in order, before the rows that Build reads.
	Guards []Guard
	// ID, unless zero, is every attempt's command ID. The log applies at most one command with an ID, from any node.
	ID fsm.ID
	// SkipIfNoWrites spares the log an attempt that writes nothing. It is for work that no caller waits on.
	SkipIfNoWrites bool
	// Await has Commit return only once the local replica shows the writes.
	Await bool
	// OnConflict runs before each further attempt, once the replica has caught up. An error ends the transaction.
	OnConflict func() error
	// OnExpired runs when the log finds the command too old, at that position. It returns nil if it is safe to make a
	// further attempt. Without it, Commit returns ErrExpired.
	OnExpired func(at fsm.Position) error
}

// Commit carries out a transaction. It returns the command's position, which is zero if the log was spared, and
// Build's refusal if there was one. After an error from log, the outcome is unknown.
func Commit(ctx context.Context, log Log, t Transaction) (fsm.Position, error) {
	for range maxAttempts {
		tx, guardErrs := t.begin(log.Store())
		refusal := t.Build(tx)
		if err := tx.Err(); err != nil {
			return 0, err
		}
		if refusal != nil {
			tx.DropWrites()
		}
		if t.SkipIfNoWrites && !tx.HasWrites() {
			return 0, refusal
		}

		result, err := log.Commit(ctx, &tx.Command)
		if err != nil {
			return 0, err
		}
		if result.Outcome == fsm.Applied {
			if t.Await && tx.HasWrites() {
				return result.Position, log.Await(ctx, result.Position)
			}
			return result.Position, refusal
		}
		if err := t.finalError(result, guardErrs); err != nil {
			return 0, err
		}
		if err := t.catchUp(ctx, log); err != nil {
			return 0, err
		}
	}
	return 0, ErrContended
}

// usualChecks is room for the checks of most commands.
const usualChecks = 8

// begin starts an attempt with the guards as its first checks. guardErrs[i] is the error for tx.Checks[i].
func (t *Transaction) begin(replica *fsm.Store) (tx *rows.Tx, guardErrs []error) {
	id := t.ID
	if id == (fsm.ID{}) {
		id = replica.NewID()
	}
	tx = rows.NewTx(replica, id)
	tx.Checks = make([]fsm.Check, 0, usualChecks)
	guardErrs = make([]error, 0, len(t.Guards))
	for _, guard := range t.Guards {
		if guard.Check != (fsm.Check{}) {
			tx.Checks = append(tx.Checks, guard.Check)
			guardErrs = append(guardErrs, guard.Err)
		}
	}
	return tx, guardErrs
}

// finalError says why a command that was not applied ends the transaction. It is nil if another attempt may follow.
func (t *Transaction) finalError(result fsm.Result, guardErrs []error) error {
	switch result.Outcome {
	case fsm.Refused:
		if result.FailedCheck < len(guardErrs) {
			return guardErrs[result.FailedCheck]
		}
		return nil
	case fsm.Expired:
		if t.OnExpired == nil {
			return ErrExpired
		}
		return t.OnExpired(result.Position)
	case fsm.AppliedEarlier:
		return ErrAppliedEarlier
	default:
		return fmt.Errorf("commit: %v", result.Outcome)
	}
}

func (t *Transaction) catchUp(ctx context.Context, log Log) error {
	if err := log.Barrier(ctx); err != nil {
		return err
	}
	if t.OnConflict == nil {
		return nil
	}
	return t.OnConflict()
}
