package api

import (
	"encoding/json"
	"fmt"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/plan"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
	"github.com/wardrikd/wardrik/runtime/plan/trigger"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// warnings lists what is valid in a definition, but is unlikely to do what its author meant.
func (d offeredDefinition) warnings() (warnings protocol.Problems) {
	schemas, complete := map[string]json.RawMessage{}, true
	for _, spec := range d.tools.Specs {
		schemas[spec.Name] = spec.Schema
		complete = complete && !spec.Hints.Connects
	}
	// A server shows its tools only after a sign-in, and until then every rule about them would look misspelt.
	if complete {
		for i, p := range plan.PoliciesOf(d.settings.Settings, d.agent.ID, d.Definition) {
			path, shared := "policy", i > 0 || d.Policy != nil && d.Policy.Name != ""
			if i > 0 {
				path = "imposed policy"
			}
			warnings = append(warnings, policy.Review(p, path, schemas, shared)...)
		}
	}
	for i, t := range d.Triggers {
		meant, sender := trigger.Principal(d.agent.ID, t), d.senders[t.Name]
		if sender != meant {
			warnings.Addf(fmt.Sprintf("triggers[%d]", i), "runs as %s, without the sign-ins of %s, "+
				"until they or a root token write the definition and any template", sender, meant)
		}
	}
	return warnings
}

// senders says who sends each trigger's messages.
func (v view) senders(agent rows.Agent, d *rows.Definition) map[string]string {
	var authors rows.Authors
	v.Load(agent.Authors(), &authors)
	senders := map[string]string{}
	for _, t := range d.Triggers {
		senders[t.Name] = d.Sender(agent.ID, authors.Sender(agent.ID, t))
	}
	return senders
}
