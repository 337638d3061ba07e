package erasure

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	methodPurged = "erasure.purged"
	// answerTime is how long a member has to say whether it has purged. It does not wait for the purge.
	answerTime = 2 * time.Second
	// failurePause is the rest after a purge that failed.
	failurePause = 5 * time.Second
)

// awaitDisks ends the erasure once every member has purged what was deleted before this step.
//
// No member's word is stored, because it does not last: a snapshot from one that has not purged brings the bytes back.
// For the same reason it takes two rounds, of which the first shows that no member can send such a snapshot any more.
func (j *job) awaitDisks(ctx context.Context) error {
	roster, through := j.Node.Roster(), j.state.Progress.Began
	waiting := j.unpurged(ctx, roster, through)
	if len(waiting) == 0 {
		waiting = j.unpurged(ctx, roster, through)
	}
	switch {
	case len(waiting) == 0:
		return j.commit(ctx, func(tx *rows.Tx) {
			// A member that has joined or restarted since has not been asked.
			if asked := roster.Unchanged(); tx.Get(asked.Key).Revision == asked.Revision {
				j.finish(tx)
			}
		})
	case slices.Equal(waiting, j.state.Progress.Waiting):
		return nil
	}
	return j.commit(ctx, func(*rows.Tx) { j.state.Progress.Waiting = waiting })
}

// unpurged names the members that do not say that their files are clean. Asking has them begin to purge.
func (e *Eraser) unpurged(ctx context.Context, roster *cluster.Roster, through fsm.Position) (names []string) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	members := roster.Members()
	clean := make([]bool, len(members))
	var asking sync.WaitGroup
	for i, member := range members {
		asking.Go(func() {
			answer, err := e.Node.Call(ctx, member, methodPurged, []byte(through.Key()))
			clean[i] = err == nil && string(answer) == "true"
		})
	}
	asking.Wait()
	for i, member := range members {
		if !clean[i] {
			names = append(names, member.Name)
		}
	}
	return names
}

func (e *Eraser) servePurged(_ context.Context, request []byte) ([]byte, error) {
	through := fsm.PositionOf(string(request))
	purged := e.Node.Purged() >= through
	if !purged {
		select {
		case e.wanted <- through:
		default: // the leader asks again
		}
	}
	// A damaged node keeps its old files aside until it has been rebuilt.
	return json.Marshal(purged && e.Node.Damage() == "")
}

// Run purges this node's files when the leader asks, until ctx ends. A purge rewrites them all, and serves every
// erasure that has come so far. It is followed by a rest as long as itself, so that no org can keep a disk busy.
func (e *Eraser) Run(ctx context.Context) {
	for {
		var through fsm.Position
		select {
		case through = <-e.wanted:
		case <-ctx.Done():
			return
		}
		began := time.Now()
		err := e.Node.Purge(ctx, through)
		rest := time.Since(began)
		if err != nil && ctx.Err() == nil {
			e.Log.Warn("could not clear this node's files for an erasure, and will try again", "error", err)
			rest = failurePause
		}
		select {
		case <-time.After(rest):
		case <-ctx.Done():
		}
	}
}
