package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

var (
	propertyName = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)
	typeName     = regexp.MustCompile(`^(object|array|string|number|integer|boolean|null)$`)
	lookaround   = regexp.MustCompile(`\(\?<?[=!]|\\p\{`)
)

// checkSchema holds a tool's schema to what api's maker takes.
func checkSchema(api API, schema json.RawMessage) error {
	var top object
	if json.Unmarshal(schema, &top) != nil || top["type"] != "object" {
		return errors.New("the top must have the type object")
	}
	for _, keyword := range []string{"anyOf", "oneOf", "allOf", "enum", "const", "not", "$ref"} {
		if _, has := top[keyword]; has {
			return fmt.Errorf("%s is not supported at the top level", keyword)
		}
	}
	properties, _ := top["properties"].(object)
	for name := range properties {
		if api == Anthropic && !propertyName.MatchString(name) {
			return fmt.Errorf("property keys should match pattern %s, and %q does not", propertyName, name)
		}
	}
	return eachSchema(top, func(node object) error {
		if api == Gemini {
			return errors.Join(checkNode(api, top, node), checkGeminiNode(node))
		}
		return checkNode(api, top, node)
	})
}

// eachSchema visits a schema and all those inside it.
func eachSchema(schema any, visit func(object) error) error {
	node, ok := schema.(object)
	if !ok {
		return fmt.Errorf("%v is not of type object", schema)
	}
	var inner []any
	for keyword, value := range node {
		switch keyword {
		case "items":
			inner = append(inner, value)
		case "additionalProperties":
			if _, isBool := value.(bool); !isBool {
				inner = append(inner, value)
			}
		case "anyOf", "oneOf", "allOf":
			list, _ := value.([]any)
			inner = append(inner, list...)
		case "properties", "$defs", "definitions":
			named, _ := value.(object)
			inner = slices.AppendSeq(inner, maps.Values(named))
		}
	}
	err := visit(node)
	for _, each := range inner {
		err = errors.Join(err, eachSchema(each, visit))
	}
	return err
}

func checkNode(api API, top, node object) error {
	types, isList := node["type"].([]any)
	if !isList && node["type"] != nil {
		types = []any{node["type"]}
	}
	pattern, _ := node["pattern"].(string)
	ref, _ := node["$ref"].(string)
	_, requiredIsList := node["required"].([]any)
	_, oldMinimum := node["exclusiveMinimum"].(bool)
	switch {
	case slices.ContainsFunc(types, func(name any) bool { return !typeName.MatchString(fmt.Sprint(name)) }),
		node["required"] != nil && !requiredIsList, oldMinimum:
		return errors.New("it must match JSON Schema draft 2020-12")
	case api != Anthropic && slices.Contains(types, "array") && node["items"] == nil:
		return errors.New("array schema missing items")
	case lookaround.MatchString(pattern):
		return fmt.Errorf("%q is not a 'regex'", pattern)
	case ref != "" && !isDefined(top, ref):
		return fmt.Errorf("reference %s is not to a definition at the top", ref)
	}
	return nil
}

func isDefined(top object, ref string) bool {
	section, name, _ := strings.Cut(strings.TrimPrefix(ref, "#/"), "/")
	definitions, _ := top[section].(object)
	return section != "properties" && definitions[name] != nil
}

func checkGeminiNode(node object) error {
	for _, keyword := range []string{"$ref", "$defs", "$schema", "const", "oneOf", "allOf", "exclusiveMinimum"} {
		if _, has := node[keyword]; has {
			return fmt.Errorf("unknown name %q", keyword)
		}
	}
	properties, _ := node["properties"].(object)
	required, _ := node["required"].([]any)
	values, _ := node["enum"].([]any)
	_, manyTypes := node["type"].([]any)
	switch {
	case manyTypes:
		return errors.New("type is not repeating, cannot start list")
	case slices.ContainsFunc(required, func(name any) bool { return properties[fmt.Sprint(name)] == nil }):
		return errors.New("a required property is not defined")
	case node["items"] != nil && node["type"] != "array", properties != nil && node["type"] != "object":
		return errors.New("field predicate failed: items and properties go with their own type")
	case slices.ContainsFunc(values, func(value any) bool { text, _ := value.(string); return text == "" }):
		return errors.New("an enum must hold strings that are not empty")
	}
	return nil
}

// checkOutput holds the schema of a structured answer to what constrained decoding takes.
func checkOutput(schema json.RawMessage, allRequired bool) error {
	var top any
	if schema == nil || json.Unmarshal(schema, &top) != nil {
		return nil
	}
	return eachSchema(top, func(node object) error {
		properties, _ := node["properties"].(object)
		required, _ := node["required"].([]any)
		switch {
		case node["type"] == "object" && node["additionalProperties"] != false:
			return errors.New("in an output schema, additionalProperties must be false")
		case allRequired && len(required) != len(properties):
			return errors.New("in a strict output schema, every property must be required")
		case node["minimum"] != nil || node["maxItems"] != nil || node["oneOf"] != nil:
			return errors.New("an output schema has a keyword that is not supported")
		}
		return nil
	})
}
