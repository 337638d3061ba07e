package cli

import (
	"io"
	"strings"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
)

func TestStatusNamesQuarantinedConversations(t *testing.T) {
	cluster := protocol.Nodes{
		Leader: "a", Nodes: []protocol.Node{{Name: "a", Status: "alive"}}, Quarantined: 3,
		Quarantines: []protocol.Quarantine{
			{Agent: protocol.Ref{ID: "acme/triage"}, Conversation: "C1", Cause: "its code panicked", Node: "a"},
		},
	}
	var out strings.Builder
	err := showCluster(newConsole(nil, &out, io.Discard), cluster)
	equal(t, "status fails", err != nil, true)
	contains(t, out.String(), `The conversation "C1" of acme/triage is quarantined, because its code panicked`)
	contains(t, out.String(), "not named here: 2 conversations")
}
