package adapter

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/wardrikd/wardrik/runtime/model"
)

// Dialect is the part of JSON Schema that a provider takes.
type Dialect int

// The dialects. Gemini's is the plainest, and also serves any provider that has refused a schema.
const (
	Anthropic Dialect = iota
	OpenAI
	Gemini
)

var (
	maxTools       = map[Dialect]int{OpenAI: 128, Gemini: 512}
	geminiToolName = regexp.MustCompile(`^[A-Za-z_]`)
)

// DialectOf is the dialect of a model behind a server that passes schemas on to its maker.
func DialectOf(modelID string) Dialect {
	switch id := strings.ToLower(modelID); {
	case strings.Contains(id, "claude"):
		return Anthropic
	case strings.Contains(id, "gemini"):
		return Gemini
	}
	return OpenAI
}

// Tools is req's tools with schemas that the dialect's provider takes, and those that cannot be offered, which belong
// in Answer.LeftOut. What a schema can no longer say is told in a description. The runtime checks arguments against
// the original, so a looser schema costs a second try at worst.
//
// An odd property name gets an alias, which History and Call put into and take out of arguments.
func Tools(req model.Request, dialect Dialect) (offered []model.Tool, leftOut []model.LeftOut) {
	for _, tool := range req.Tools {
		schema, reason := toolSchema(tool, dialect), ""
		switch limit := maxTools[dialect]; {
		case schema == nil:
			reason = "its schema is not a JSON object"
		case dialect == Gemini && !geminiToolName.MatchString(tool.Name):
			reason = "the provider wants a name that starts with a letter or an underscore"
		case limit > 0 && len(offered) == limit:
			reason = fmt.Sprintf("the provider takes %d tools at most", limit)
		}
		if reason != "" {
			leftOut = append(leftOut, model.LeftOut{Name: tool.Name, Reason: reason})
			continue
		}
		aliasProperties(&schema)
		tool.Schema = schema.raw()
		offered = append(offered, tool)
	}
	return offered, leftOut
}

// toolSchema is one plain object at the top, as every provider demands, or nil if the tool has no schema to speak of.
func toolSchema(tool model.Tool, dialect Dialect) object {
	source := tool.Schema
	if len(source) == 0 {
		source = json.RawMessage("{}")
	}
	if parseObject(source) == nil {
		return nil
	}
	r := newRewriter(source, dialect)
	return r.rewrite(r.flatten(source).raw(), 0)
}
