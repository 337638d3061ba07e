package api

import (
	"context"
	"io"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/backup"
	"github.com/wardrikd/wardrik/runtime/store/eventlog"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// Backup writes everything that was acknowledged before it began, as of one moment, sealed with the cluster's key.
// It writes nothing unless the caller may have it. An error of to's is returned as it is.
func (s *Scope) Backup(ctx context.Context, to io.Writer) error {
	if err := s.authorizeOperator(ctx); err != nil {
		return err
	}
	audit := s.auditing(eventlog.BackedUp, eventlog.Act{})
	return s.downloadHeld(ctx, to, audit, func(ctx context.Context, out io.Writer, state *fsm.View) error {
		if err := s.svc.node.Await(ctx, state.Position()); err != nil { // so that no row in the view is above the level
			return err
		}
		manifest := backup.Manifest{Cluster: s.svc.node.ClusterID(), Position: state.Position(), Taken: stamp()}
		manifest.Level = s.svc.node.Level()
		return backup.Save(out, s.svc.keys, manifest, s.svc.blobs.Whole(ctx, state))
	})
}

// Recover makes a survivor a cluster of one, which doubts what the lost cluster may already have done.
func Recover(survivor *cluster.Survivor) error {
	return survivor.Recover(func(state *fsm.Store, cmd *fsm.Command, former string) error {
		tx := rows.NewTx(state, cmd.ID)
		tx.Command = *cmd
		now := state.Now().UTC()
		tx.Save(rows.Origin, rows.Lineage{Cluster: tx.Source(former), Rewound: now})
		tx.DeletePrefix(rows.Workers)
		eventlog.AppendAct(tx, now, eventlog.Recovered, eventlog.ActBy(protocol.Deployment, fsm.Check{}))
		*cmd = tx.Command
		return tx.Err()
	})
}
