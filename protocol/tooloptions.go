package protocol

import "time"

// MaxToolTimeout is the longest that a tool call may be given.
const MaxToolTimeout = 30 * 24 * time.Hour

// ToolOptions is how an agent treats the tools that one pattern matches.
type ToolOptions struct {
	Timeout  *Seconds `json:"timeout,omitempty" doc:"Seconds that a call may take, deferred or not: 60 by default, and up to 30 days."`
	Required bool     `json:"required,omitempty" doc:"A turn waits up to the timeout for such a tool to be on offer, and then fails."`
}
