package cold

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/fsm/wall"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/store/blob"
	"github.com/wardrikd/wardrik/runtime/store/config"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const (
	// segmentBytes is where a segment ends. Warming one is a single command.
	segmentBytes = 1 << 20
	// leastWhileActive is how many bytes of old events a conversation that is still in use gathers before they move.
	leastWhileActive = 256 << 10
	// keysAtOnce bounds the keys that a pass reads ahead, so that it holds no iterator while it waits for the bucket.
	keysAtOnce = 256

	passesPerAge  = 8
	longestPause  = time.Hour
	failurePause  = time.Minute
	shortestPause = time.Second
)

// Mover is the leader's job of moving data to the bucket. It passes over every conversation several times in the
// span after which data is cold, so a sleeping conversation needs no row in a queue.
type Mover struct {
	Node     *cluster.Node
	Blobs    *blob.Store
	Settings *config.Cache
	Log      *slog.Logger

	// The next pass is due at next, or as soon as Settings is at another revision.
	next     time.Time
	revision fsm.Position
}

// Run makes a pass if one is due.
func (m *Mover) Run(ctx context.Context) {
	current := m.Settings.Read(rows.NewReader(m.Node.Store()))
	if current.ObjectStore == nil || current.Revision == m.revision && time.Now().Before(m.next) {
		return
	}
	age := settings.ColdAfter(*current.ObjectStore)
	pause := min(max(age/passesPerAge, shortestPause), longestPause)
	err := m.pass(ctx, wall.Now().Add(-age))
	if err == nil {
		err = m.Blobs.SweepOrphans(ctx)
	}
	if err != nil && ctx.Err() == nil {
		m.Log.Warn("could not move cold data to the object store; it stays on the nodes for now", "error", err)
		pause = min(pause, failurePause)
	}
	m.next, m.revision = time.Now().Add(pause), current.Revision
}

func (m *Mover) pass(ctx context.Context, cutoff time.Time) error {
	return m.eachKey(ctx, rows.Agents, func(id string) error {
		r := rows.NewReader(m.Node.Store())
		agent := rows.ParseConversation(id + "\x00" + string(r.Get(rows.Agents+id).Value)).Agent
		if err := errors.Join(r.Err(), m.moveChunks(ctx, agent.FileBlobs())); err != nil {
			return err
		}
		return m.eachKey(ctx, agent.Heads(), func(name string) error {
			return m.moveConversation(ctx, agent.Conversation(name), cutoff)
		})
	})
}

// eachKey visits what follows a prefix in the keys under it. Damage to one's rows does not hold up the others.
func (m *Mover) eachKey(ctx context.Context, prefix string, visit func(rest string) error) error {
	for keys := fsm.Prefix(prefix); ctx.Err() == nil && m.Node.IsLeader(); {
		batch, err := rows.FirstKeys(m.Node.Store(), keys, keysAtOnce)
		if err != nil {
			return err
		}
		for _, key := range batch {
			err := visit(key[len(prefix):])
			if errors.Is(err, rows.ErrDamaged) {
				m.Log.Error("damaged rows stay on the nodes", "error", err)
			} else if err != nil {
				return err
			}
			keys = keys.After(key)
		}
		if len(batch) < keysAtOnce {
			break
		}
	}
	return ctx.Err()
}

// moveChunks moves the blobs that were stored while there was no bucket, or it was down.
func (m *Mover) moveChunks(ctx context.Context, prefix string) error {
	r, stored := rows.NewReader(m.Node.Store()), map[string]rows.Blob{}
	r.Blobs(fsm.Prefix(prefix), func(key string, each rows.Blob) bool {
		stored[key] = each
		return true
	})
	for key, each := range stored {
		if err := m.Blobs.MoveToBucket(ctx, key, each); err != nil {
			return err
		}
	}
	return r.Err()
}

func (m *Mover) moveConversation(ctx context.Context, c rows.Conversation, cutoff time.Time) error {
	if err := commit(ctx, m.Node, func(tx *rows.Tx) { expireSegments(tx, c) }); err != nil {
		return err
	}
	for _, series := range []rows.Series{rows.EventSeries, rows.HistorySeries, rows.RunSeries} {
		if err := m.moveSeries(ctx, c, series, cutoff); err != nil {
			return err
		}
	}
	return m.moveChunks(ctx, c.Blobs())
}

// expireSegments removes the segments whose rows would all be gone, had they stayed on the nodes. Runs go once they
// have been cleared, and retention has passed the run after them.
func expireSegments(tx *rows.Tx, c rows.Conversation) {
	eventlog.DeleteSegments(tx, c, eventlog.SweptFrom(&tx.Reader, c))
	if _, anyCold := tx.FirstKey(fsm.Prefix(c.Segments(rows.RunSeries))); !anyCold {
		return
	}
	next, found := tx.FirstKey(fsm.Prefix(c.Series(rows.RunSeries)))
	if found && tx.Get(next).Revision <= eventlog.SweptFrom(&tx.Reader, c) {
		shown := c.Segment(rows.RunSeries, tx.Head(c).FirstShown)
		tx.DeleteBlobs(c.Segments(rows.RunSeries), func(key string) bool { return key >= shown })
	}
}

func (m *Mover) moveSeries(ctx context.Context, c rows.Conversation, series rows.Series, cutoff time.Time) error {
	for {
		next, err := m.nextSegment(c, series, cutoff)
		if err != nil || next.pack == nil {
			return err
		}
		moved, err := m.move(ctx, c, series, next)
		if err != nil || !moved {
			return err
		}
	}
}

// segment is the oldest rows of a series, packed, and the checks that they are still the ones to move.
type segment struct {
	pack        []byte
	first, last string
	checks      []fsm.Check
}

// nextSegment has no pack if nothing should move.
func (m *Mover) nextSegment(c rows.Conversation, series rows.Series, cutoff time.Time) (next segment, err error) {
	view := m.Node.Store().View()
	defer view.Close()
	r := rows.NewReader(view)
	head := r.Head(c)
	_, awake := m.Node.Roster().Live(head.Owner)
	newestBatch, at := newest(r, c.Events())
	dormant := !awake && head.Run == nil && head.Pending() == 0 && isOld(r, at, cutoff)

	// The newest batch and run stay. They say when the conversation was last used, and a damaged head is rebuilt
	// from them.
	keys := fsm.Prefix(c.Series(series))
	switch {
	case series == rows.EventSeries:
		keys = keys.Before(newestBatch)
	case !dormant:
		return segment{}, r.Err()
	case series == rows.RunSeries:
		newestRun, _ := newest(r, c.Series(series))
		keys = keys.Before(newestRun)
	default:
		next.checks = []fsm.Check{{Key: c.Head(), Revision: head.Revision}}
	}
	r.Scan(keys, func(key string, row fsm.Row) bool {
		if series == rows.EventSeries && !isOld(r, row, cutoff) {
			return false
		}
		if next.pack == nil {
			// Whatever removes rows of a series takes its oldest, and warming puts back the one before that.
			before := c.Series(series) + (fsm.PositionOf(key) - 1).Key()
			next.checks = append(next.checks, fsm.Check{Key: key, Revision: row.Revision}, fsm.Check{Key: before})
			next.first = key
		}
		next.pack, next.last = fsm.AppendPacked(next.pack, key, row), key
		return len(next.pack) < segmentBytes
	})
	if !dormant && len(next.pack) < leastWhileActive {
		return segment{}, r.Err()
	}
	return next, r.Err()
}

func newest(r *rows.Reader, prefix string) (key string, row fsm.Row) {
	keys := fsm.Prefix(prefix)
	keys.Reverse = true
	r.Scan(keys, func(found string, value fsm.Row) bool {
		key, row = found, value
		return false
	})
	return key, row
}

// isOld reports whether a batch of events is from before cutoff. One that retention has removed is.
func isOld(r *rows.Reader, row fsm.Row, cutoff time.Time) bool {
	if row.Revision == 0 {
		return true
	}
	batch, err := eventlog.DecodeBatch(row.Value)
	if err != nil {
		r.Fail(errors.Join(rows.ErrDamaged, err))
	}
	return batch.At.Before(cutoff)
}

// move writes the object and reads it back. Only then does one command keep it and delete the rows.
func (m *Mover) move(ctx context.Context, c rows.Conversation, series rows.Series, s segment) (moved bool, err error) {
	staged, err := m.Blobs.StageObject(ctx, c.Segment(series, uint64(fsm.PositionOf(s.last))), s.pack)
	if err != nil {
		return false, err
	}
	err = commit(ctx, m.Node, func(tx *rows.Tx) {
		moved = false
		for _, check := range s.checks {
			if tx.Get(check.Key).Revision != check.Revision {
				return
			}
		}
		moved = tx.ReplaceBlob(staged)
		if moved {
			tx.DeleteRange(s.first, s.last+"\x00")
			tx.Put(rows.AnySegments, nil)
		}
	})
	if err != nil || !moved {
		m.Blobs.Discard(ctx, staged)
	}
	return moved, err
}
