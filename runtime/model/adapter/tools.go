package adapter

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"sync"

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

const (
	maxOpenAITools = 128
	maxGeminiTools = 512
)

var geminiToolName = regexp.MustCompile(`^[A-Za-z_]`)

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
func (c *Conn) Tools(req model.Request, dialect Dialect) (offered []model.Tool, leftOut []model.LeftOut) {
	for _, tool := range req.Tools {
		schema, reason := rewritten.schema(tool, dialect), ""
		switch {
		case schema == nil:
			reason = "its schema is not a JSON object"
		case dialect == Gemini && !geminiToolName.MatchString(tool.Name):
			reason = "the provider wants a name that starts with a letter or an underscore"
		case c.takesOnly(len(offered), dialect):
			reason = fmt.Sprintf("the provider takes %d tools at most", len(offered))
		}
		if reason != "" {
			leftOut = append(leftOut, model.LeftOut{Name: tool.Name, Reason: reason})
			continue
		}
		tool.Schema = schema
		offered = append(offered, tool)
	}
	return offered, leftOut
}

// takesOnly reports whether count is the endpoint's limit on tools. Compatible servers each have their own or none,
// which only a refusal tells.
func (c *Conn) takesOnly(count int, dialect Dialect) bool {
	return dialect == OpenAI && c.Maker && count == maxOpenAITools || dialect == Gemini && count == maxGeminiTools ||
		c.repairer.knows(countLesson(count))
}

const maxCachedBytes = 4 << 20

// schemaCache saves rewriting the same schemas for every call. When it is full it starts again.
type schemaCache struct {
	mu      sync.Mutex
	schemas map[schemaKey]json.RawMessage
	size    int
}

type schemaKey struct {
	dialect Dialect
	source  string
}

var rewritten = schemaCache{schemas: map[schemaKey]json.RawMessage{}}

// schema is toolSchema with its aliases. It is shared, and must not be changed.
func (c *schemaCache) schema(tool model.Tool, dialect Dialect) json.RawMessage {
	key := schemaKey{dialect, string(tool.Schema)}
	c.mu.Lock()
	schema := c.schemas[key]
	c.mu.Unlock()
	if schema != nil {
		return schema
	}
	top := toolSchema(tool, dialect)
	if top == nil {
		return nil
	}
	aliasProperties(&top)
	schema = top.raw()

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.size > maxCachedBytes {
		clear(c.schemas)
		c.size = 0
	}
	c.schemas[key] = schema
	c.size += len(key.source) + len(schema)
	return schema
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
