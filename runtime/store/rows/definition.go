package rows

import (
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/plan/template"
)

// Definition is what an agent follows: its own keys over its template's, with its vars filled in.
type Definition struct {
	protocol.Definition
	// Base is the version of the template, if it has one, and BaseAuthor is who saved that.
	Base       *protocol.TemplateRef
	BaseAuthor Author
	// Problems says why no run can follow it, as when a new version needs a var that the agent lacks.
	Problems protocol.Problems
	// Revision is that of the agent's own row, and TemplateRevision that of its template's head.
	Revision, TemplateRevision fsm.Position
}

// Sender is who sends a trigger's message, given who would without a template. Whoever wrote the template decides what
// is done with a principal's sign-ins, so unless that was the principal or root, the agent sends as itself.
func (d *Definition) Sender(agent protocol.AgentID, sender string) string {
	isOrg := sender == agent.Owner() && agent.User() == ""
	if d.Base == nil || isOrg || d.BaseAuthor.Root || d.BaseAuthor.Principal == sender {
		return sender
	}
	return string(agent)
}

// Definition returns what an agent follows now. Its Revision is 0 if the agent has been forgotten.
func (r *Reader) Definition(agent Agent) Definition {
	var own protocol.Definition
	revision := r.Load(agent.Definition(), &own)
	d := r.Resolve(agent.ID, own)
	d.Revision = revision
	return d
}

// Resolve returns what an agent would follow with these keys of its own.
func (r *Reader) Resolve(agent protocol.AgentID, own protocol.Definition) (d Definition) {
	var base TemplateVersion
	if id := own.Template; id != "" {
		var head Template
		d.TemplateRevision = r.Load(TemplateKey(id), &head)
		d.Base = &protocol.TemplateRef{ID: id, Version: head.VersionFor(id, agent)}
		if r.Load(TemplateVersionKey(*d.Base), &base) == 0 {
			d.Definition = own
			d.Problems.Addf("template", "%q has no live version; give it one with a rollout", string(id))
			return d
		}
		d.BaseAuthor = Author{Principal: base.By.ID, Root: base.Root}
	}
	d.Definition, d.Problems = template.Apply(base.Definition, own)
	return d
}

// IsCurrent reports whether an agent still follows d, without decoding anything.
func (r *Reader) IsCurrent(agent Agent, d *Definition) bool {
	return r.Revision(agent.Definition()) == d.Revision &&
		(d.Template == "" || r.Revision(TemplateKey(d.Template)) == d.TemplateRevision)
}

// RequireDefinition has the command check that the agent still follows d.
func (tx *Tx) RequireDefinition(agent Agent, d *Definition) {
	tx.Require(agent.Definition(), d.Revision)
	if d.Template != "" {
		tx.Require(TemplateKey(d.Template), d.TemplateRevision)
	}
}
