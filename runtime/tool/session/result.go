package session

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// maxCostUSD keeps sums of costs far from overflowing.
const maxCostUSD = 1e6

var errUnreadable = errors.New("the answer was not an MCP tool result")

type result struct {
	Content    []content       `json:"content"`
	Structured json.RawMessage `json:"structuredContent"`
	IsError    bool            `json:"isError"`
	Meta       json.RawMessage `json:"_meta"`
}

// content has the fields of every type of content, and of an embedded resource.
type content struct {
	Type        string   `json:"type"`
	Text        *string  `json:"text"`
	Data        string   `json:"data"`
	Blob        string   `json:"blob"`
	MIMEType    string   `json:"mimeType"`
	URI         string   `json:"uri"`
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Resource    *content `json:"resource"`
}

func outcomeOf(raw json.RawMessage, redact func(string) string) (tool.Outcome, error) {
	var r *result
	if json.Unmarshal(raw, &r) != nil || r == nil {
		return tool.Outcome{}, errUnreadable
	}
	var outcome tool.Outcome
	switch structured := compact(r.Structured); {
	case r.IsError:
		outcome = answered(redact(cmp.Or(r.text(), string(structured))), true)
	case structured != nil:
		outcome = answered(string(structured), false)
		outcome.Structured = !outcome.Truncated && depth(structured) <= protocol.MaxJSONDepth
	default:
		outcome = answered(r.text(), false)
	}
	outcome.CostMicroUSD = r.cost()
	return outcome, nil
}

func answered(text string, isError bool) tool.Outcome {
	if isError && text == "" {
		text = "the tool failed and did not say why"
	}
	text, truncated := tool.Cut(text)
	return tool.Outcome{Fate: tool.Answered, Text: text, IsError: isError, Truncated: truncated}
}

func (r *result) text() string {
	parts := make([]string, len(r.Content))
	for i, c := range r.Content {
		parts[i] = c.describe()
	}
	return strings.Join(parts, "\n")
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

// describe returns the content's text, or says what it is.
func (c content) describe() string {
	switch {
	case c.Type == "text" && c.Text != nil:
		return *c.Text
	case c.Type == "image" || c.Type == "audio":
		return label(c.Type, c.MIMEType, hidden(c.Data))
	case c.Type == "resource_link":
		return label("link", c.URI, c.Name, c.MIMEType, c.Description)
	case c.Type == "resource" && c.Resource != nil && c.Resource.Text != nil:
		return label(c.Type, c.Resource.URI, c.Resource.MIMEType) + "\n" + *c.Resource.Text
	case c.Type == "resource" && c.Resource != nil:
		return label(c.Type, c.Resource.URI, c.Resource.MIMEType, hidden(c.Resource.Blob))
	}
	return label(cmp.Or(c.Type, "content"), "not shown")
}

func label(kind string, facts ...string) string {
	facts = slices.DeleteFunc(facts, func(fact string) bool { return fact == "" })
	return "[" + kind + ": " + strings.Join(facts, ", ") + "]"
}

func hidden(encoded string) string {
	return fmt.Sprintf("%d bytes not shown", base64.RawStdEncoding.DecodedLen(len(strings.TrimRight(encoded, "="))))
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
