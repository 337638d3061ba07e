package wardrik

import (
	"context"
	"io"
)

// Backup writes the cluster's whole state to w, as of one moment and sealed with the cluster's key. After an error,
// what w has is not a backup.
func (s *Scope) Backup(ctx context.Context, w io.Writer) error {
	return s.ops.Backup(ctx, w)
}

// Restore replaces the state of a cluster that has no agents with the backup in r, or changes nothing. The cluster
// keeps its members. Tokens revoked since the backup was taken work again.
func (s *Scope) Restore(ctx context.Context, r io.Reader) error {
	return s.ops.Restore(ctx, r)
}
