package resolve

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/tool"
	"github.com/wardrikd/wardrik/runtime/tool/workspace"
)

const (
	maxFallbacks         = 8
	maxOutputSchemaBytes = 128 << 10
)

// CheckDefinition lists the problems that a definition has whatever Settings says.
func CheckDefinition(d protocol.Definition) (problems protocol.Problems) {
	require := func(ok bool, path, rule string) {
		if !ok {
			problems.Addf(path, "%s", rule)
		}
	}
	const modelRule = "must be provider:model, such as anthropic:claude-haiku-4-5 or test:echo"
	require(d.Model == "" || wellFormed(d.Model), "model", modelRule)
	require(len(d.Fallback) <= maxFallbacks, "fallback", fmt.Sprintf("may name at most %d models", maxFallbacks))
	for i, name := range d.Fallback[:min(len(d.Fallback), maxFallbacks)] {
		path := fmt.Sprintf("fallback[%d]", i)
		require(wellFormed(name), path, modelRule)
		require(name == "" || name != d.Model && !slices.Contains(d.Fallback[:i], name), path, "is already tried before it")
	}
	CheckOutput(d.Output, &problems)
	for i, pattern := range d.Tools {
		source, name, _ := strings.Cut(pattern, "/")
		require(pattern == "files" || source != "" && name != "" && !strings.Contains(source, "*"),
			fmt.Sprintf("tools[%d]", i), "must be workers/*, <server>/*, <server>/<tool> or files")
	}
	if d.Policy != nil {
		policy.Check(*d.Policy, "policy", &problems)
	}
	require(positive(d.Timeout), "timeout", "must be more than 0 seconds")
	require(positive(d.IdleTimeout), "idle_timeout", `must be more than 0 seconds, or "infinity"`)
	require(positive(d.MaxIterations) && (d.MaxIterations == nil || *d.MaxIterations == protocol.Limit(math.Trunc(float64(*d.MaxIterations)))),
		"max_iterations", `must be a whole number from 1, or "infinity"`)

	retries := valueOr(d.Retries, protocol.Retries{})
	require(within(retries.Attempts, 0, math.MaxInt32), "retries.attempts", "must be 0 or more")
	require(within(retries.MaxWait, 0, math.MaxFloat64), "retries.max_wait", "must be 0 seconds or more")
	require(slices.Contains([]string{"", "ask", "fail", "wait"}, retries.OnExhausted),
		"retries.on_exhausted", "must be ask, fail or wait")

	options := valueOr(d.ModelOptions, protocol.ModelOptions{})
	require(within(options.Temperature, 0, 2), "model_options.temperature", "must be from 0 to 2")
	require(within(options.TopP, 0, 1), "model_options.top_p", "must be from 0 to 1")
	require(positive(options.MaxTokens), "model_options.max_tokens", "must be 1 or more")
	require(slices.Contains([]string{"", "none", "minimal", "low", "medium", "high", "xhigh", "max"}, options.ReasoningEffort),
		"model_options.reasoning_effort", "must be none, minimal, low, medium, high, xhigh or max")
	require(positive(options.StreamIdleTimeout), "model_options.stream_idle_timeout", "must be more than 0 seconds")

	compaction := valueOr(d.Compaction, protocol.Compaction{})
	at, keep := compactionShares(compaction)
	require(at > 0 && at <= 1, "compaction.at", "must be a share of the window: more than 0, and at most 1")
	require(compaction.Keep == nil || keep >= 0 && keep < at, "compaction.keep", "must be 0 or more, and less than compaction.at")
	require(positive(compaction.Window), "compaction.window", "must be 1 token or more")
	workspace.CheckMounts(d.Workspace, &problems)
	return problems
}

func wellFormed(name string) bool {
	_, _, split := settings.SplitModel(name)
	return split && protocol.ValidateName("model", name) == nil
}

// CheckOutput adds the problems of a definition's or a message's output, if it has one.
func CheckOutput(output *protocol.Output, problems *protocol.Problems) {
	switch {
	case output == nil:
	case len(output.Schema) == 0:
		problems.Addf("output.schema", `is required: a JSON Schema, such as {"type": "object"}`)
	case len(output.Schema) > maxOutputSchemaBytes:
		problems.Addf("output.schema", "is %d bytes, and the limit is %d", len(output.Schema), maxOutputSchemaBytes)
	default:
		if err := tool.CheckSchema(output.Schema); err != nil {
			problems.Addf("output.schema", "%v", err)
		}
	}
}

// Check lists the problems that a definition has under these Settings.
func (s *Settings) Check(agent protocol.AgentID, d protocol.Definition) protocol.Problems {
	problems := s.checkModels(agent, d, s.PoliciesOf(agent, d))
	if d.Policy != nil && d.Policy.Name != "" {
		if _, ok := s.Policies[d.Policy.Name]; !ok {
			problems.Addf("policy", "Settings has no policy named %q", d.Policy.Name)
		}
	}
	return problems
}

// checkModels lists the models that the agent cannot reach, or that a budget among policies cannot count.
func (s *Settings) checkModels(
	agent protocol.AgentID, d protocol.Definition, policies []protocol.Policy,
) (problems protocol.Problems) {
	inDollars := slices.ContainsFunc(policies, func(p protocol.Policy) bool {
		return p.Budget != nil && p.Budget.USD != nil
	})
	check := func(path, name string) {
		provider, id, split := settings.SplitModel(name)
		endpoint, listed := s.Endpoints[provider]
		switch {
		case !split:
		case provider == testProvider && id != "echo":
			problems.Addf(path, "the only test model is test:echo")
		case !settings.Builtin(s.Settings, provider) && (!listed || !access.Permits(endpoint.Resources, agent)):
			problems.Addf(path, "this agent has no provider %q; "+
				"use anthropic, openai, google, test or an endpoint from Settings", provider)
		case inDollars && s.rate(name).source == "":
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
func (s *Settings) PoliciesOf(agent protocol.AgentID, d protocol.Definition) []protocol.Policy {
	own := valueOr(d.Policy, protocol.Policy{})
	if named, ok := s.Policies[own.Name]; ok {
		own = named
	}
	return append([]protocol.Policy{own}, settings.Imposed(s.Settings, agent)...)
}

// PolicyNames lists the policies of Settings that apply to an agent. Others' are none of its readers' business.
func (s *Settings) PolicyNames(agent protocol.AgentID, d protocol.Definition) []string {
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

type number interface{ ~int | ~float64 }

func positive[T number](value *T) bool { return value == nil || *value > 0 }

func within[T number](value *T, low, high T) bool {
	return value == nil || *value >= low && *value <= high
}

func valueOr[T any](value *T, fallback T) T {
	if value == nil {
		return fallback
	}
	return *value
}
