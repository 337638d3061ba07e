package openai

import (
	"regexp"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/model/adapter"
)

// Families of models whose servers have rules of their own. Under any other name, a refusal teaches the same.
var (
	mistral        = regexp.MustCompile(`(?i)(mis|mix|minis|magis|codes|devs|pix|vox)tral`)
	wantsReasoning = regexp.MustCompile(`(?i)deepseek|kimi`)
)

// unsigned is what Google documents as the signature of a call that another model made.
var unsigned = map[string]any{"google": map[string]string{"thought_signature": "skip_thought_signature_validator"}}

// fillIn gives answers what some servers want back, though the model that wrote them may never have made it.
func fillIn(messages []message, modelID string, conn *adapter.Conn) {
	reasoning := wantsReasoning.MatchString(modelID) && !conn.Complained("'reasoning_content' is unsupported") ||
		conn.Complained("must be passed back", "reasoning_content is missing", "missing `reasoning_content`")
	signature := strings.HasPrefix(strings.TrimPrefix(modelID, "models/"), "gemini-") ||
		conn.Complained("missing a thought_signature")
	hasCalls := slices.ContainsFunc(messages, func(m message) bool { return len(m.ToolCalls) > 0 })
	for i, m := range messages {
		if m.Role != model.Assistant || len(m.ReasoningDetails) > 0 {
			continue
		}
		if reasoning && hasCalls && m.ReasoningContent == "" && m.Reasoning == "" {
			messages[i].ReasoningContent = " " // an empty one counts as missing
		}
		if signature && len(m.ToolCalls) > 0 && m.ToolCalls[0]["extra_content"] == nil {
			m.ToolCalls[0]["extra_content"] = unsigned
		}
	}
}
