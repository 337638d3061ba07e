package api

import (
	"strings"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/admit"
)

// Admission is the node's admission control, for the server that takes its requests.
func (svc *Service) Admission() *admit.Control { return svc.admission }

// OrgOf is whose share a request uses: the agent's org if the caller reaches it, and else that of the caller's
// first resource. So nobody can spend another's share. It is "" for the deployment's own.
func OrgOf(s *Scope, agent protocol.AgentID) string {
	if agent != "" && s.grant.Reaches(agent.Resource()) {
		return agent.Org()
	}
	if len(s.grant.Resources) == 0 {
		return ""
	}
	org, _, _ := strings.Cut(s.grant.Resources[0], "/")
	if org == protocol.Deployment || org == "*" {
		return ""
	}
	return org
}
