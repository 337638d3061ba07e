package wardrik

import (
	"context"
	"io"
)

// ExportOwner writes a tar archive of all that a person or an org has to w. After an error, what w has is not whole.
func (s *Scope) ExportOwner(ctx context.Context, owner string, w io.Writer) error {
	return s.ops.ExportOwner(ctx, owner, w)
}
