// Package plan works out what an agent gets from its definition and from Settings together: its models,
// its policies and its tools. A run pins the result, and keeps it to its end.
//
// The package is pure. It reads no rows and makes no calls.
//
// It is internal to Wardrik and may change in any release.
package plan

import (
	"cmp"
	"slices"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model/price"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// maxPinBytes leaves room for a message in the step that starts its run.
// Each source's tools have a bound, but their sum has only this one.
const maxPinBytes = 4 << 20

// Plan is a pin, made ready to follow. It is immutable, and shared by all runs that pin the same.
type Plan struct {
	turn.Plan
	Pin rows.Pin
	// Encoded is the pin's row, and Hash its name in a head.
	Encoded []byte
	Hash    string
}

// New returns what a run pins if it starts with those tools. A definition that
// cannot be followed gives a plan that is Broken, so that its runs fail and say why.
func (c *Cache) New(
	s protocol.Settings, agent protocol.AgentID, followed rows.Definition, tools []tool.Spec,
) (*Plan, error) {
	d := followed.Definition
	pin := rows.Pin{Definition: d, Policies: PoliciesOf(s, agent, d), Tools: tools}
	pin.Pools, pin.Template = poolsOf(s, agent), followed.Base
	pinModels(&pin, s, d)
	pin.Definition.Policy = nil
	pin.Definition.Triggers = nil // no run needs them, and their prompts may be long
	if err := Check(s, agent, d).Err(); err != nil {
		pin.Broken = protocol.Errorf(protocol.InvalidRequest, "the definition no longer fits Settings: %v", err)
		pin.Policies = nil
	}
	if err := followed.Problems.Err(); err != nil {
		pin.Broken = protocol.Errorf(protocol.InvalidRequest, "the definition no longer fits its template: %v", err)
	}
	plan, err := c.Follow(pin)
	if err != nil || len(plan.Encoded) <= maxPinBytes {
		return plan, err
	}
	pin.Tools = nil
	pin.Broken = protocol.Errorf(protocol.InvalidRequest,
		"tools: with their descriptions and schemas the definition is %d bytes, and the limit is %d; name fewer",
		len(plan.Encoded), maxPinBytes)
	return c.Follow(pin)
}

// WithModels returns a run's plan with the models that the definition names now. All else stays
// pinned, so the models stay too if the pinned budgets could not count the new ones.
func (c *Cache) WithModels(
	plan *Plan, s protocol.Settings, agent protocol.AgentID, d protocol.Definition,
) (*Plan, error) {
	pin := plan.Pin
	if len(checkModels(s, agent, d, pin.Policies)) > 0 {
		return plan, nil
	}
	pinModels(&pin, s, d)
	return c.Follow(pin)
}

// WithOutput returns a plan with one message's output in place of the definition's.
func (c *Cache) WithOutput(plan *Plan, output *protocol.Output) (*Plan, error) {
	pin := plan.Pin
	pin.Definition.Output = output
	return c.Follow(pin)
}

// WithTools returns a run's plan with the tools that one source offers after a sign-in,
// in place of the tool that connected to it. No other pinned tool changes.
func (c *Cache) WithTools(plan *Plan, offered []tool.Spec) (*Plan, error) {
	pin, source := plan.Pin, tool.SourceOf(offered[0].Name)
	kept := slices.DeleteFunc(slices.Clone(pin.Tools), func(spec tool.Spec) bool {
		return spec.Hints.Connects && tool.SourceOf(spec.Name) == source
	})
	chosen, _ := tool.Select(pin.Definition.Tools, offered)
	pin.Tools = tool.Merge(kept, chosen)
	return c.Follow(pin)
}

// pinModels pins a definition's models, with their windows and the settings that are about them.
func pinModels(pin *rows.Pin, s protocol.Settings, d protocol.Definition) {
	pinned := &pin.Definition
	pinned.Model, pinned.Fallback = cmp.Or(d.Model, s.Defaults.Model), d.Fallback
	pinned.ModelOptions, pinned.Compaction = d.ModelOptions, d.Compaction
	pin.Window, pin.FallbackWindows = price.Of(s, pinned.Model).Window, map[string]int{}
	for _, name := range d.Fallback {
		pin.FallbackWindows[name] = price.Of(s, name).Window
	}
}
