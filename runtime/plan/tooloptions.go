package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/tool"
)

const maxToolOptions = 256

func (c *checker) toolOptions(d protocol.Definition) {
	if len(d.ToolOptions) > maxToolOptions {
		c.Addf("tool_options", "has %d patterns, and the limit is %d", len(d.ToolOptions), maxToolOptions)
		return
	}
	for _, pattern := range slices.Sorted(maps.Keys(d.ToolOptions)) {
		options, path := d.ToolOptions[pattern], fmt.Sprintf("tool_options[%q]", pattern)
		c.require(pattern == "*" || strings.Contains(tool.Expand(pattern), "/"),
			path, "must be a pattern of tools, such as workers/export, workers/* or *")
		c.require(positive(options.Timeout) && valueOr(options.Timeout, 0).Duration() <= protocol.MaxToolTimeout,
			path+".timeout", "must be more than 0 seconds, and at most 2592000, which is 30 days")
	}
}
