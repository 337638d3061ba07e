package api

import (
	"context"
	"io"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/archive"
	"github.com/wardrikd/wardrik/runtime/store/cold"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// saver writes out a state.
type saver func(ctx context.Context, out io.Writer, state *fsm.View) error

// download commits what audit writes, and then saves the state as of one moment, for as long as the caller's token
// stands. An error of to's is returned as it is.
func (s *Scope) download(ctx context.Context, to io.Writer, audit write, save saver) error {
	position, err := s.transact(ctx, audit)
	if err != nil {
		return err
	}
	if err := s.svc.node.Await(ctx, position); err != nil {
		return s.svc.public(ctx, err)
	}
	allowed, release := s.untilTokenEnds(ctx)
	defer release()
	state, out := s.svc.store.View(), &boundWriter{ctx: allowed, to: to}
	defer state.Close()
	err = save(allowed, out, state)
	if out.failure != nil {
		return out.failure
	}
	return s.svc.public(ctx, err)
}

// downloadHeld is download, during which no object leaves the bucket. That holds up everyone's erasures, so it is not
// for a mere reader.
func (s *Scope) downloadHeld(ctx context.Context, to io.Writer, audit write, save saver) error {
	letGo, err := s.svc.blobs.Hold(ctx)
	if err != nil {
		return s.svc.public(ctx, err)
	}
	defer letGo()
	return s.download(ctx, to, audit, save)
}

// archiveOf saves the archive that fill adds to, on that org's share of the cores.
func (svc *Service) archiveOf(org string, fill func(*archive.Writer)) saver {
	return func(ctx context.Context, out io.Writer, state *fsm.View) error {
		source := rows.NewReader(state).Source(svc.node.ClusterID())
		paced, done := svc.admission.PaceRows(ctx, org, cold.Through(ctx, svc.blobs, state))
		defer done()
		w := archive.NewWriter(ctx, out, svc.blobs, paced, source, stamp())
		fill(w)
		return w.Close()
	}
}

// auditing writes nothing but an act.
func (s *Scope) auditing(kind protocol.EventType, act eventlog.Act) write {
	return func(tx *rows.Tx) error {
		s.audit(tx, kind, act)
		return nil
	}
}

// boundWriter writes until ctx ends, and keeps its writer's failure apart from our own.
type boundWriter struct {
	ctx     context.Context
	to      io.Writer
	failure error
}

func (w *boundWriter) Write(p []byte) (n int, err error) {
	if err := context.Cause(w.ctx); err != nil {
		return 0, err
	}
	n, w.failure = w.to.Write(p)
	return n, w.failure
}
