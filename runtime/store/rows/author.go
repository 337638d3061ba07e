package rows

import (
	"cmp"

	"github.com/wardrikd/wardrik/protocol"
)

// Author is who wrote a definition, or one of its triggers.
type Author struct {
	Principal string `json:"principal,omitempty"`
	Root      bool   `json:"root,omitempty"`
}

// Authors is who wrote an agent's definition. The first release recorded nobody, which reads as the zero Author.
type Authors struct {
	Definition Author `json:"definition,omitzero"`
	// Triggers has those that were set on their own since.
	Triggers map[string]Author `json:"triggers,omitempty"`
}

// Authors holds the Authors of the definition, and is written with it.
func (a Agent) Authors() string { return a.Definition() + "a" }

// Sender is who sends a trigger's messages, and so whose sign-ins its runs use. Whoever writes the instructions or the
// prompt decides what is done with those. So where somebody else wrote a person's agent, it sends as itself.
func (a Authors) Sender(agent protocol.AgentID, t protocol.Trigger) string {
	sender := cmp.Or(t.RunAs, agent.Owner())
	if agent.User() == "" || sender != agent.Owner() {
		return sender // it was checked when the trigger was saved
	}
	speaksFor := func(author Author) bool { return author == Author{} || author.Root || author.Principal == sender }
	own := cmp.Or(a.Triggers[t.Name], a.Definition)
	consented := t.RunAs != "" && own.Principal == sender
	if consented || speaksFor(own) && speaksFor(a.Definition) {
		return sender
	}
	return string(agent)
}
