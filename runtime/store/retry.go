package store

import (
	"context"
	"errors"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
)

const quorumPause = 100 * time.Millisecond

// Retry calls try until it succeeds, or is not worth calling again.
type Retry func(ctx context.Context, try func() error) error

// WithRetry returns a Log that makes each of its calls under retry. A commit is sent again as the same bytes, so it
// takes effect at most once.
func WithRetry(log Log, retry Retry) Log { return retrying{log, retry} }

type retrying struct {
	Log
	retry Retry
}

func (r retrying) Commit(ctx context.Context, cmd *fsm.Command) (result fsm.Result, err error) {
	err = r.retry(ctx, func() (err error) {
		result, err = r.Log.Commit(ctx, cmd)
		return err
	})
	return result, err
}

func (r retrying) Barrier(ctx context.Context) error {
	return r.retry(ctx, func() error { return r.Log.Barrier(ctx) })
}

func (r retrying) Await(ctx context.Context, p fsm.Position) error {
	return r.retry(ctx, func() error { return r.Log.Await(ctx, p) })
}

// UntilQuorum is a [Retry] that waits for a quorum until ctx ends. It reports a deadline as cluster.ErrNoQuorum.
func UntilQuorum(ctx context.Context, try func() error) error {
	err := try()
	for errors.Is(err, cluster.ErrNoQuorum) && ctx.Err() == nil {
		select {
		case <-time.After(quorumPause):
		case <-ctx.Done():
		}
		err = try()
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return cluster.ErrNoQuorum
	}
	return err
}
