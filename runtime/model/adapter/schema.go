package adapter

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	maxSchemaDepth  = 24
	maxPointerSteps = 4 * maxSchemaDepth
	// maxExpansion bounds the bytes that references bring in, which can double at each level.
	maxExpansion = 64 << 10
	maxRuleBytes = 600
	// maxRepetition is the largest length or count that llama.cpp and Ollama can make a grammar of.
	maxRepetition = 1999
)

// keyword says what becomes of a keyword. Any that is not listed is dropped.
type keyword struct {
	form       form
	plain      bool // Gemini takes it
	constrains bool // where it is dropped, the model is told of it in words
}

// form is what a keyword's value must be.
type form int

const (
	untaken form = iota // too many providers refuse it
	anyValue
	aString
	aNumber
	aCount
	aBool
	aList
	aSchema
	schemaList
	schemaMap
)

var keywords = map[string]keyword{
	"type": {anyValue, true, false}, "title": {aString, true, false}, "description": {aString, true, false},
	"default": {anyValue, false, true}, "examples": {aList, false, false}, "deprecated": {aBool, false, false},
	"enum": {aList, true, true}, "const": {anyValue, false, true},
	"format": {aString, false, true}, "pattern": {aString, false, true},
	"minLength": {aCount, false, true}, "maxLength": {aCount, false, true},
	"minimum": {aNumber, true, true}, "maximum": {aNumber, true, true}, "multipleOf": {aNumber, false, true},
	"exclusiveMinimum": {aNumber, false, true}, "exclusiveMaximum": {aNumber, false, true},
	"items": {aSchema, true, true}, "minItems": {aCount, false, true}, "maxItems": {aCount, false, true},
	"uniqueItems": {aBool, false, true},
	"properties":  {schemaMap, true, false}, "required": {aList, true, false},
	"additionalProperties": {aSchema, false, false},
	"minProperties":        {aCount, false, true}, "maxProperties": {aCount, false, true},
	"anyOf": {schemaList, true, true}, "oneOf": {schemaList, false, true}, "allOf": {schemaList, false, true},
	"$ref": {aString, false, false}, "$defs": {schemaMap, false, false}, "definitions": {schemaMap, false, false},

	"not": {constrains: true}, "if": {constrains: true}, "then": {constrains: true}, "else": {constrains: true},
	"prefixItems": {constrains: true}, "contains": {constrains: true}, "propertyNames": {constrains: true},
	"patternProperties": {constrains: true}, "dependencies": {constrains: true},
	"dependentRequired": {constrains: true}, "dependentSchemas": {constrains: true},
}

var (
	jsonTypes  = []string{"object", "array", "string", "number", "integer", "boolean", "null"}
	definition = regexp.MustCompile(`^#/(\$defs|definitions)/[\w.-]+$`)
	// rareEscape is what Go's expressions have and some provider's do not.
	rareEscape = regexp.MustCompile(`\\[pPzQ0]|\(\?[^:]|\\x\{`)
)

// rewriter puts one schema into a dialect.
type rewriter struct {
	root    json.RawMessage
	dialect Dialect
	members map[string]map[string]json.RawMessage // by pointer, of each value that a reference has led through
	types   map[string]object
	open    []string // the references being followed
	spent   int
}

func newRewriter(root json.RawMessage, dialect Dialect) *rewriter {
	return &rewriter{
		root: root, dialect: dialect, members: map[string]map[string]json.RawMessage{}, types: map[string]object{},
	}
}

// resolve is what a reference points at, or nil unless it is a pointer into the schema.
func (r *rewriter) resolve(ref string) json.RawMessage {
	pointer, _ := url.PathUnescape(ref)
	steps := strings.Split(pointer, "/")
	if steps[0] != "#" || len(steps) > maxPointerSteps {
		return nil
	}
	target, at := r.root, "#"
	for _, step := range steps[1:] {
		if r.members[at] == nil {
			r.members[at] = membersOf(target)
		}
		target, at = r.members[at][unescapeStep.Replace(step)], at+"/"+step
		if target == nil {
			return nil
		}
	}
	return target
}

var unescapeStep = strings.NewReplacer("~1", "/", "~0", "~")

// membersOf is an object's members by name, or an array's by place.
func membersOf(value json.RawMessage) map[string]json.RawMessage {
	members := map[string]json.RawMessage{}
	for _, m := range parseObject(value) {
		members[m.name] = m.value
	}
	for i, item := range decode[[]json.RawMessage](value) {
		members[strconv.Itoa(i)] = item
	}
	return members
}

func (r *rewriter) enter(ref string) json.RawMessage {
	target := r.resolve(ref)
	r.open, r.spent = append(r.open, ref), r.spent+len(target)
	return target
}

func (r *rewriter) leave() { r.open = r.open[:len(r.open)-1] }

// rewrite is a schema in the dialect. It is never nil: true and false, which few providers take, become {}.
func (r *rewriter) rewrite(source json.RawMessage, depth int) object {
	schema := parseObject(source)
	if depth > maxSchemaDepth {
		schema = outline(schema)
	}
	if ref := decode[string](schema.get("$ref")); schema.has("$ref") && !r.keepsReference(ref) {
		return r.inline(schema, ref, depth)
	}
	if parts := decode[[]json.RawMessage](schema.get("allOf")); len(parts) > 0 && r.dialect == Gemini {
		schema.remove("allOf")
		for _, part := range parts {
			schema = merge(schema, r.rewrite(part, depth+1))
		}
	}
	schema = r.simplify(schema)
	rewritten, rules := object{}, []string{}
	for _, m := range schema {
		if value := r.value(m, depth); value != nil {
			rewritten = append(rewritten, member{m.name, value})
		} else if keywords[m.name].constrains {
			rules = append(rules, rule(m))
		}
	}
	r.complete(&rewritten)
	describe(&rewritten, rules...)
	return rewritten
}

func (r *rewriter) keepsReference(ref string) bool {
	return r.dialect != Gemini && definition.MatchString(ref) && r.resolve(ref) != nil
}

// inline puts a reference's target in its place. Of one that leads back to itself, only the outline is left.
func (r *rewriter) inline(schema object, ref string, depth int) object {
	schema.remove("$ref")
	if r.spent > maxExpansion {
		return r.rewrite(merge(schema, r.typeAlone(ref)).raw(), depth+1)
	}
	endless := slices.Contains(r.open, ref)
	target := parseObject(r.enter(ref))
	defer r.leave()
	if endless {
		target = outline(target)
	}
	return r.rewrite(merge(schema, target).raw(), depth+1)
}

// typeAlone is what a reference brings in past maxExpansion. Even a description could be copied thousands of times.
func (r *rewriter) typeAlone(ref string) object {
	if _, known := r.types[ref]; !known {
		r.types[ref] = object{{"type", encode(typesOf(parseObject(r.resolve(ref))))}}
	}
	return r.types[ref]
}

func outline(schema object) object {
	return slices.DeleteFunc(schema, func(m member) bool { return m.name != "type" && m.name != "description" })
}

// merge adds to a schema what another says and it does not.
func merge(schema, other object) object {
	for _, m := range other {
		switch {
		case !schema.has(m.name):
			schema = append(schema, m)
		case m.name == "properties":
			schema.set(m.name, merge(parseObject(schema.get(m.name)), parseObject(m.value)))
		case m.name == "required":
			schema.set(m.name, append(decode[[]string](schema.get(m.name)), decode[[]string](m.value)...))
		}
	}
	return schema
}

// simplify restates a schema in the keywords that the dialect has, where they can say nearly the same.
func (r *rewriter) simplify(schema object) object {
	if tuple := decode[[]json.RawMessage](schema.get("items")); tuple != nil {
		schema.set("prefixItems", tuple)
	}
	if schema.has("prefixItems") {
		schema.remove("items") // it would now cover the first items too
	}
	if schema.has("patternProperties") {
		schema.remove("additionalProperties")
	}
	if r.dialect != Gemini {
		return schema
	}
	if schema.has("oneOf") && !schema.has("anyOf") {
		schema[schema.index("oneOf")].name = "anyOf"
	}
	if text := decode[*string](schema.get("const")); text != nil {
		schema.remove("const")
		schema.set("enum", []string{*text})
	}
	return schema
}

// value is a keyword's value in the dialect, or nil if it cannot be sent.
func (r *rewriter) value(m member, depth int) json.RawMessage {
	k := keywords[m.name]
	switch {
	case r.dialect == Gemini && !k.plain, depth > 0 && k.form == schemaMap && m.name != "properties":
	case m.name == "additionalProperties" && decode[*bool](m.value) != nil:
		return m.value
	case k.form == aSchema:
		return r.rewrite(m.value, depth+1).raw()
	case k.form == schemaList:
		var each []object
		for _, source := range decode[[]json.RawMessage](m.value) {
			each = append(each, r.rewrite(source, depth+1))
		}
		if len(each) > 0 {
			return encode(each)
		}
	case k.form == schemaMap:
		each := parseObject(m.value)
		for i := range each {
			each[i].value = r.rewrite(each[i].value, depth+1).raw()
		}
		return each.raw()
	case k.form.fits(m.value) && r.takes(m):
		return m.value
	}
	return nil
}

func (f form) fits(value json.RawMessage) bool {
	switch f {
	case aString:
		return decode[*string](value) != nil
	case aNumber:
		return decode[*float64](value) != nil
	case aCount:
		count := decode[*uint](value)
		return count != nil && *count <= maxRepetition
	case aBool:
		return decode[*bool](value) != nil
	case aList:
		return len(decode[[]json.RawMessage](value)) > 0
	}
	return f == anyValue
}

func (r *rewriter) takes(m member) bool {
	switch m.name {
	case "pattern":
		pattern := decode[string](m.value)
		_, err := regexp.Compile(pattern)
		return err == nil && !rareEscape.MatchString(pattern)
	case "multipleOf":
		return decode[float64](m.value) > 0
	case "enum":
		values := decode[[]string](m.value)
		return r.dialect != Gemini || len(values) > 0 && !slices.Contains(values, "")
	}
	return true
}

// typesOf is the JSON types that a schema names.
func typesOf(schema object) []string {
	types := append(decode[[]string](schema.get("type")), decode[string](schema.get("type")))
	return unique(slices.DeleteFunc(types, func(name string) bool { return !slices.Contains(jsonTypes, name) }))
}

// complete adds what providers insist on and JSON Schema does not.
func (r *rewriter) complete(schema *object) {
	types := typesOf(*schema)
	if r.dialect == Gemini {
		types = narrow(schema, types)
	}
	switch len(types) {
	case 0:
		schema.remove("type")
	case 1:
		schema.set("type", types[0])
	default:
		schema.set("type", types)
	}
	if slices.Contains(types, "array") && !schema.has("items") {
		schema.set("items", object{})
	}
	if slices.Contains(types, "object") && !schema.has("properties") && r.dialect == OpenAI {
		schema.set("properties", object{})
	}
	required := unique(decode[[]string](schema.get("required")))
	if r.dialect == Gemini {
		properties := parseObject(schema.get("properties"))
		required = slices.DeleteFunc(required, func(name string) bool { return !properties.has(name) })
	}
	if len(required) > 0 {
		schema.set("required", required)
	} else {
		schema.remove("required")
	}
}

// typeOfKeyword is the only type beside which Gemini takes a keyword.
var typeOfKeyword = []struct{ keyword, only string }{{"properties", "object"}, {"items", "array"}, {"enum", "string"}}

// narrow leaves a schema one type at most, and only that type's keywords.
func narrow(schema *object, types []string) []string {
	if len(types) > 1 {
		describe(schema, rule(member{"type", encode(types)}))
		types = slices.DeleteFunc(types, func(name string) bool { return name == "null" })[:1]
	}
	for _, each := range typeOfKeyword {
		if len(types) == 0 && schema.has(each.keyword) {
			types = []string{each.only}
		}
		if !slices.Contains(types, each.only) {
			schema.remove(each.keyword)
		}
	}
	return types
}

// rule tells of a keyword in words.
func rule(m member) string {
	text := string(encode(m.value))
	if len(text) > maxRuleBytes {
		text = strings.ToValidUTF8(text[:maxRuleBytes], "") + "…"
	}
	return "(" + m.name + ": " + text + ")"
}

func describe(schema *object, sentences ...string) {
	if len(sentences) > 0 {
		before := decode[string](schema.get("description"))
		schema.set("description", strings.TrimSpace(before+" "+strings.Join(sentences, " ")))
	}
}
