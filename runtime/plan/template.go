package plan

import (
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
)

// CheckTemplate lists the problems that a template has under these Settings, whichever agent uses it. What
// Settings gives only to some agents is checked when an agent is defined, and again as each of its runs starts.
func CheckTemplate(s protocol.Settings, id protocol.TemplateID, d protocol.Definition) protocol.Problems {
	open := protocol.Settings{Defaults: s.Defaults, Prices: s.Prices, Policies: s.Policies}
	open.Endpoints = map[string]protocol.Endpoint{}
	for name, endpoint := range s.Endpoints {
		if mayCover(endpoint.Resources, id.Owner()) {
			endpoint.Resources = nil
			open.Endpoints[name] = endpoint
		}
	}
	problems := Check(open, "", d)
	if d.Model == "" { // each agent may name its own
		problems = slices.DeleteFunc(problems, func(p string) bool { return strings.HasPrefix(p, "model:") })
	}
	if d.Notify != nil {
		for _, name := range d.Notify.To {
			if target, listed := s.Notify[name]; !strings.Contains(name, ":") &&
				(!listed || !mayCover(target.Resources, id.Owner())) {
				problems.Addf("notify", "Settings has no target %.64q for the agents of %s", name, id.Owner())
			}
		}
	}
	for _, name := range d.Channels {
		if channel, listed := s.Channels[name]; !listed || !mayCover(channel.Resources, id.Owner()) {
			problems.Addf("channels", "Settings has no channel %.64q for the agents of %s", name, id.Owner())
		}
	}
	return problems
}

// mayCover reports whether some agent of an org could match a list of resources in Settings.
func mayCover(resources []string, org string) bool {
	return len(resources) == 0 || slices.ContainsFunc(resources, func(pattern string) bool {
		literal, _, starred := strings.Cut(pattern, "*")
		return strings.HasPrefix(literal, org+"/") || starred && strings.HasPrefix(org+"/", literal)
	})
}
