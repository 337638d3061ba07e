package tool_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/tool"
)

func specs(names ...string) (specs []tool.Spec) {
	for _, name := range names {
		specs = append(specs, tool.Spec{Name: name, Schema: json.RawMessage(`{"type":"object"}`)})
	}
	return specs
}

func shownAlone(name string) string { return tool.NewSet(specs(name)).ForModel()[0].Name }

func TestSelect(t *testing.T) {
	offered := specs("workers/refund", "files/read_file", "docs/search", "workers/lookup", "docs/fetch", "workers/refund")
	chosen, missing := tool.Select([]string{"workers/*", "mail/*", "workers/refund", "files", "docs/search", "mail/*", "docs"}, offered)
	var names []string
	for _, spec := range chosen {
		names = append(names, spec.Name)
	}
	if want := []string{"docs/search", "files/read_file", "workers/lookup", "workers/refund"}; !slices.Equal(names, want) {
		t.Errorf("chose %q, want %q", names, want)
	}
	if want := []string{"mail/*", "docs"}; !slices.Equal(missing, want) {
		t.Errorf("missing %q, want %q", missing, want)
	}
}

// Stored histories hold these names, so they may never change.
func TestShownNames(t *testing.T) {
	for real, want := range map[string]string{
		"workers/refund_order": "workers__refund_order",
		"files/read_file":      "read_file",
		"my-docs/get__page":    "my-docs__get__page",
		"docs/page.get":        "docs__page_get_b10185c3",
	} {
		if got := shownAlone(real); got != want {
			t.Errorf("%s is shown as %s, want %s", real, got, want)
		}
	}
}

func TestShownNamesAreValidStableAndMapBack(t *testing.T) {
	valid := regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	name := rapid.StringMatching(`(files|[a_.]{1,3})/(x{60})?[a_./é ]{1,4}`)
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfDistinct(name, rapid.ID).Draw(t, "names")
		set := tool.NewSet(specs(names...))
		if len(set.ForModel()) != len(names) {
			t.Fatalf("%d tools shown of %d", len(set.ForModel()), len(names))
		}
		for _, real := range names {
			shown := shownAlone(real)
			if spec, _ := set.Lookup(shown); !valid.MatchString(shown) || spec.Name != real {
				t.Fatalf("%q is shown as %q, which leads to %q", real, shown, spec.Name)
			}
		}
	})
}

func TestToolNamedForAnothersDigestDoesNotCollide(t *testing.T) {
	squatter := strings.Replace(shownAlone("docs/a.b"), "__", "/", 1)
	set := tool.NewSet(specs("docs/a.b", squatter))
	for i, want := range []string{"docs/a.b", squatter} {
		if spec, _ := set.Lookup(set.ForModel()[i].Name); spec.Name != want {
			t.Errorf("%s leads to %s, want %s", set.ForModel()[i].Name, spec.Name, want)
		}
	}
}

func TestNilSetIsEmpty(t *testing.T) {
	var set *tool.Set
	if _, ok := set.Lookup("x"); ok || set.ForModel() != nil || set.Check("a/x", nil) == nil {
		t.Error("a nil set has a tool")
	}
}

func TestCut(t *testing.T) {
	fits := strings.Repeat("a", protocol.MaxToolResultBytes)
	if got, cut := tool.Cut(fits); cut || got != fits {
		t.Error("cut a result that fits")
	}
	for _, lead := range []string{"", "a", "aa", "aaa", "\xff"} {
		got, cut := tool.Cut(lead + strings.Repeat("😀", protocol.MaxToolResultBytes))
		if !cut || len(got) > protocol.MaxToolResultBytes || !utf8.ValidString(got) || !strings.Contains(got, "😀\n[truncated") {
			t.Errorf("after %q: cut is %v, with %d bytes that end in %q", lead, cut, len(got), got[len(got)-90:])
		}
		if again, cut := tool.Cut(got); cut || again != got {
			t.Error("cutting twice changed the result")
		}
	}
}
