// Package erasure removes all that a person or an org has, down to the bytes on every member's disk.
//
// An erasure is a row that names a step and a place within it. The leader does a bounded piece of the step, and commits
// the new place under a check on that row. Every piece may be done twice, so a new leader simply goes on from the row.
//
// It is internal to Wardrik and may change in any release.
package erasure

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/oauth"
	"github.com/wardrikd/wardrik/runtime/conversation"
	"github.com/wardrikd/wardrik/runtime/routing"
	"github.com/wardrikd/wardrik/runtime/store"
	"github.com/wardrikd/wardrik/runtime/store/blob"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	// Interval is how often the leader should call Advance.
	Interval = 250 * time.Millisecond
	// keptFor is how long an erasure can be read after it is done.
	keptFor = 30 * 24 * time.Hour
	// pieceTime bounds one piece of a step, so that an erasure which hangs holds up no other for long.
	pieceTime = 2 * time.Minute
	// pageRows bounds the rows that are held at once, and that one command changes.
	pageRows = 256
)

// A step does one piece of its work at each call. It moves on with job.next.
type step struct {
	name string
	do   func(*job, context.Context) error
}

// steps is in order. First go the things that can write more: tokens, inputs, agents and running conversations.
func steps() []step {
	return []step{
		{"tokens", (*job).revokeTokens},
		{"inputs", (*job).awaitInputs},
		{"agents", (*job).forgetAgents},
		{"conversations", (*job).searchOthers},
		{"sign-ins", (*job).removeSignIns},
		{"records", (*job).removeRecords},
		{"bucket", (*job).awaitBucket},
		{"disks", (*job).awaitDisks},
	}
}

// A Hook removes an owner's rows from an agent that stays. If it reports more, it is called again after the commit.
type Hook func(tx *rows.Tx, agent rows.Agent, owner Owner) (more bool)

// Config is the parts of a node that an Eraser uses.
type Config struct {
	Node    *cluster.Node
	Router  *routing.Router
	Blobs   *blob.Store
	SignIns *oauth.Service
	Hooks   []Hook
	Log     *slog.Logger
	// DeleteFile removes a file of a workspace, with what is kept beside it.
	DeleteFile func(tx *rows.Tx, agent rows.Agent, path string) error
	// Probe, unless nil, is called before each piece of a step, and between the commits of one. It is for tests.
	Probe func(context.Context, conversation.Point)
}

// Eraser is one node's part in erasures.
type Eraser struct {
	Config
	store *fsm.Store
	// wanted has a position through which the leader waits for this node to purge.
	wanted chan fsm.Position
	// failures has the last error of each erasure that Advance met, so that one which repeats is logged once.
	failures map[string]string
}

// New registers an Eraser with a node that has not started yet.
func New(cfg Config) *Eraser {
	e := &Eraser{Config: cfg, store: cfg.Node.Store(), wanted: make(chan fsm.Position, 1)}
	cfg.Node.Handle(methodPurged, e.servePurged)
	return e
}

// Advance is the leader's job. It gives the pending erasures a piece each, for as long as any gets further.
func (e *Eraser) Advance(ctx context.Context) {
	for further := true; further && e.Node.IsLeader(); {
		further = false
		failures := map[string]string{}
		page := rows.NewReader(e.store).Page(fsm.Prefix(rows.PendingErasures), allPending)
		// A step takes a row's absence for proof, so the replica must be current.
		if len(page) > 0 && e.Node.Barrier(ctx) != nil {
			return
		}
		for _, pending := range page {
			id := string(pending.Value)
			moved, err := e.advance(ctx, id)
			further = further || moved && err == nil
			if err == nil || errors.Is(err, errOvertaken) || ctx.Err() != nil {
				continue
			}
			failures[id] = err.Error()
			if failures[id] != e.failures[id] {
				e.Log.Warn("an erasure is held up, and will be tried again", "erasure", id, "error", err)
			}
		}
		e.failures = failures
	}
}

func (e *Eraser) advance(ctx context.Context, id string) (moved bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, pieceTime)
	defer cancel()
	j, r := &job{Eraser: e}, rows.NewReader(e.store)
	loaded := r.Load(rows.ErasureKey(id), &j.state)
	at := j.stepIndex()
	if r.Err() != nil || at < 0 {
		return false, r.Err()
	}
	j.revision, j.owner = loaded, Owner(j.state.Owner)
	j.state.Progress.Began = cmp.Or(j.state.Progress.Began, loaded)
	e.probe(ctx, "before erasing "+j.state.Step)
	err = steps()[at].do(j, ctx)
	return j.revision != loaded, err
}

func (e *Eraser) probe(ctx context.Context, point string) {
	if e.Probe != nil {
		e.Probe(ctx, conversation.Point{Name: point})
	}
}

// Expire is the handler of rows.DoneErasures.
func (e *Eraser) Expire(ctx context.Context, key, id string) {
	// The row stays, so a failure is tried again.
	_, _ = store.Commit(ctx, e.Node, store.Transaction{Build: func(tx *rows.Tx) error {
		tx.DeleteErasure(id)
		tx.Delete(key)
		return nil
	}})
}

// job is one piece of work on an erasure, whose row is at revision.
type job struct {
	*Eraser
	state    rows.Erasure
	revision fsm.Position
	owner    Owner
}

var errOvertaken = errors.New("the erasure was begun again, or another leader has gone on with it")

func (j *job) stepIndex() int {
	return slices.IndexFunc(steps(), func(s step) bool { return s.name == j.state.Step })
}

// commit saves the state as change leaves it, with what change writes.
func (j *job) commit(ctx context.Context, change func(*rows.Tx)) error {
	before, key := j.state, rows.ErasureKey(j.state.ID)
	position, err := store.Commit(ctx, j.Node, store.Transaction{
		Guards: []store.Guard{{Check: fsm.Check{Key: key, Revision: j.revision}, Err: errOvertaken}},
		Await:  true,
		Build: func(tx *rows.Tx) error {
			j.state = before
			change(tx)
			tx.Save(key, j.state)
			return nil
		},
	})
	if err == nil {
		j.revision = position
	}
	return err
}

// next goes on to the following step.
func (j *job) next() {
	j.state.Step, j.state.Progress = steps()[j.stepIndex()+1].name, rows.ErasureProgress{}
}

// endPass goes on only after a pass that found nothing, since what a pass finds may have made more behind it.
func (j *job) endPass() {
	if p := j.state.Progress; p.Found {
		j.state.Progress = rows.ErasureProgress{Began: p.Began, Passes: p.Passes + 1}
	} else {
		j.next()
	}
}

func (j *job) finish(tx *rows.Tx) {
	now := wall.Now().UTC().Truncate(time.Millisecond)
	j.state.Step, j.state.Progress, j.state.Done = "", rows.ErasureProgress{}, now
	tx.Delete(rows.PendingErasures + j.state.Owner)
	tx.Put(rows.DoneErasures.At(now.Add(keptFor), j.state.ID), nil)
	eventlog.AppendAct(tx, now, eventlog.Erased, eventlog.Act{
		By: protocol.Ref{ID: j.state.By}, Owner: j.state.Owner, Erasure: &protocol.Ref{ID: j.state.ID},
	})
}
