package plan

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/plan/template"
	"github.com/wardrikd/wardrik/runtime/tool"
)

const (
	maxFallbacks         = 8
	maxOutputSchemaBytes = 128 << 10
)

// checker collects the rules that a definition breaks.
type checker struct{ protocol.Problems }

func (c *checker) require(ok bool, path, rule string) {
	if !ok {
		c.Addf(path, "%s", rule)
	}
}

// CheckDefinition lists the problems that a definition has whatever Settings says.
func CheckDefinition(d protocol.Definition) protocol.Problems {
	var c checker
	c.models(d)
	c.toolOptions(d)
	c.memory(valueOr(d.Memory, protocol.Memory{}))
	template.CheckVars(d.Vars, &c.Problems)
	CheckOutput(d.Output, &c.Problems)
	for i, pattern := range d.Tools {
		source, name, _ := strings.Cut(tool.Expand(pattern), "/")
		c.require(pattern == tool.All || source != "" && name != "" && !strings.Contains(source, "*"),
			fmt.Sprintf("tools[%d]", i), "must be workers/*, <server>/*, <server>/<tool> or files")
	}
	if d.Policy != nil {
		policy.Check(*d.Policy, "policy", &c.Problems)
	}
	c.require(positive(d.Timeout), "timeout", "must be more than 0 seconds")
	c.require(positive(d.IdleTimeout), "idle_timeout", `must be more than 0 seconds, or "infinity"`)
	iterations := float64(valueOr(d.MaxIterations, defaultMaxIterations))
	c.require(iterations > 0 && iterations == math.Trunc(iterations),
		"max_iterations", `must be a whole number from 1, or "infinity"`)
	c.retries(valueOr(d.Retries, protocol.Retries{}))
	c.modelOptions(valueOr(d.ModelOptions, protocol.ModelOptions{}))
	c.compaction(valueOr(d.Compaction, protocol.Compaction{}))
	return c.Problems
}

func (c *checker) models(d protocol.Definition) {
	const rule = "must be provider:model, such as anthropic:claude-haiku-4-5 or test:echo"
	c.require(d.Model == "" || wellFormed(d.Model), "model", rule)
	c.require(len(d.Fallback) <= maxFallbacks, "fallback", fmt.Sprintf("may name at most %d models", maxFallbacks))
	for i, name := range d.Fallback[:min(len(d.Fallback), maxFallbacks)] {
		path := fmt.Sprintf("fallback[%d]", i)
		repeated := name == d.Model || slices.Contains(d.Fallback[:i], name)
		c.require(wellFormed(name), path, rule)
		c.require(name == "" || !repeated, path, "is already tried before it")
	}
}

func (c *checker) retries(retries protocol.Retries) {
	c.require(within(retries.Attempts, 0, math.MaxInt32), "retries.attempts", "must be 0 or more")
	c.require(within(retries.MaxWait, 0, math.MaxFloat64), "retries.max_wait", "must be 0 seconds or more")
	c.require(slices.Contains([]string{"", "ask", "fail", "wait"}, retries.OnExhausted),
		"retries.on_exhausted", "must be ask, fail or wait")
}

func (c *checker) modelOptions(options protocol.ModelOptions) {
	efforts := []string{"", "none", "minimal", "low", "medium", "high", "xhigh", "max"}
	c.require(within(options.Temperature, 0, 2), "model_options.temperature", "must be from 0 to 2")
	c.require(within(options.TopP, 0, 1), "model_options.top_p", "must be from 0 to 1")
	c.require(positive(options.MaxTokens), "model_options.max_tokens", "must be 1 or more")
	c.require(slices.Contains(efforts, options.ReasoningEffort),
		"model_options.reasoning_effort", "must be none, minimal, low, medium, high, xhigh or max")
	c.require(positive(options.StreamIdleTimeout), "model_options.stream_idle_timeout", "must be more than 0 seconds")
}

func (c *checker) compaction(compaction protocol.Compaction) {
	at, keep := compactionShares(compaction)
	c.require(at > 0 && at <= 1, "compaction.at", "must be a share of the window: more than 0, and at most 1")
	c.require(compaction.Keep == nil || keep >= 0 && keep < at,
		"compaction.keep", "must be 0 or more, and less than compaction.at")
	c.require(positive(compaction.Window), "compaction.window", "must be 1 token or more")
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
