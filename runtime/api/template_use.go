package api

import (
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/plan/template"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// resolveFor returns what an agent would follow with these keys of its own, or why the caller cannot give it that.
func (s *Scope) resolveFor(tx *rows.Tx, agent protocol.AgentID, own protocol.Definition) (rows.Definition, error) {
	var problems protocol.Problems
	switch id := own.Template; {
	case id == "":
	case id.Validate() != nil:
		return rows.Definition{}, id.Validate()
	case !template.Serves(id, agent):
		problems.Addf("template", "%q serves only the agents of %s", string(id), id.Owner())
	case !s.grant.Has(protocol.Reader):
		return rows.Definition{}, protocol.Errorf(protocol.Forbidden, "template: using one needs the role reader")
	case !s.grant.Reaches(id.Resource()) || tx.Get(rows.TemplateKey(id)).Revision == 0:
		problems.Addf("template", "%v", noSuchTemplate(id))
	}
	if err := problems.Err(); err != nil {
		return rows.Definition{}, err
	}
	return tx.Resolve(agent, own), nil
}

// useTemplate notes that the caller changes an agent's own keys, of which either may name a template.
func (s *Scope) useTemplate(tx *rows.Tx, agent rows.Agent, from, to protocol.Definition) {
	tx.CountTemplateUse(from, to)
	switch {
	case from.Template == "" && to.Template == "":
	case to.Template == "" || s.grant.IsRoot():
		tx.Delete(agent.DefinerReach())
	case s.grant.Has(protocol.Messenger):
		tx.Save(agent.DefinerReach(), s.grant.Resources)
	default:
		tx.Save(agent.DefinerReach(), []string{})
	}
}
