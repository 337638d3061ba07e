package shape

import (
	"cmp"
	"maps"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
)

// Components collects the named schemas of an OpenAPI document.
type Components map[string]*jsonschema.Schema

// Schema returns the JSON Schema of s, and adds those that it refers to. Objects
// are left open, so that a generated client takes the fields of later releases.
func (c Components) Schema(s *Shape) *jsonschema.Schema {
	if s.name == "" {
		return c.spell(s)
	}
	if c[s.name] == nil {
		c[s.name] = c.spell(s)
	}
	return &jsonschema.Schema{Ref: "#/components/schemas/" + s.name}
}

func (c Components) spell(s *Shape) *jsonschema.Schema {
	if s.shorthand {
		return c.spell(s.forms[0])
	}
	schema := &jsonschema.Schema{Type: string(s.kind), Format: s.format}
	switch {
	case s.word != "":
		schema.Enum = []any{s.word}
	case s.nonEmpty:
		schema.MinLength = new(1)
	case s.kind == array:
		schema.Items = c.Schema(s.element)
	case s.element != nil:
		schema.AdditionalProperties = c.Schema(s.element)
	case s.fields != nil:
		schema.Properties = map[string]*jsonschema.Schema{}
	}
	for _, form := range s.forms {
		schema.OneOf = append(schema.OneOf, c.Schema(form))
	}
	for _, f := range s.fields {
		schema.Properties[f.key] = c.property(f)
		schema.PropertyOrder = append(schema.PropertyOrder, f.key)
		if f.required {
			schema.Required = append(schema.Required, f.key)
		}
	}
	return schema
}

func (c Components) property(f field) *jsonschema.Schema {
	schema := c.Schema(f.shape)
	listed := schema
	if schema.Items != nil {
		listed = schema.Items
	}
	for _, word := range f.enum {
		listed.Enum = append(listed.Enum, word)
	}
	switch {
	case f.nullable && schema.Type != "":
		schema.Type, schema.Types = "", []string{schema.Type, "null"}
	case f.nullable:
		schema = &jsonschema.Schema{OneOf: []*jsonschema.Schema{schema, {Type: "null"}}}
	}
	schema.Description = f.doc
	return schema
}

// Illustrate gives each field of schema that has no example the value that it
// has in example, which is decoded JSON.
func (c Components) Illustrate(schema *jsonschema.Schema, example any) {
	if schema == nil {
		return
	}
	if schema.Ref != "" {
		schema = c[schema.Ref[len("#/components/schemas/"):]]
	}
	for _, form := range schema.OneOf {
		c.Illustrate(form, example)
	}
	switch example := example.(type) {
	case []any:
		for _, item := range example {
			c.Illustrate(schema.Items, item)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(example)) {
			value, property := example[key], schema.Properties[key]
			if property != nil && property.Examples == nil && value != nil && isPlain(property) {
				property.Examples = []any{value}
			}
			c.Illustrate(cmp.Or(property, schema.AdditionalProperties), value)
		}
	}
}

// isPlain reports whether schema is no mere holder of others, which have their own examples.
func isPlain(schema *jsonschema.Schema) bool {
	inner := cmp.Or(schema.Items, schema.AdditionalProperties, schema)
	return inner.Ref == ""
}
