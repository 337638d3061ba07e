package runtime

import (
	"slices"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/resolve"
	"github.com/wardrikd/wardrik/runtime/rows"
)

func (s *Scope) checkWorkspace(_ *rows.Tx, d protocol.Definition) error {
	if d.Workspace != nil || slices.Contains(resolve.Sources(d.Tools), "files") {
		return notBuilt("workspace, or the tools named files")
	}
	return nil
}

func workspacesOf(protocol.AgentID, protocol.Definition) map[protocol.AgentID]string {
	return map[protocol.AgentID]string{}
}
