package sdk

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

func typeScriptTypes(schemas map[string]*schema) []byte {
	var out bytes.Buffer
	fmt.Fprintf(&out, "// %s\n", notice)
	for _, name := range slices.Sorted(maps.Keys(schemas)) {
		fmt.Fprintf(&out, "\nexport type %s = %s;\n", name, typeScript{}.of(schemas[name]))
	}
	return out.Bytes()
}

// typeScript spells types, with prefix before each named one.
type typeScript struct{ prefix string }

func (t typeScript) of(s *schema) string {
	switch {
	case s == nil:
		return "unknown"
	case s.Ref != "":
		return t.prefix + nameOf(s)
	case s.OneOf != nil:
		return strings.Join(mapped(s.OneOf, t.of), " | ")
	}
	return cmp.Or(forms(s, t.form), "unknown")
}

func (t typeScript) form(s *schema, kind string) string {
	switch {
	case s.Enum != nil && kind != "null":
		return strings.Join(mapped(s.Enum, literal), " | ")
	case kind == "integer":
		return "number"
	case kind == "array":
		return "Array<" + t.of(s.Items) + ">"
	case kind != "object":
		return kind
	case s.Properties == nil:
		return "Record<string, " + t.of(s.AdditionalProperties) + ">"
	}
	var fields strings.Builder
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		mark := "?"
		if slices.Contains(s.Required, name) {
			mark = ""
		}
		field := s.Properties[name]
		fmt.Fprintf(&fields, "%s%s%s: %s;\n", jsDoc(field.Description), name, mark, t.of(field))
	}
	return "{\n" + indent(fields.String(), "  ") + "}"
}

func jsDoc(text string) string {
	if text == "" {
		return ""
	}
	return "/** " + strings.ReplaceAll(text, "*/", `*\/`) + " */\n"
}

func indent(text, by string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		if line != "\n" {
			out.WriteString(by)
		}
		out.WriteString(line)
	}
	return out.String()
}

func camel(name string) string { return strings.ToLower(name[:1]) + pascal(name)[1:] }

func typeScriptOperations(groups []group) []byte {
	var out bytes.Buffer
	fmt.Fprintf(&out, `// %s

import { type CallOptions, type Versioned, identify, pages, segment, Transport } from "./transport.js";
import type * as t from "./types.js";

/** Every operation of the API, by its ID: agent.trigger_set is agent.triggerSet. */
export class Operations extends Transport {`, notice)
	for _, g := range groups {
		fmt.Fprintf(&out, "\n  readonly %s = {\n", camel(g.name))
		for _, op := range g.operations {
			out.WriteString(indent(typeScriptMethods(g, op), "    "))
		}
		out.WriteString("  };\n")
	}
	out.WriteString("}\n")
	return out.Bytes()
}

func typeScriptMethods(g group, op *operation) string {
	t := typeScript{prefix: "t."}
	result := t.body(op.response, "Uint8Array<ArrayBuffer>")
	if op.response.versioned() {
		result = "Versioned<" + result + ">"
	}
	name, signature := camel(op.name), t.signature(op)
	methods := fmt.Sprintf("%s%s: async (%s): Promise<%s> =>\n  this.call({ %s }, options),\n",
		jsDoc(op.doc()), name, signature, result, typeScriptRequest(op))
	if p := op.paging; p != nil {
		arguments := mapped(op.in("path"), func(p parameter) string { return camel(p.Name) + ", " })
		methods += fmt.Sprintf("%s%sAll: (%s): AsyncGenerator<%s> =>\n"+
			"  pages(options.%s, (%[5]s) => this.%s.%[2]s(%[7]s{ ...options, %[5]s }), (page) => page.%[8]s),\n",
			jsDoc("Each item of "+name+", page after page."), name, signature, t.of(p.item),
			p.parameter, camel(g.name), strings.Join(arguments, ""), p.field)
	}
	return methods
}

func (t typeScript) body(b body, bytes string) string {
	switch b.kind() {
	case "json":
		return t.of(b.Content[jsonType].Schema)
	case "text":
		return "string"
	case "bytes":
		return bytes
	}
	return "void"
}

func (t typeScript) signature(op *operation) string {
	parameters := mapped(op.in("path"), func(p parameter) string { return camel(p.Name) + ": string" })
	if op.RequestBody.kind() != "none" {
		body := "body: " + t.body(op.RequestBody, "string | Uint8Array<ArrayBuffer> | Blob")
		if op.method == "PATCH" {
			body = "body: { [K in keyof " + t.body(op.RequestBody, "") + "]?: unknown }"
		}
		if op.bodyIsOptional() {
			body += " = {}"
		}
		parameters = append(parameters, body)
	}
	options := "CallOptions"
	if optional := op.in("query", "header"); len(optional) > 0 {
		fields := mapped(optional, func(p parameter) string { return camel(p.Name) + "?: " + t.of(p.Schema) })
		options += " & { " + strings.Join(fields, "; ") + " }"
	}
	return strings.Join(append(parameters, "options: "+options+" = {}"), ", ")
}

func typeScriptRequest(op *operation) string {
	path := op.path
	for _, p := range op.in("path") {
		path = strings.Replace(path, "{"+p.Name+"}", "${segment("+camel(p.Name)+")}", 1)
	}
	fields := []string{"method: " + literal(op.method), "path: `" + path + "`"}
	for _, place := range []string{"query", "header"} {
		sent := mapped(op.in(place), func(p parameter) string { return literal(p.Name) + ": options." + camel(p.Name) })
		if len(sent) > 0 {
			fields = append(fields, place+": { "+strings.Join(sent, ", ")+" }")
		}
	}
	switch kind := op.RequestBody.kind(); {
	case op.sendsMessage():
		fields = append(fields, "json: identify(body)")
	case kind == "json":
		fields = append(fields, "json: body")
	case kind != "none":
		fields = append(fields, "body")
	}
	fields = append(fields, "gives: "+literal(op.response.kind()))
	return strings.Join(append(fields, mapped(op.flags(), func(flag string) string { return flag + ": true" })...), ", ")
}
