package adapter

import (
	"bytes"
	"encoding/json"
	"slices"
)

// topKeywords are those that every provider takes at the top of a tool's schema.
var topKeywords = []string{
	"type", "title", "description", "properties", "required", "additionalProperties", "$defs", "definitions",
}

// shape is what the parts of a schema say of an object, taken together.
type shape struct {
	names []string
	forms map[string][]json.RawMessage // for each name, the schemas that some part gives it
	rules []string                     // what the above cannot say
}

// flatten makes one object of a schema that has references, choices or conditions at its top.
// It has the properties of all the parts, and requires what every choice requires.
func (r *rewriter) flatten(source json.RawMessage) object {
	s := &shape{forms: map[string][]json.RawMessage{}}
	required := r.gather(s, source, 0)

	top := slices.DeleteFunc(parseObject(source), func(m member) bool { return !slices.Contains(topKeywords, m.name) })
	if parseObject(source).has("patternProperties") {
		top.remove("additionalProperties") // alone, it would forbid what the patterns allow
	}
	properties := object{}
	for _, name := range s.names {
		form := s.forms[name][0]
		if len(s.forms[name]) > 1 {
			form = object{{"anyOf", encode(s.forms[name])}}.raw()
		}
		properties = append(properties, member{name, form})
	}
	top.set("type", "object")
	top.set("properties", properties)
	if len(required) > 0 {
		top.set("required", required)
	}
	describe(&top, s.rules...)
	return top
}

// gather adds a part's properties to s, and returns the names that the part always requires.
func (r *rewriter) gather(s *shape, source json.RawMessage, depth int) []string {
	if depth > maxSchemaDepth || r.spent > maxExpansion {
		return nil
	}
	part := parseObject(source)
	for _, property := range parseObject(part.get("properties")) {
		s.add(property)
	}
	required := decode[[]string](part.get("required"))
	if ref := decode[string](part.get("$ref")); ref != "" && !slices.Contains(r.open, ref) {
		target := r.enter(ref)
		required = append(required, r.gather(s, target, depth+1)...)
		r.leave()
	}
	for _, each := range decode[[]json.RawMessage](part.get("allOf")) {
		required = append(required, r.gather(s, each, depth+1)...)
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		var common []string
		for i, choice := range decode[[]json.RawMessage](part.get(keyword)) {
			own := r.gather(s, choice, depth+1)
			if i == 0 {
				common = own
			}
			common = slices.DeleteFunc(common, func(name string) bool { return !slices.Contains(own, name) })
		}
		required = append(required, common...)
	}
	for _, keyword := range []string{"then", "else"} {
		if part.has(keyword) {
			r.gather(s, part.get(keyword), depth+1)
		}
	}
	for _, m := range part {
		if !slices.Contains(topKeywords, m.name) && m.name != "allOf" && keywords[m.name].constrains {
			s.rules = append(s.rules, rule(m))
		}
	}
	return unique(required)
}

func (s *shape) add(property member) {
	forms := s.forms[property.name]
	if forms == nil {
		s.names = append(s.names, property.name)
	}
	if !slices.ContainsFunc(forms, func(form json.RawMessage) bool { return bytes.Equal(form, property.value) }) {
		s.forms[property.name] = append(forms, property.value)
	}
}

func unique(names []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(names, func(name string) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated
	})
}
