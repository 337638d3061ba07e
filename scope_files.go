package wardrik

import (
	"context"

	"github.com/wardrikd/wardrik/protocol"
)

// GetFile returns the bytes of one of an agent's own files, with their type and version.
func (s *Scope) GetFile(ctx context.Context, id protocol.AgentID, path string) (protocol.Content, error) {
	return s.ops.GetFile(ctx, id, path)
}

// PutFile creates or replaces a file with any bytes. Unless ifVersion is empty, the file must still be at it.
func (s *Scope) PutFile(
	ctx context.Context, id protocol.AgentID, path string, data []byte, ifVersion string,
) (version string, err error) {
	return s.ops.PutFile(ctx, id, path, data, ifVersion)
}

// DeleteFileAt removes a file. Unless ifVersion is empty, the file must still be at it.
func (s *Scope) DeleteFileAt(ctx context.Context, id protocol.AgentID, path, ifVersion string) error {
	return s.ops.DeleteFileAt(ctx, id, path, ifVersion)
}
