package wardrik

import (
	"context"
	"io"

	"github.com/wardrikd/wardrik/protocol"
)

// Export writes an agent's archive to w, as of one moment. After an error, what w has is not an archive.
func (s *Scope) Export(ctx context.Context, id protocol.AgentID, w io.Writer) error {
	return s.ops.Export(ctx, id, w)
}

// Import makes an agent from the archive in r, without its triggers, or changes nothing. If the archive holds several
// agents, which names the one to take.
func (s *Scope) Import(ctx context.Context, id, which protocol.AgentID, r io.Reader) (protocol.Snapshot, error) {
	return s.ops.Import(ctx, id, which, r)
}
