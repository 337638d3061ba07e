package plan

import (
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
)

// poolsOf returns the pool of each policy that is shared, by its place in PoliciesOf.
func poolsOf(s protocol.Settings, agent protocol.AgentID) map[int]string {
	pools, place := map[int]string{}, 0
	for _, imposed := range s.Imposed {
		if !access.Permits(imposed.Resources, agent) {
			continue
		}
		place++
		if imposed.Shared {
			pools[place] = policy.PoolOf(imposed.Resources)
		}
	}
	return pools
}

// Stack compiles an agent's own policy and those imposed on it.
func Stack(s protocol.Settings, agent protocol.AgentID, d protocol.Definition) (*policy.Stack, error) {
	return policy.CompileShared(poolsOf(s, agent), PoliciesOf(s, agent, d)...)
}

// SharedBudget returns the budget of a shared entry in Settings.
func SharedBudget(s protocol.Settings, imposed protocol.Imposed) (policy.Budget, error) {
	p := imposed.Policy
	if p.Name != "" {
		p = s.Policies[p.Name]
	}
	stack, err := policy.CompileShared(map[int]string{0: policy.PoolOf(imposed.Resources)}, p)
	if err != nil || p.Budget == nil {
		return policy.Budget{}, protocol.Errorf(protocol.Conflict, "a shared entry of Settings has no usable budget")
	}
	return stack.Budgets()[0], nil
}
