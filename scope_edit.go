package wardrik

import (
	"context"
	"encoding/json"

	"github.com/wardrikd/wardrik/http/shape"
	"github.com/wardrikd/wardrik/protocol"
)

// DefineIf is Define, but a Conflict if the definition has changed since DefinitionView had that ETag.
func (s *Scope) DefineIf(
	ctx context.Context, agent protocol.AgentID, definition protocol.Definition, etag string,
) (protocol.Snapshot, error) {
	return s.ops.DefineIf(ctx, agent, definition, etag)
}

// PatchDefinition changes an agent's definition by a JSON merge patch. Unless etag is empty, it is a Conflict if the
// definition has changed since DefinitionView had that ETag.
func (s *Scope) PatchDefinition(
	ctx context.Context, agent protocol.AgentID, patch json.RawMessage, etag string,
) (protocol.Snapshot, error) {
	return s.ops.EditDefinition(ctx, agent, etag, func(stored []byte) (protocol.Definition, error) {
		return shape.Patch[protocol.Definition](stored, patch)
	})
}
