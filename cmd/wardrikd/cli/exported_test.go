package cli

import (
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// exported has a line for each name, field and method that packages of this module export.
func exported(t *testing.T, dirs ...string) string {
	var all []string
	for _, dir := range dirs {
		pkg, err := build.ImportDir(filepath.Join("../../..", dir), 0)
		check(t, err)
		add := func(words ...any) { all = append(all, pkg.Name+": "+fmt.Sprintln(words...)) }
		for _, name := range pkg.GoFiles {
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(pkg.Dir, name), nil, 0)
			check(t, err)
			ast.FileExports(file)
			ast.Inspect(file, func(node ast.Node) bool { return !describeDeclaration(node, add) })
		}
	}
	slices.Sort(all)
	return strings.Join(all, "")
}

func describeDeclaration(node ast.Node, add func(...any)) (described bool) {
	switch node := node.(type) {
	case *ast.FuncDecl:
		if receiver := typesOf(node.Recv); node.Recv == nil || token.IsExported(strings.TrimLeft(receiver, "(*")) {
			add("func", receiver+node.Name.Name+typesOf(node.Type.TypeParams)+typesOf(node.Type.Params), typesOf(node.Type.Results))
		}
	case *ast.ValueSpec:
		for i, name := range node.Names {
			words := []any{"value", name}
			if node.Type != nil {
				words = append(words, types.ExprString(node.Type))
			}
			if i < len(node.Values) {
				if literal, ok := node.Values[i].(*ast.BasicLit); ok && literal.Kind == token.STRING {
					words = append(words, literal.Value)
				}
			}
			add(words...)
		}
	case *ast.TypeSpec:
		structure, ok := node.Type.(*ast.StructType)
		if !ok {
			add("type", node.Name, types.ExprString(node.Type))
			break
		}
		add("type", node.Name, "struct")
		for _, field := range structure.Fields.List {
			if len(field.Names) == 0 {
				add("type", node.Name, "embeds", types.ExprString(field.Type))
			}
			for _, name := range field.Names {
				add("type", node.Name, "field", name, types.ExprString(field.Type))
			}
		}
	default:
		return false
	}
	return true
}

// typesOf leaves out the names, which a caller cannot depend on.
func typesOf(list *ast.FieldList) string {
	if list == nil {
		return ""
	}
	var each []string
	for _, field := range list.List {
		each = append(each, slices.Repeat([]string{types.ExprString(field.Type)}, max(len(field.Names), 1))...)
	}
	return "(" + strings.Join(each, ", ") + ")"
}
