package tool

import (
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
