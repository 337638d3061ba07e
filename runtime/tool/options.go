package tool

import (
	"cmp"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
)

// DefaultTimeout is how long a call may take unless its agent's Options say otherwise.
const DefaultTimeout = 60 * time.Second

// Options are a definition's tool_options, by pattern.
type Options map[string]protocol.ToolOptions

// Timeout is what the options allow a call of the tool with that real name, or 0 if they do not say.
// Of the patterns that match, its own name counts first, and then the longest.
func (o Options) Timeout(name string) time.Duration {
	if own := o[name].Timeout; own != nil {
		return own.Duration()
	}
	var best string
	var timeout time.Duration
	for written, options := range o {
		pattern := Expand(written)
		closer := len(pattern) > len(best) || len(pattern) == len(best) && pattern < best
		if options.Timeout != nil && closer && access.Match(pattern, name) {
			best, timeout = pattern, options.Timeout.Duration()
		}
	}
	return timeout
}

// Required lists, in order, the patterns that a turn needs a tool for.
func (o Options) Required() (patterns []string) {
	for pattern, options := range o {
		if options.Required {
			patterns = append(patterns, pattern)
		}
	}
	slices.Sort(patterns)
	return patterns
}

// Patience is how long a turn waits for all of these patterns to match a tool: the shortest of their timeouts.
func (o Options) Patience(patterns []string) time.Duration {
	shortest := protocol.MaxToolTimeout
	for _, pattern := range patterns {
		shortest = min(shortest, cmp.Or(o.Timeout(pattern), DefaultTimeout))
	}
	return shortest
}

// Unmatched returns the patterns that match none of a run's tools. Those of a server that
// waits for a sign-in do not count, since its tools are not known yet.
func Unmatched(patterns []string, tools []Spec) []string {
	_, missing := Select(patterns, tools)
	return slices.DeleteFunc(missing, func(pattern string) bool {
		return slices.ContainsFunc(tools, func(spec Spec) bool {
			return spec.Hints.Connects && SourceOf(spec.Name) == SourceOf(pattern)
		})
	})
}
