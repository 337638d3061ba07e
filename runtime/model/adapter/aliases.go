package adapter

import (
	"crypto/sha256"
	"encoding/base32"
	"regexp"
	"slices"

	"github.com/wardrikd/wardrik/runtime/model"
)

const aliasStem = 48

var (
	// legalProperty is Anthropic's rule for the names at the top of a schema. It holds for all, because a router can
	// put any model behind any format.
	legalProperty = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)
	aliasLike     = regexp.MustCompile(`_[A-Z2-7]{9}$`)
)

// ShortID is nine letters and digits that stand for text. Every provider takes it as the ID of a call.
func ShortID(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base32.StdEncoding.EncodeToString(sum[:])[:9]
}

// alias depends on the name alone, so that it is the same on every node and in every turn.
func alias(name string) string {
	if legalProperty.MatchString(name) {
		return name
	}
	stem := legalName(name)
	return "p_" + stem[:min(len(stem), aliasStem)] + "_" + ShortID(name)
}

func aliasProperties(schema *object) {
	properties := parseObject(schema.get("properties"))
	for i, property := range properties {
		if name := alias(property.name); name != property.name {
			inner := parseObject(property.value)
			describe(&inner, "Stands for "+string(encode(property.name))+".")
			properties[i] = member{name, inner.raw()}
		}
	}
	schema.set("properties", properties)
	if required := decode[[]string](schema.get("required")); len(required) > 0 {
		for i, name := range required {
			if properties.has(alias(name)) {
				required[i] = alias(name)
			}
		}
		schema.set("required", required)
	}
}

// declared is the properties of the named tool, under their own names.
func declared(tools []model.Tool, name string) object {
	i := slices.IndexFunc(tools, func(tool model.Tool) bool { return tool.Name == name })
	if i < 0 {
		return nil
	}
	return parseObject(toolSchema(tools[i], Anthropic).get("properties"))
}

// withAliases is a call as the model wrote it.
func withAliases(call model.Part, tools []model.Tool) model.Part {
	arguments := parseObject(call.Arguments)
	if !slices.ContainsFunc(arguments, func(m member) bool { return !legalProperty.MatchString(m.name) }) {
		return call
	}
	for _, property := range declared(tools, call.Name) {
		if i := arguments.index(property.name); i >= 0 && !arguments.has(alias(property.name)) {
			arguments[i].name = alias(property.name)
		}
	}
	call.Arguments = arguments.raw()
	return call
}

// withoutAliases is a call as its tool reads it. One that gives a property under both of its names is malformed.
func withoutAliases(call model.Part, tools []model.Tool) model.Part {
	arguments := parseObject(call.Arguments)
	if !slices.ContainsFunc(arguments, func(m member) bool { return aliasLike.MatchString(m.name) }) {
		return call
	}
	for _, property := range declared(tools, call.Name) {
		if i := arguments.index(alias(property.name)); i >= 0 {
			arguments[i].name = property.name
		}
	}
	checked := model.NewCall(call.Name, string(arguments.raw()))
	call.Arguments, call.Malformed = checked.Arguments, checked.Malformed
	return call
}
