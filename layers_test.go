package wardrik_test

import (
	"fmt"
	"go/build"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// layers lists the module's packages from the top down. A package may import those of its own line and of lower
// lines. "a/..." is a and all beneath it, and the longest pattern that matches a package decides its layer.
var layers = [][]string{
	{"cmd/wardrikd/e2e/...", "cmd/wardrikd/dev/..."},
	{"cmd/wardrikd"},
	{"cmd/wardrikd/cli/..."},
	{"cmd/wardrikd/serve/..."},
	{"."},
	{"http", "http/compat/..."},
	{"http/routes/...", "http/ui/..."},
	{"runtime/runtimetest/...", "runtime/operator"},
	{"runtime"},
	{"runtime/channel/..."},
	{"runtime/api/..."},
	{"runtime/scheduler", "runtime/erasure"},
	{"runtime/routing/..."},
	{"runtime/conversation/..."},
	{"runtime/scheduler/..."},
	{"runtime/tool/...", "runtime/model/..."},
	{"runtime/auth/...", "runtime/telemetry/...", "runtime/admit/..."},
	{"runtime/plan"},
	{"runtime/store/..."},
	{"runtime/conversation/turn/...", "runtime/plan/...", "runtime/model/price"},
	{"runtime/tool", "runtime/model", "runtime/auth/access", "runtime/auth/vault"},
	{"cluster/..."},
	{"fsm/..."},
	{"http/client/...", "http/sdk/...", "http/shape", "runtime/diagnosis"},
	{"protocol/..."},
}

// A rule keeps packages from importing others that their layer would allow.
type rule struct {
	from, to []string
	reason   string
}

var rules = []rule{
	{
		from: []string{"cluster/...", "fsm/..."}, to: []string{"http/...", "protocol/..."},
		reason: "the cluster and its store know nothing of agents",
	},
	{
		from:   []string{"runtime/conversation/turn/...", "runtime/plan/..."},
		to:     []string{"cluster", "fsm", "fsm/wall"},
		reason: "the state machine and the plan are pure",
	},
	{
		from: []string{"runtime/..."}, to: []string{"http/..."},
		reason: "the runtime knows nothing of how requests arrive",
	},
}

// sharedByTools are the packages beneath runtime/tool that are not a kind of tool.
var sharedByTools = []string{
	"runtime/tool/held", "runtime/tool/session", "runtime/tool/source", "runtime/tool/tooltest",
}

func matches(pattern, pkg string) bool {
	if parent, ok := strings.CutSuffix(pattern, "/..."); ok {
		return pkg == parent || strings.HasPrefix(pkg, parent+"/")
	}
	return pkg == pattern
}

func matchesAny(patterns []string, pkg string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, pkg) })
}

// layerOf returns an index into layers, or -1.
func layerOf(pkg string) int {
	found, longest := -1, 0
	for i, patterns := range layers {
		for _, pattern := range patterns {
			if pattern == pkg {
				return i
			}
			if matches(pattern, pkg) && len(pattern) > longest {
				found, longest = i, len(pattern)
			}
		}
	}
	return found
}

// kindOfTool returns "" for a package that belongs to no kind.
func kindOfTool(pkg string) string {
	rest, ok := strings.CutPrefix(pkg, "runtime/tool/")
	if !ok || slices.Contains(sharedByTools, pkg) {
		return ""
	}
	kind, _, _ := strings.Cut(rest, "/")
	return kind
}

// knowsKind holds for assembly, and for the operations on the kinds that have routes of their own.
// Memory is made of the workspace.
func knowsKind(pkg, kind string) bool {
	return pkg == "runtime" || pkg == "runtime/tool/memory" && kind == "workspace" ||
		pkg == "runtime/api" && slices.Contains([]string{"worker", "workspace", "memory", "subagent"}, kind)
}

// objection says why from may not import to, or returns "".
func objection(from, to string) string {
	if layerOf(to) < layerOf(from) {
		return "that is a higher layer"
	}
	for _, r := range rules {
		if matchesAny(r.from, from) && matchesAny(r.to, to) {
			return r.reason
		}
	}
	if kind := kindOfTool(to); kind != "" && kind != kindOfTool(from) && !knowsKind(from, kind) {
		return "only assembly knows the kinds of tool"
	}
	return ""
}

func violations(imports map[string][]string) (found []string) {
	for _, from := range slices.Sorted(maps.Keys(imports)) {
		if layerOf(from) < 0 {
			found = append(found, from+" has no layer: give it one in layers_test.go")
			continue
		}
		for _, to := range imports[from] {
			if why := objection(from, to); why != "" && layerOf(to) >= 0 {
				found = append(found, fmt.Sprintf("%s may not import %s: %s", from, to, why))
			}
		}
	}
	return found
}

// moduleImports maps each package to those of this module that it imports under any build tag, its tests aside.
func moduleImports(t *testing.T) map[string][]string {
	const module = "github.com/wardrikd/wardrik"
	anyTags := build.Default
	anyTags.UseAllFiles = true
	imports := map[string][]string{}
	err := filepath.WalkDir(".", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		hidden := dir != "." && strings.HasPrefix(entry.Name(), ".")
		if hidden || slices.Contains([]string{"bin", "dist", "node_modules", "testdata"}, entry.Name()) {
			return fs.SkipDir
		}
		pkg, _ := anyTags.ImportDir(dir, 0) // the compiler reports a package that is broken
		if len(pkg.GoFiles) == 0 {
			return nil
		}
		imports[dir] = nil
		for _, path := range pkg.Imports {
			if matches(module+"/...", path) {
				imports[dir] = append(imports[dir], filepath.Clean("."+strings.TrimPrefix(path, module)))
			}
		}
		return nil
	})
	if err != nil || len(imports["."]) == 0 {
		t.Fatalf("read the module's imports: %v", err)
	}
	return imports
}

func TestImportsPointDown(t *testing.T) {
	for _, violation := range violations(moduleImports(t)) {
		t.Error(violation)
	}
}

func TestLayersRefuseWhatTheyShould(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"runtime/store/new", "fsm", ""},
		{"runtime", "runtime/tool/new", ""},
		{"runtime/tool/new/part", "runtime/tool/new", ""},
		{"runtime/store/new", "runtime/api", "higher layer"},
		{"runtime/conversation/turn", "runtime/conversation", "higher layer"},
		{"cmd/wardrikd/cli", "cmd/wardrikd/dev/loopback", "higher layer"},
		{"runtime/new", "fsm", "has no layer"},
		{"fsm", "protocol", "nothing of agents"},
		{"runtime/plan", "cluster", "pure"},
		{"runtime/scheduler", "runtime/tool/new", "kinds of tool"},
		{"runtime/tool/server", "runtime/tool/worker", "kinds of tool"},
	} {
		got := strings.Join(violations(map[string][]string{c.from: {c.to}}), "; ")
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s imports %s: got %q, want %q", c.from, c.to, got, c.want)
		}
	}
}
