// Package policy decides which tool calls run, which wait for a person and which
// are refused, and when a budget is spent. It does no I/O and reads no clock.
//
// It is internal to Wardrik and may change in any release.
package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

// Stack is an agent's own policy and those imposed on it. It is immutable.
type Stack struct {
	layers  []layer
	budgets []Budget
	pools   []string
	timeout time.Duration
}

// layer is one compiled policy.
type layer struct {
	allow, ask, deny rules
	fallback         Effect
	// guardsChanges makes a tool that changes things ask unless allow matches.
	guardsChanges bool
	// guardsOutside makes it ask after outside content unless afterOutside matches.
	guardsOutside bool
	afterOutside  rules
	budget        *Budget
	timeout       time.Duration
}

// Check adds every problem of p to problems, under path. A policy that is only
// a name has none: looking it up is the caller's job.
func Check(p protocol.Policy, path string, problems *protocol.Problems) {
	if p.Name == "" {
		compile(p, path, problems)
	}
}

// Compile stacks the agent's own policy, which comes first even if it is empty,
// and the imposed ones.
//
// An imposed policy can only tighten. Its allow exempts a call from nothing but
// its own default, and it guards against outside content only if it has
// allow_after, so one that holds just a budget leaves calls alone.
func Compile(policies ...protocol.Policy) (*Stack, error) { return CompileShared(nil, policies...) }

// CompileShared is Compile where some budgets are shared. pools has the pool of each, by its policy's place.
func CompileShared(pools map[int]string, policies ...protocol.Policy) (*Stack, error) {
	if len(policies) == 0 {
		policies = []protocol.Policy{{}}
	}
	var problems protocol.Problems
	s := &Stack{}
	for i, p := range policies {
		path := "policy"
		if i > 0 {
			path = fmt.Sprintf("imposed[%d].policy", i-1)
		}
		if p.Name != "" {
			problems.Addf(path, "Settings has no policy named %.64q", p.Name)
		}
		l := compile(p, path, &problems)
		if l.budget != nil {
			l.budget.Imposed, l.budget.Pool = i > 0, pools[i]
		}
		s.push(l)
	}
	if err := problems.Err(); err != nil {
		return nil, err
	}
	s.layers[0].guardsChanges, s.layers[0].guardsOutside = true, true
	return s, nil
}

func (s *Stack) push(l layer) {
	s.layers = append(s.layers, l)
	if l.timeout > 0 && (s.timeout == 0 || l.timeout < s.timeout) {
		s.timeout = l.timeout
	}
	if l.budget == nil {
		return
	}
	if same := slices.IndexFunc(s.budgets, func(b Budget) bool { return b.Key() == l.budget.Key() }); same >= 0 {
		s.budgets[same] = *l.budget // the later one is imposed
	} else {
		s.budgets = append(s.budgets, *l.budget)
	}
	if pool := l.budget.Pool; pool != "" && !slices.Contains(s.pools, pool) {
		s.pools = append(s.pools, pool)
	}
}

// ApprovalTimeout returns the shortest of the policies' timeouts, or 0 for none.
func (s *Stack) ApprovalTimeout() time.Duration { return s.timeout }

// Budgets returns the policies' budgets, all of which bind. Equal ones appear once.
func (s *Stack) Budgets() []Budget { return slices.Clone(s.budgets) }

func compile(p protocol.Policy, path string, problems *protocol.Problems) layer {
	l := layer{
		allow: compileRules(p.Allow, path+".allow", problems),
		ask:   compileRules(p.Ask, path+".ask", problems),
		deny:  compileRules(p.Deny, path+".deny", problems),
	}
	switch p.Default {
	case "", "allow":
	case "ask":
		l.fallback = Ask
	case "deny":
		l.fallback = Deny
	default:
		problems.Addf(path+".default", "must be allow, ask or deny, not %.64q", p.Default)
	}
	if p.AllowAfter != nil {
		var outside protocol.Rules
		for _, pattern := range p.AllowAfter.Outside {
			outside = append(outside, protocol.Rule{Pattern: pattern})
		}
		l.guardsOutside, l.afterOutside = true, compileRules(outside, path+".allow_after.outside", problems)
	}
	if p.Budget != nil {
		l.budget = new(compileBudget(*p.Budget, path+".budget", problems))
	}
	if p.ApprovalTimeout != nil {
		if *p.ApprovalTimeout > 0 {
			l.timeout = max(p.ApprovalTimeout.Duration(), time.Millisecond)
		} else {
			problems.Addf(path+".approval_timeout", "must be more than 0 seconds; leave it out to wait for ever")
		}
	}
	return l
}

func compileRules(list protocol.Rules, path string, problems *protocol.Problems) rules {
	var compiled rules
	for i, r := range list {
		p, err := parsePattern(r.Pattern)
		if err != nil {
			problems.Addf(fmt.Sprintf("%s[%d]", path, i), "%.100q %v", r.Pattern, err)
			continue
		}
		compiled = append(compiled, rule{pattern: p, Rule: r})
	}
	return compiled
}
