package sdk

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// pythonKeywords are those that a field, a parameter or an operation could be named.
var pythonKeywords = strings.Fields("and as async await class continue def del for from global if import in is not or " +
	"pass raise return try with yield")

func pythonTypes(schemas map[string]*schema) []byte {
	var out bytes.Buffer
	fmt.Fprintf(&out, `# %s
"""The API's shapes. At run time each is a plain dict, with any fields that a later release adds."""

from __future__ import annotations

from typing import Any, Literal, Required, TypeAlias, TypedDict
`, notice)
	for _, name := range slices.Sorted(maps.Keys(schemas)) {
		declarePython(&out, name, schemas[name])
	}
	return out.Bytes()
}

// declarePython writes a named type, and after it the objects within it, which Python can only spell by name.
func declarePython(out *bytes.Buffer, name string, s *schema) {
	nested := map[string]*schema{}
	spell := func(nestedName string, s *schema) string {
		return python{object: func(s *schema) string {
			nested[nestedName] = s
			return nestedName
		}}.of(s)
	}
	fields := slices.Sorted(maps.Keys(s.Properties))
	field := func(key string) string {
		spelled := spell(name+pascal(key), s.Properties[key])
		if slices.Contains(s.Required, key) {
			return "Required[" + spelled + "]"
		}
		return spelled
	}
	switch {
	case len(fields) == 0:
		fmt.Fprintf(out, "\n\n%s: TypeAlias = %q\n", name, spell(name+"Fields", s))
	case slices.ContainsFunc(fields, func(key string) bool { return slices.Contains(pythonKeywords, key) }):
		entries := mapped(fields, func(key string) string { return fmt.Sprintf("    %q: %q,\n", key, field(key)) })
		fmt.Fprintf(out, "\n\n%s = TypedDict(%[1]q, {\n%s}, total=False)\n", name, strings.Join(entries, ""))
	default:
		fmt.Fprintf(out, "\n\nclass %s(TypedDict, total=False):\n", name)
		for _, key := range fields {
			fmt.Fprintf(out, "    %s: %s\n%s", key, field(key), indent(docstring(s.Properties[key].Description), "    "))
		}
	}
	for _, nestedName := range slices.Sorted(maps.Keys(nested)) {
		declarePython(out, nestedName, nested[nestedName])
	}
}

// python spells types, with prefix before each named one. object names one that has no name of its own.
type python struct {
	prefix string
	object func(*schema) string
}

func (p python) of(s *schema) string {
	switch {
	case s == nil:
		return "Any"
	case s.Ref != "":
		return p.prefix + nameOf(s)
	case s.OneOf != nil:
		return strings.Join(mapped(s.OneOf, p.of), " | ")
	}
	return cmp.Or(forms(s, p.form), "Any")
}

func (p python) form(s *schema, kind string) string {
	switch {
	case s.Enum != nil && kind != "null":
		return "Literal[" + strings.Join(mapped(s.Enum, literal), ", ") + "]"
	case kind == "array":
		return "list[" + p.of(s.Items) + "]"
	case kind == "object" && len(s.Properties) > 0 && p.object != nil:
		return p.object(s)
	case kind == "object":
		return "dict[str, " + p.of(s.AdditionalProperties) + "]"
	}
	return map[string]string{"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}[kind]
}

func docstring(text string) string {
	if text == "" {
		return ""
	}
	return `""` + fmt.Sprintf("%q", text) + `""` + "\n"
}

func snake(name string) string {
	name = strings.Join(words(name), "_")
	if slices.Contains(pythonKeywords, name) {
		return name + "_"
	}
	return name
}

// flavor is what differs between the blocking client and the one for asyncio.
type flavor struct{ prefix, def, await, pages string }

func pythonOperations(groups []group) []byte {
	var out bytes.Buffer
	fmt.Fprintf(&out, `# %s
from __future__ import annotations

import builtins
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import Any, Literal, cast

from . import types as t
from ._request import Request, Versioned, identify, segment
from ._transport import Transport, pages
from ._transport_async import AsyncTransport, async_pages
`, notice)
	for _, f := range []flavor{{"", "def", "", "pages"}, {"Async", "async def", "await ", "async_pages"}} {
		for _, g := range groups {
			fmt.Fprintf(&out, "\n\nclass %s%sOperations:\n    def __init__(self, transport: %[1]sTransport) -> None:\n"+
				"        self._transport = transport\n", f.prefix, pascal(g.name))
			for _, op := range g.operations {
				out.WriteString(indent(f.methods(op), "    "))
			}
		}
		fmt.Fprintf(&out, "\n\nclass %sOperations(%[1]sTransport):\n    %s", f.prefix,
			docstring("Every operation of the API, by its ID."))
		for _, g := range groups {
			fmt.Fprintf(&out, "\n    @property\n    def %s(self) -> %s%sOperations:\n"+
				"        return %[2]s%[3]sOperations(self)\n", snake(g.name), f.prefix, pascal(g.name))
		}
	}
	// Within a class that has a method named list, that word no longer means the type.
	return bytes.ReplaceAll(out.Bytes(), []byte(" list["), []byte(" builtins.list["))
}

func (f flavor) methods(op *operation) string {
	p := python{prefix: "t."}
	result := p.body(op.response, "bytes")
	if op.response.versioned() {
		result = "Versioned[" + result + "]"
	}
	call := f.await + "self._transport.call(request)"
	if result != "None" {
		call = fmt.Sprintf("return cast(%q, %s)", result, call)
	}
	name, signature := snake(op.name), p.signature(op)
	methods := fmt.Sprintf("\n%s %s(%s) -> %s:\n    %s    request = Request(%s)\n    %s\n",
		f.def, name, signature, result, docstring(op.doc()), pythonRequest(op), call)
	if paging := op.paging; paging != nil {
		arguments := mapped(op.in("path", "query", "header"), func(p parameter) string {
			return snake(p.Name) + "=" + snake(p.Name)
		})
		methods += fmt.Sprintf("\ndef %s_all(%s) -> %sIterator[%s]:\n    %s"+
			"    return %s(%s, lambda %[7]s: self.%[1]s(%[8]s), %[9]q)\n",
			name, signature, f.prefix, p.of(paging.item), docstring("Each item of "+name+", page after page."),
			f.pages, paging.parameter, strings.Join(arguments, ", "), paging.field)
	}
	return methods
}

func (p python) body(b body, bytes string) string {
	switch b.kind() {
	case "json":
		return p.of(b.Content[jsonType].Schema)
	case "text":
		return "str"
	case "bytes":
		return bytes
	}
	return "None"
}

func (p python) signature(op *operation) string {
	parameters := append([]string{"self"}, mapped(op.in("path"), func(p parameter) string {
		return snake(p.Name) + ": str"
	})...)
	switch body := p.body(op.RequestBody, "str | bytes"); {
	case op.method == "PATCH":
		parameters = append(parameters, "body: Mapping[str, Any]")
	case op.bodyIsOptional():
		parameters = append(parameters, "body: "+body+" | None = None")
	case body != "None":
		parameters = append(parameters, "body: "+body)
	}
	for i, optional := range op.in("query", "header") {
		if i == 0 {
			parameters = append(parameters, "*")
		}
		parameters = append(parameters, snake(optional.Name)+": "+p.of(optional.Schema)+" | None = None")
	}
	return strings.Join(parameters, ", ")
}

func pythonRequest(op *operation) string {
	path := literal(op.path)
	for _, p := range op.in("path") {
		path = "f" + strings.TrimPrefix(strings.Replace(path, "{"+p.Name+"}", "{segment("+snake(p.Name)+")}", 1), "f")
	}
	fields := []string{literal(op.method), path}
	for _, place := range []string{"query", "header"} {
		sent := mapped(op.in(place), func(p parameter) string { return literal(p.Name) + ": " + snake(p.Name) })
		if len(sent) > 0 {
			fields = append(fields, place+"={"+strings.Join(sent, ", ")+"}")
		}
	}
	switch kind := op.RequestBody.kind(); {
	case op.sendsMessage():
		fields = append(fields, "json=identify(body)")
	case kind == "json":
		fields = append(fields, "json=body")
	case kind != "none":
		fields = append(fields, "body=body")
	}
	fields = append(fields, "gives="+literal(op.response.kind()))
	return strings.Join(append(fields, mapped(op.flags(), func(flag string) string { return flag + "=True" })...), ", ")
}
