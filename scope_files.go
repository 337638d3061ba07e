package wardrik

import (
	"context"

	"github.com/wardrikd/wardrik/protocol"
)

// Files lists an agent's own files: all of them, unless the page has a limit.
func (s *Scope) Files(ctx context.Context, agent protocol.AgentID, page protocol.Page) (protocol.Files, error) {
	return s.ops.Files(ctx, agent, page)
}

// ReadFile returns the text of one of an agent's own files.
func (s *Scope) ReadFile(ctx context.Context, agent protocol.AgentID, path string) (string, error) {
	return s.ops.ReadFile(ctx, agent, path)
}

// WriteFile creates or replaces a file.
func (s *Scope) WriteFile(ctx context.Context, agent protocol.AgentID, path, text string) error {
	return s.ops.WriteFile(ctx, agent, path, text)
}

// DeleteFile removes a file, if it is there.
func (s *Scope) DeleteFile(ctx context.Context, agent protocol.AgentID, path string) error {
	return s.ops.DeleteFile(ctx, agent, path)
}
