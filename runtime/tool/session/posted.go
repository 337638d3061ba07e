package session

import (
	"encoding/json"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/protocol/plainjson"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// defers reports whether the result only says that the real one comes later.
func (r *result) defers() bool {
	var meta struct {
		Deferred bool `json:"deferred"`
	}
	return !r.IsError && json.Unmarshal(r.Meta, &meta) == nil && meta.Deferred
}

// Posted returns the outcome of a deferred call from its result. Unlike a tool that answers
// at once, whoever posts it can be told of a flaw, so nothing is cut or passed over.
func Posted(posted protocol.CallResult) (tool.Outcome, error) {
	refuse := func(format string, args ...any) (tool.Outcome, error) {
		return tool.Outcome{}, protocol.Errorf(protocol.InvalidRequest, format, args...)
	}
	for i, raw := range posted.Content {
		var block struct{ Type string }
		if json.Unmarshal(raw, &block) != nil || block.Type == "" {
			return refuse(`content[%d]: must be a content block, such as {"type": "text", "text": "Done."}`, i)
		}
	}
	raw, err := plainjson.Marshal(posted)
	if err != nil {
		return refuse("the result is not valid JSON: %v", err)
	}
	r, err := parseResult(raw)
	switch {
	case err != nil || posted.Type != "" && posted.Type != "complete":
		return refuse("resultType: must be complete, or left out")
	case posted.Content == nil && compact(posted.Structured) == nil && !posted.IsError:
		return refuse("content: is required, unless there is structuredContent")
	case r.defers():
		return refuse("_meta.deferred: a call is deferred only once; post its real result")
	}
	outcome := r.outcome(func(text string) string { return text })
	if outcome.Truncated {
		return refuse("the result is too large: the limit is %d bytes", protocol.MaxToolResultBytes)
	}
	return outcome, nil
}
