package plan

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// WithContext returns a plan whose instructions end in text. outside says whether that is outside content.
func (c *Cache) WithContext(plan *Plan, text string, outside bool) (*Plan, error) {
	pin := plan.Pin
	pin.Definition.Instructions, pin.Outside = strings.TrimLeft(pin.Definition.Instructions+text, "\n"), outside
	pin.Context = min(len(text), len(pin.Definition.Instructions))
	return c.Follow(pin)
}

func (c *checker) memory(m protocol.Memory) {
	c.require(slices.Contains([]string{"", "sender", "agent"}, m.Scope), "memory.scope", "must be sender or agent")
	c.require(m.Embeddings == "" || wellFormed(m.Embeddings),
		"memory.embeddings", "must be provider:model, such as openai:text-embedding-3-small")
	c.require(len(m.Context) <= protocol.MaxContextFiles,
		"memory.context", fmt.Sprintf("may name at most %d files", protocol.MaxContextFiles))
	for i, path := range m.Context[:min(len(m.Context), protocol.MaxContextFiles)] {
		usable := fs.ValidPath(path) && path != "." && !strings.Contains(path, `\`) &&
			!strings.HasPrefix(path, rows.Personal)
		c.require(usable, fmt.Sprintf("memory.context[%d]", i),
			"must be a file's path, such as notes/profile.md, outside "+rows.Personal)
	}
}

// checkEmbeddings adds a problem unless the agent can reach the model, at an endpoint that speaks OpenAI's API.
func checkEmbeddings(s protocol.Settings, agent protocol.AgentID, name string, problems *protocol.Problems) {
	provider, _, split := settings.SplitModel(name)
	endpoint, listed := s.Endpoints[provider]
	usable := provider == "openai"
	if !settings.Builtin(s, provider) {
		usable = listed && access.Permits(endpoint.Resources, agent) &&
			(endpoint.API == "openai" || endpoint.API == settings.APIResponses)
	}
	if split && !usable {
		problems.Addf("memory.embeddings", "this agent has no provider %q with an embeddings API; "+
			"use openai, or an endpoint from Settings that speaks OpenAI's API", provider)
	}
}
