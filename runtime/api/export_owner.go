package api

import (
	"context"
	"io"

	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/runtime/erasure"
	"github.com/wardrikd/wardrik/runtime/store/archive"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// ExportOwner writes an archive of all that a person or an org has, as of one moment. It writes nothing unless the
// caller may have it. An error of to's is returned as it is.
func (s *Scope) ExportOwner(ctx context.Context, owner string, to io.Writer) error {
	whose, err := s.authorizeOwner(ctx, owner)
	if err != nil {
		return err
	}
	if err := s.requireLevel(ctx, capability.Level2, "exporting an owner"); err != nil {
		return err
	}
	position, err := s.transact(ctx, func(tx *rows.Tx) error {
		s.audit(tx, eventlog.ExportedOwner, eventlog.Act{Owner: owner})
		return nil
	})
	if err != nil {
		return err
	}
	if err := s.svc.node.Await(ctx, position); err != nil {
		return s.svc.public(ctx, err)
	}
	letGo, err := s.svc.blobs.Hold(ctx)
	if err != nil {
		return s.svc.public(ctx, err)
	}
	defer letGo()
	allowed, release := s.untilTokenEnds(ctx)
	defer release()
	state, out := s.svc.store.View(), &boundWriter{ctx: allowed, to: to}
	defer state.Close()
	w := archive.NewWriter(allowed, out, s.svc.blobs, state, rows.NewReader(state).Source(s.svc.node.ClusterID()), stamp())
	erasure.Export(w, whose, s.grant.Reaches)
	err = w.Close()
	if out.failure != nil {
		return out.failure
	}
	return s.svc.public(ctx, err)
}
