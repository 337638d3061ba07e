package policy

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
)

// Review lists the rules of p, under path, that do not fit an agent's tools, which are given as their input schemas by
// name. Such a rule is usually misspelt, and then lets through what it was meant to stop.
//
// A shared policy serves agents with other tools too, so its rules are judged only for the sources that this one has.
func Review(p protocol.Policy, path string, schemas map[string]json.RawMessage, shared bool) (found protocol.Problems) {
	l, names := compile(p, path, new(protocol.Problems)), slices.Sorted(maps.Keys(schemas))
	for _, list := range []struct {
		name string
		rules
	}{{"allow", l.allow}, {"ask", l.ask}, {"deny", l.deny}, {"allow_after.outside", l.afterOutside}} {
		for i, r := range list.rules {
			source, _, _ := strings.Cut(r.pattern.name, "/")
			if shared && len(matching(source+"/*", names)) == 0 {
				continue
			}
			if flaw := r.pattern.flaw(matching(r.pattern.name, names), schemas); flaw != "" {
				found.Addf(fmt.Sprintf("%s.%s[%d]", path, list.name, i), "%q %s", r.Pattern, flaw)
			}
		}
	}
	return found
}

func matching(pattern string, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !access.Match(pattern, name) })
}

// flaw says why the pattern does not fit the tools that its name matches, or returns "".
func (p pattern) flaw(tools []string, schemas map[string]json.RawMessage) string {
	if len(tools) == 0 {
		return "matches none of the agent's tools"
	}
	for _, c := range p.conditions {
		if slices.ContainsFunc(tools, func(name string) bool { return mayHave(schemas[name], c.path) }) {
			continue
		}
		if len(tools) == 1 {
			return fmt.Sprintf("tests %s, which is not an argument of %s", strings.Join(c.path, "."), tools[0])
		}
		return fmt.Sprintf("tests %s, which is an argument of no tool that it matches", strings.Join(c.path, "."))
	}
	return ""
}

// mayHave reports whether a schema describes a value at path, or leaves that open.
func mayHave(raw json.RawMessage, path []string) bool {
	var schema struct {
		Type                                               any
		Properties                                         map[string]json.RawMessage
		Items, AdditionalProperties, PatternProperties, If json.RawMessage
		AnyOf, OneOf, AllOf                                []json.RawMessage
		Ref                                                string `json:"$ref"`
	}
	if len(path) == 0 || json.Unmarshal(raw, &schema) != nil {
		return true
	}
	branches := slices.Concat(schema.AnyOf, schema.OneOf, schema.AllOf)
	open := schema.Ref != "" || schema.PatternProperties != nil || schema.If != nil ||
		schema.AdditionalProperties != nil && string(schema.AdditionalProperties) != "false"
	if open || slices.ContainsFunc(branches, func(branch json.RawMessage) bool { return mayHave(branch, path) }) {
		return true
	}
	if property, listed := schema.Properties[path[0]]; listed {
		return mayHave(property, path[1:])
	}
	switch schema.Type {
	case "array":
		_, err := strconv.Atoi(path[0])
		return err == nil && mayHave(schema.Items, path[1:])
	case "string", "number", "integer", "boolean", "null":
		return false
	}
	return schema.Properties == nil && len(branches) == 0
}
