package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/http/routes"
)

// method is an operation as Go programs call it.
type method struct {
	op      *routes.Operation
	name    string
	params  []param // after the context
	results []string
}

type param struct{ name, kind string }

// methodsOf returns a method for each row that has a GoDoc, with the signature that it has in the package at dir.
func methodsOf(table []*routes.Operation, dir string) ([]method, error) {
	declared, err := declaredMethods(dir, "Scope")
	if err != nil {
		return nil, err
	}
	var methods []method
	for _, op := range table {
		name, _, _ := strings.Cut(op.GoDoc, " ")
		switch {
		case name == "":
			continue
		case declared[name] == nil:
			return nil, fmt.Errorf("%s: GoDoc begins with %q, which is no method of api.Scope", op.ID, name)
		}
		m := method{op: op, name: name, params: flatten(declared[name].Params)[1:]}
		for i, p := range m.params {
			m.params[i].name = publicName(p)
		}
		for _, result := range flatten(declared[name].Results) {
			m.results = append(m.results, result.kind)
		}
		methods = append(methods, m)
	}
	slices.SortFunc(methods, func(a, b method) int { return strings.Compare(a.name, b.name) })
	return methods, nil
}

// declaredMethods returns the hand-written methods of *receiver in the package at dir.
func declaredMethods(dir, receiver string) (map[string]*ast.FuncType, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	methods := map[string]*ast.FuncType{}
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") || strings.HasSuffix(path, "_gen.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		for _, decl := range file.Decls {
			fn, ok := decl.(*ast.FuncDecl)
			if ok && fn.Recv != nil && types.ExprString(fn.Recv.List[0].Type) == "*"+receiver {
				methods[fn.Name.Name] = fn.Type
			}
		}
	}
	return methods, nil
}

func flatten(fields *ast.FieldList) []param {
	var params []param
	for _, field := range fields.List {
		kind := types.ExprString(field.Type)
		if field.Names == nil {
			params = append(params, param{kind: kind})
		}
		for _, name := range field.Names {
			params = append(params, param{name.Name, kind})
		}
	}
	return params
}

var lastWord = regexp.MustCompile(`[A-Z][a-z]+$`)

// publicName spells out a name that is too short for public documentation: q, an EventQuery, becomes query.
func publicName(p param) string {
	word := lastWord.FindString(p.kind)
	switch {
	case p.kind == "protocol.AgentID" && p.name == "id":
		return "agent"
	case len(p.name) == 1 && word != "":
		return strings.ToLower(word)
	}
	return p.name
}

// declaration returns the method's comment and signature.
func (m method) declaration(receiver string) string {
	params := []string{"ctx context.Context"}
	for i, p := range m.params {
		if i+1 < len(m.params) && m.params[i+1].kind == p.kind {
			params = append(params, p.name)
		} else {
			params = append(params, p.name+" "+p.kind)
		}
	}
	results := strings.Join(m.results, ", ")
	if len(m.results) > 1 {
		results = "(" + results + ")"
	}
	before, list := fmt.Sprintf("func (%s) %s(", receiver, m.name), strings.Join(params, ", ")
	if len(before+list+") "+results+" {") > width {
		list = "\n" + list + ",\n"
	}
	return wrap("// ", m.op.GoDoc) + before + list + ") " + results
}

const width = 120

// wrap breaks text into lines that each begin with prefix.
func wrap(prefix, text string) string {
	var out strings.Builder
	line := prefix
	for word := range strings.FieldsSeq(text) {
		if len(line+word) > width {
			out.WriteString(strings.TrimSpace(line) + "\n")
			line = prefix
		}
		line += word + " "
	}
	return out.String() + strings.TrimSpace(line) + "\n"
}
