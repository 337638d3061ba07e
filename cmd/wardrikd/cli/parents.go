package cli

import (
	"strings"

	"github.com/wardrikd/wardrik/protocol"
)

// nameOf is a conversation as commands take it.
func nameOf(target protocol.Target) string {
	if target.Conversation == "" {
		return string(target.Agent)
	}
	return string(target.Agent) + " -c " + shellWord(target.Conversation)
}

func describeParent(parent protocol.Parent) string {
	return nameOf(parent.Target()) + ", run " + parent.Run
}

// describeChain names the agents that wait for a subagent, beginning with the one that was asked first.
func describeChain(chain []protocol.Parent) string {
	agents := make([]string, len(chain))
	for i, parent := range chain {
		agents[i] = string(parent.Agent)
	}
	return strings.Join(agents, " > ")
}

// noteDelegation says which runs answered a parent, and which paid for subagents.
func noteDelegation(term console, runs []protocol.Run) {
	for _, run := range runs {
		if run.Parent != nil {
			term.note("Run %s is for %s.", run.ID, describeParent(*run.Parent))
		}
		if part := run.Delegated; part != (protocol.Delegated{}) {
			term.note("Run %s includes %s and %s of subagents, which the totals leave out.", run.ID,
				count(part.InputTokens+part.OutputTokens, "token"), dollars(float64(part.CostMicroUSD)/1e6))
		}
	}
}
