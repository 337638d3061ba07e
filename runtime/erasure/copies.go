package erasure

import (
	"context"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// awaitCopies waits for the forks and imports that are under way, whose rows no search sees. A fork of what has just
// been erased fails, and takes its rows with it. The wait never turns back, so new copies cannot keep it from its end.
func (j *job) awaitCopies(ctx context.Context) (ended bool, err error) {
	keys := fsm.Prefix(rows.Copies)
	awaited := string(j.state.Progress.After)
	keys.From = max(keys.From, awaited)
	first, err := rows.FirstKeys(j.store, keys, 1)
	switch {
	case err != nil || len(first) == 0:
		return err == nil, err
	case first[0] == awaited:
		return false, nil
	}
	return false, j.commit(ctx, func(*rows.Tx) { j.state.Progress.After = []byte(first[0]) })
}
