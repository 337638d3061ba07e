package api

import (
	"context"
	"io"

	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/erasure"
	"github.com/wardrikd/wardrik/runtime/store/archive"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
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
	found, err := query(ctx, s, func(v view) (bool, error) { return erasure.HasExport(v.Reader, whose), nil })
	if err != nil {
		return err
	}
	if !found {
		return protocol.Errorf(protocol.NotFound, "nothing of %s was found; check the spelling", owner)
	}
	audit := s.auditing(eventlog.ExportedOwner, eventlog.Act{Owner: owner})
	return s.downloadHeld(ctx, to, audit, s.svc.archiveOf(OrgOf(s, ""), func(w *archive.Writer) {
		erasure.Export(w, whose, s.grant.Reaches)
	}))
}
