package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/model/price"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
)

// TestProvider serves test:echo, and needs no endpoint or key.
const TestProvider = "test"

// Check lists the problems that a definition has under these Settings.
func Check(s protocol.Settings, agent protocol.AgentID, d protocol.Definition) protocol.Problems {
	problems := checkModels(s, agent, d, PoliciesOf(s, agent, d))
	if d.Memory.On() && d.Memory.Embeddings != "" {
		checkEmbeddings(s, agent, d.Memory.Embeddings, &problems)
	}
	if d.Policy != nil && d.Policy.Name != "" {
		if _, ok := s.Policies[d.Policy.Name]; !ok {
			problems.Addf("policy", "Settings has no policy named %q", d.Policy.Name)
		}
	}
	return problems
}

// checkModels lists the models that the agent cannot reach, or that a budget among policies cannot count.
func checkModels(
	s protocol.Settings, agent protocol.AgentID, d protocol.Definition, policies []protocol.Policy,
) (problems protocol.Problems) {
	inDollars := slices.ContainsFunc(policies, func(p protocol.Policy) bool {
		return p.Budget != nil && p.Budget.USD != nil
	})
	check := func(path, name string) {
		provider, id, split := settings.SplitModel(name)
		endpoint, listed := s.Endpoints[provider]
		switch {
		case !split:
		case provider == TestProvider && id != "echo":
			problems.Addf(path, "the only test model is test:echo")
		case !settings.Builtin(s, provider) && (!listed || !access.Permits(endpoint.Resources, agent)):
			problems.Addf(path, "this agent has no provider %q; "+
				"use anthropic, openai, google, test or an endpoint from Settings", provider)
		case inDollars && !price.Of(s, name).Priced():
			problems.Addf("policy.budget.usd", "%s has no known price, so dollars cannot be counted; "+
				"add it to prices in Settings, or budget tokens", name)
		}
	}
	if d.Model == "" && s.Defaults.Model == "" {
		problems.Addf("model", "is required, since Settings has no default; try test:echo")
	}
	check("model", cmp.Or(d.Model, s.Defaults.Model))
	for i, name := range d.Fallback {
		check(fmt.Sprintf("fallback[%d]", i), name)
	}
	return problems
}

// PoliciesOf lists an agent's own policy, which may be empty, and then those imposed on it.
func PoliciesOf(s protocol.Settings, agent protocol.AgentID, d protocol.Definition) []protocol.Policy {
	own := valueOr(d.Policy, protocol.Policy{})
	if named, ok := s.Policies[own.Name]; ok {
		own = named
	}
	return append([]protocol.Policy{own}, settings.Imposed(s, agent)...)
}

// PolicyNames lists the policies of Settings that apply to an agent. Others' are none of its readers' business.
func PolicyNames(s protocol.Settings, agent protocol.AgentID, d protocol.Definition) []string {
	names := []string{valueOr(d.Policy, protocol.Policy{}).Name}
	for _, imposed := range s.Imposed {
		if access.Permits(imposed.Resources, agent) {
			names = append(names, imposed.Policy.Name)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		_, listed := s.Policies[name]
		return !listed
	})
}
