package session

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// maxCostUSD keeps sums of costs far from overflowing.
const maxCostUSD = 1e6

var errUnreadable = errors.New("the answer was not an MCP tool result")

type result struct {
	Content    json.RawMessage `json:"content"`
	Structured json.RawMessage `json:"structuredContent"`
	IsError    bool            `json:"isError"`
	Meta       json.RawMessage `json:"_meta"`

	// In the stateless revision, a result may ask for the call to be sent again with State,
	// and with answers to Questions.
	Type      mcp.ResultType  `json:"resultType"`
	State     *string         `json:"requestState"`
	Questions json.RawMessage `json:"inputRequests"`

	// task is set, and nothing else, if the peer answered with one.
	task *taskState
}

func parseResult(raw json.RawMessage) (*result, error) {
	var r *result
	if json.Unmarshal(raw, &r) != nil || r == nil || !isList(r.Content) {
		return nil, errUnreadable
	}
	if r.Type != "" && r.Type != mcp.ResultTypeComplete && r.Type != mcp.ResultTypeInputRequired {
		return nil, errUnreadable
	}
	return r, nil
}

// continues reports whether the peer needs nothing but to be asked again.
func (r *result) continues() bool {
	return r.Type == mcp.ResultTypeInputRequired && r.State != nil && len(compact(r.Questions)) <= len("{}")
}

func (r *result) outcome(redact func(string) string) tool.Outcome {
	texts, structured := describeBlocks(r.Content), compact(r.Structured)
	files := filesIn(r.Content)
	texts, structured = withoutCopies(files, texts, structured)
	var outcome tool.Outcome
	switch {
	case r.Type == mcp.ResultTypeInputRequired:
		outcome = answered(redact("the tool did not finish: it asked for input that only a person at its client "+
			"could give: "+string(compact(r.Questions))), true)
	case r.IsError:
		outcome = answered(redact(errorText(texts, structured)), true)
	case structured != nil:
		outcome = structuredOutcome(structured, strings.Join(withoutRepeats(texts, structured), "\n"))
	default:
		outcome = answered(strings.Join(texts, "\n"), false)
	}
	outcome.CostMicroUSD, outcome.Files = r.cost(), files
	return outcome
}

// errorText is an error's words, and then its data unless they have said the same.
func errorText(texts []string, data []byte) string {
	words := strings.Join(texts, "\n")
	switch {
	case len(data) <= len("{}") && words != "":
		return words
	case strings.TrimSpace(words) == "":
		return string(data)
	case len(withoutRepeats(texts, data)) == 0:
		return words
	}
	return words + "\n" + string(data)
}

// structuredOutcome shares the limit on a result, so that neither part crowds the other out.
func structuredOutcome(structured []byte, beside string) tool.Outcome {
	const limit = protocol.MaxToolResultBytes
	outcome := tool.Outcome{Fate: tool.Answered}
	outcome.Beside, _ = tool.CutTo(beside, max(limit-len(structured), limit/2))
	outcome.Text, outcome.Truncated = tool.CutTo(string(structured), limit-len(outcome.Beside))
	outcome.Structured = !outcome.Truncated && depth(structured) <= protocol.MaxJSONDepth
	return outcome
}

func answered(text string, isError bool) tool.Outcome {
	if isError && text == "" {
		text = "the tool failed and did not say why"
	}
	text, truncated := tool.Cut(text)
	return tool.Outcome{Fate: tool.Answered, Text: text, IsError: isError, Truncated: truncated}
}

// cost ignores a cost that makes no sense, which is no reason to lose the result.
func (r *result) cost() *int64 {
	var meta struct {
		CostUSD *float64 `json:"costUsd"`
	}
	if r.Meta == nil || json.Unmarshal(r.Meta, &meta) != nil || meta.CostUSD == nil || *meta.CostUSD < 0 {
		return nil
	}
	return new(int64(math.Round(min(*meta.CostUSD, maxCostUSD) * 1e6)))
}

// compact returns value without its spaces, or nil if it is absent or null.
func compact(value json.RawMessage) []byte {
	var out bytes.Buffer
	if len(value) == 0 || string(value) == "null" || json.Compact(&out, value) != nil {
		return nil
	}
	return out.Bytes()
}

// depth returns how deeply valid JSON nests.
func depth(value []byte) (deepest int) {
	level, quoted := 0, false
	for i := 0; i < len(value); i++ {
		switch c := value[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && (c == '{' || c == '['):
			level++
			deepest = max(deepest, level)
		case !quoted && (c == '}' || c == ']'):
			level--
		}
	}
	return deepest
}
