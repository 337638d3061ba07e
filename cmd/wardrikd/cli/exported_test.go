package cli

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/wardrikd/wardrik"

// exported has a line for each name, field and method that packages export. It asks the compiler,
// so it makes no difference whether one is written by hand, generated, embedded or reached by an alias.
func exported(t *testing.T, paths ...string) string {
	list := exec.Command("go", append([]string{"list", "-export", "-f", "{{.Export}}"}, paths...)...)
	list.Env = append(os.Environ(), "CGO_ENABLED=0") // as in every other build, whose results it can then use
	list.Stderr = t.Output()
	out, err := list.Output()
	check(t, err)
	files := slices.Collect(strings.Lines(string(out)))
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(strings.TrimSpace(files[slices.Index(paths, path)]))
	})
	var packages []*types.Package
	for _, path := range paths {
		pkg, err := compiled.Import(path)
		check(t, err)
		packages = append(packages, pkg)
	}
	return describePackages(packages...)
}

func describePackages(packages ...*types.Package) string {
	var facts []string
	publicNames := map[string]string{} // of internal types that are exported by an alias
	for _, pkg := range packages {
		for _, name := range pkg.Scope().Names() {
			object := pkg.Scope().Lookup(name)
			if !object.Exported() {
				continue
			}
			for _, fact := range describeObject(object) {
				facts = append(facts, pkg.Name()+": "+fact+"\n")
			}
			named, ok := types.Unalias(object.Type()).(*types.Named)
			if _, isType := object.(*types.TypeName); isType && ok && !slices.Contains(packages, named.Obj().Pkg()) {
				publicNames[spell(named)] = pkg.Name() + "." + name
			}
		}
	}
	qualified := regexp.MustCompile(`\w+\.\w+`)
	for i, fact := range facts {
		facts[i] = qualified.ReplaceAllStringFunc(fact, func(name string) string {
			return cmp.Or(publicNames[name], name)
		})
	}
	slices.Sort(facts)
	return strings.Join(slices.Compact(facts), "")
}

func describeObject(object types.Object) []string {
	name, kind := object.Name(), spell(object.Type())
	switch object := object.(type) {
	case *types.Func:
		return []string{fmt.Sprint("func ", name, " ", kind)}
	case *types.TypeName:
		return describeType(name, object.Type())
	case *types.Const:
		if object.Val().Kind() == constant.String {
			kind += " " + object.Val().ExactString()
		}
		return []string{fmt.Sprint("const ", name, " ", kind)}
	}
	return []string{fmt.Sprint("var ", name, " ", kind)}
}

func describeType(name string, t types.Type) (facts []string) {
	add := func(words ...string) { facts = append(facts, "type "+name+" "+strings.Join(words, " ")) }
	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		add("struct")
		for _, field := range fieldNames(underlying, map[*types.Struct]bool{}) {
			if found, _, _ := types.LookupFieldOrMethod(t, true, nil, field); found != nil {
				add("field", field, spell(found.Type()))
			}
		}
	case *types.Interface: // a further method would break those who implement it
		add("interface of", fmt.Sprint(underlying.NumMethods()))
	default:
		add(spell(underlying))
	}
	for receiver, of := range map[string]types.Type{"method": t, "pointer method": types.NewPointer(t)} {
		for method := range types.NewMethodSet(of).Methods() {
			if method.Obj().Exported() {
				add(receiver, method.Obj().Name(), spell(method.Type()))
			}
		}
	}
	return facts
}

// fieldNames lists the exported fields of a struct and of those that it embeds.
func fieldNames(s *types.Struct, seen map[*types.Struct]bool) (names []string) {
	seen[s] = true
	for field := range s.Fields() {
		if field.Exported() {
			names = append(names, field.Name())
		}
		inner := field.Type()
		if pointer, ok := inner.(*types.Pointer); ok {
			inner = pointer.Elem()
		}
		if embedded, ok := inner.Underlying().(*types.Struct); ok && field.Embedded() && !seen[embedded] {
			names = append(names, fieldNames(embedded, seen)...)
		}
	}
	return names
}

// spell writes a type without the names of parameters, which a caller cannot depend on.
func spell(t types.Type) string {
	signature, ok := t.(*types.Signature)
	if !ok {
		return types.TypeString(types.Unalias(t), (*types.Package).Name)
	}
	var generics, params, results []string
	for generic := range signature.TypeParams().TypeParams() {
		generics = append(generics, spell(generic.Constraint()))
	}
	for param := range signature.Params().Variables() {
		params = append(params, spell(param.Type()))
	}
	if signature.Variadic() {
		params[len(params)-1] = "..." + strings.TrimPrefix(params[len(params)-1], "[]")
	}
	for result := range signature.Results().Variables() {
		results = append(results, spell(result.Type()))
	}
	text := fmt.Sprintf("func%v(%s) (%s)", generics, strings.Join(params, ", "), strings.Join(results, ", "))
	return strings.Replace(text, "func[]", "func", 1)
}

func TestAMethodMayMoveToAnEmbeddedType(t *testing.T) {
	describe := func(source string) string {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "p.go", "package p;"+source, 0)
		check(t, err)
		pkg, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
		check(t, err)
		return describePackages(pkg)
	}
	released := describe(`type C struct{ N int }; func (*C) Get(id string) {}`)
	for source, breaks := range map[string]bool{
		`type C struct{ N int; *g }; type g struct{}; func (*g) Get(name string) {}`: false,
		`type C struct{ N, M int }; func (C) Get(string) {}; func (C) Put() {}`:      false,
		`type C struct{ N int; *g }; type g struct{}; func (*g) Get(id int) {}`:      true,
		`type C struct{ N int; *g }; type g struct{}`:                                true,
		`type C struct{ N int64 }; func (*C) Get(id string) {}`:                      true,
	} {
		equal(t, source+" breaks", len(goSurface.breaks(released, describe(source))) > 0, breaks)
	}
}
