package adapter

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/runtime/model"
)

// InstructOutput is req with its Output asked for in words, for a model that has no mechanism that fits.
func InstructOutput(req model.Request) model.Request {
	if req.Output != nil {
		req.Instructions = strings.TrimSpace(req.Instructions + "\n\nYour final answer must be one JSON value " +
			"that fits this JSON Schema, with no code fence and no other words:\n" + string(encode(req.Output)))
		req.Output = nil
	}
	return req
}

// StrictOutput is schema as the dialect's constrained decoding takes it, or nil if it does not fit.
//
// Objects are closed, and bounds on values are told in descriptions, since the caller checks the answer anyway.
// A schema with open maps, references or conditions does not fit; nor, for OpenAI, one with an optional property.
func StrictOutput(schema json.RawMessage, dialect Dialect) json.RawMessage {
	top := parseObject(schema)
	if decode[string](top.get("type")) != "object" || top.has("anyOf") || top.has("enum") {
		return nil
	}
	r := newRewriter(schema, dialect)
	return r.strict(schema, 0)
}

// maxStrictDepth is OpenAI's limit on nesting.
const maxStrictDepth = 10

func (r *rewriter) strict(source json.RawMessage, depth int) json.RawMessage {
	schema := parseObject(source)
	if depth > maxStrictDepth || r.spent > maxExpansion {
		return nil
	}
	if schema.has("$ref") {
		target := parseObject(r.enter(decode[string](schema.get("$ref"))))
		defer r.leave()
		schema.remove("$ref")
		return r.strict(merge(schema, target).raw(), depth+1)
	}
	strict, rules := object{}, []string{}
	for _, m := range schema {
		switch k := keywords[m.name]; {
		case slices.Contains([]string{"type", "title", "description", "required", "enum", "const"}, m.name):
		case m.name == "items":
			m.value = r.strict(m.value, depth+1)
		case m.name == "properties" || m.name == "anyOf":
			m.value = r.strictEach(m.value, depth+1)
		case m.name == "additionalProperties" && string(m.value) != "false",
			k.constrains && (k.form == untaken || k.form == schemaList):
			return nil
		case k.constrains:
			rules = append(rules, rule(m))
			continue
		default:
			continue
		}
		if m.value == nil {
			return nil
		}
		strict = append(strict, m)
	}
	if !strict.has("type") && listsOnlyStrings(strict) {
		strict.set("type", "string")
	}
	types := typesOf(strict)
	switch {
	case len(types) == 0 && !strict.has("anyOf"), slices.Contains(types, "array") && !strict.has("items"):
		return nil
	case slices.Contains(types, "object"):
		if !r.canClose(strict) {
			return nil
		}
		strict.set("additionalProperties", false)
	}
	describe(&strict, rules...)
	return strict.raw()
}

// listsOnlyStrings reports whether a schema is a choice of strings, whose type people often leave unsaid.
func listsOnlyStrings(schema object) bool {
	choices := decode[[]json.RawMessage](schema.get("enum"))
	if schema.has("const") {
		choices = append(choices, schema.get("const"))
	}
	return len(choices) > 0 && !slices.ContainsFunc(choices, func(choice json.RawMessage) bool { return choice[0] != '"' })
}

// strictEach is a list or a map of strict schemas, or nil if one does not fit.
func (r *rewriter) strictEach(source json.RawMessage, depth int) json.RawMessage {
	list, named := decode[[]json.RawMessage](source), parseObject(source)
	for _, m := range named {
		list = append(list, m.value)
	}
	for i := range list {
		list[i] = r.strict(list[i], depth)
		if list[i] == nil {
			return nil
		}
	}
	if named == nil {
		return encode(list)
	}
	for i := range named {
		named[i].value = list[i]
	}
	return named.raw()
}

func (r *rewriter) canClose(schema object) bool {
	properties, required := parseObject(schema.get("properties")), decode[[]string](schema.get("required"))
	undeclared := slices.ContainsFunc(required, func(name string) bool { return !properties.has(name) })
	return len(properties) > 0 && !undeclared && (r.dialect != OpenAI || len(required) == len(properties))
}
