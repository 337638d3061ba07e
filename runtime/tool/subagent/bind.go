package subagent

import (
	"maps"
	"regexp"
	"slices"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

const maxSubagents = 64

// nameSyntax keeps a tool's name within what every provider takes.
var nameSyntax = regexp.MustCompile(`^[A-Za-z0-9_-]{1,48}$`)

// Check adds the problems that a definition's subagents have on any cluster.
func Check(subagents map[string]protocol.Subagent, problems *protocol.Problems) {
	if len(subagents) > maxSubagents {
		problems.Addf("subagents", "has %d entries, and the limit is %d", len(subagents), maxSubagents)
		return
	}
	for _, name := range slices.Sorted(maps.Keys(subagents)) {
		if !nameSyntax.MatchString(name) {
			problems.Addf("subagents", "%.64q must be 1 to 48 letters, digits, - or _", name)
		} else if err := subagents[name].Agent.Validate(); err != nil {
			problems.Addf("subagents."+name+".agent", "%v", err)
		}
	}
}

// Bind ties each entry to the present life of its agent, so that whoever takes that ID after a forget is sent
// nothing. An agent may name itself. messageable says whom the definer may send messages.
func Bind(
	tx *rows.Tx, agent rows.Agent, subagents map[string]protocol.Subagent, messageable func(protocol.AgentID) bool,
) error {
	bound, err := Lives(&tx.Reader, agent, subagents, messageable)
	if len(bound) > 0 {
		tx.Save(agent.Subagents(), bound)
	} else {
		tx.Delete(agent.Subagents())
	}
	return err
}

// Lives returns what Bind stores. For a template, agent is zero.
func Lives(
	r *rows.Reader, agent rows.Agent, subagents map[string]protocol.Subagent, messageable func(protocol.AgentID) bool,
) (map[string]rows.Agent, error) {
	bound := map[string]rows.Agent{}
	var problems protocol.Problems
	for _, name := range slices.Sorted(maps.Keys(subagents)) {
		id := subagents[name].Agent
		child, created := r.Agent(id)
		if id == agent.ID {
			child = agent
		}
		if created == 0 && id != agent.ID || !messageable(id) {
			problems.Addf("subagents."+name+".agent",
				"agent %q is not defined, or the caller is not its messenger", string(id))
		}
		bound[name] = child
	}
	return bound, problems.Err()
}

// Lost lists the tools of the entries whose agents have been forgotten.
func Lost(r *rows.Reader, agent rows.Agent) (tools []string) {
	bound := r.BoundSubagents(agent)
	for _, name := range slices.Sorted(maps.Keys(bound)) {
		if !r.Exists(bound[name]) {
			tools = append(tools, Name+"/"+name)
		}
	}
	return tools
}
