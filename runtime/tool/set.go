package tool

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/wardrikd/wardrik/runtime/auth/access"
	"github.com/wardrikd/wardrik/runtime/model"
)

// All is the pattern for every tool that an agent may use: the workers', its files' and those of the servers that
// Settings permits it. It needs capability level 2.
const All = "*"

// Self is the source of the tools by which an agent schedules its follow-ups. It needs capability level 2.
const Self = "self"

// Sources lists, once each and in order, the sources that patterns name.
func Sources(patterns []string) (sources []string) {
	for _, pattern := range patterns {
		sources = append(sources, SourceOf(pattern))
	}
	slices.Sort(sources)
	return slices.Compact(sources)
}

// Select returns the offered tools whose real names match a definition's
// patterns, sorted by name, and the patterns that match none.
func Select(patterns []string, offered []Spec) (chosen []Spec, missing []string) {
	taken := make([]bool, len(offered))
	for _, written := range patterns {
		pattern, found := Expand(written), false
		for i, spec := range offered {
			if access.Match(pattern, spec.Name) {
				taken[i], found = true, true
			}
		}
		if !found && !slices.Contains(missing, written) {
			missing = append(missing, written)
		}
	}
	for i, spec := range offered {
		if taken[i] {
			chosen = append(chosen, spec)
		}
	}
	return sortByName(chosen), missing
}

// Choose is Select, but it keeps the tool that connects to a source whichever of that source's tools are named.
func Choose(patterns []string, offered []Spec) (chosen []Spec, missing []string) {
	chosen, missing = Select(patterns, offered)
	for _, spec := range offered {
		same := func(other Spec) bool { return other.Name == spec.Name }
		if spec.Hints.Connects && !slices.ContainsFunc(chosen, same) {
			chosen = append(chosen, spec)
		}
	}
	return chosen, missing
}

// Merge returns the tools of both lists, sorted by name. Of two with one name, the first list's stays.
func Merge(first, second []Spec) []Spec { return sortByName(slices.Concat(first, second)) }

// sortByName sorts specs in place, and keeps the first of those with one name.
func sortByName(specs []Spec) []Spec {
	slices.SortStableFunc(specs, func(a, b Spec) int { return cmp.Compare(a.Name, b.Name) })
	return slices.CompactFunc(specs, func(a, b Spec) bool { return a.Name == b.Name })
}

// Set is the tools of a run. It never changes, and a nil *Set is empty.
type Set struct {
	shown   []model.Tool
	byShown map[string]Spec
	schemas map[string]func() (*checker, error) // by real name
}

// NewSet returns the set of specs, whose order does not matter.
func NewSet(specs []Spec) *Set {
	specs = sortByName(slices.Clone(specs))
	s := &Set{
		byShown: make(map[string]Spec, len(specs)),
		schemas: make(map[string]func() (*checker, error), len(specs)),
	}
	for i, name := range shownNames(specs) {
		spec := specs[i]
		s.shown = append(s.shown, model.Tool{Name: name, Description: spec.Description, Schema: spec.Schema})
		s.byShown[name] = spec
		s.schemas[spec.Name] = sync.OnceValues(func() (*checker, error) { return compile(spec.Schema) })
	}
	return s
}

// ForModel returns the tools as a model is shown them. The caller must not change them.
func (s *Set) ForModel() []model.Tool {
	if s == nil {
		return nil
	}
	return slices.Clip(s.shown)
}

// Lookup returns the tool that a model knows by shownName.
func (s *Set) Lookup(shownName string) (Spec, bool) {
	if s == nil {
		return Spec{}, false
	}
	spec, ok := s.byShown[shownName]
	return spec, ok
}

// Check returns an error, written for a model, unless the arguments fit the
// schema of the tool with that real name.
func (s *Set) Check(realName string, arguments json.RawMessage) error {
	if s == nil || s.schemas[realName] == nil {
		return fmt.Errorf("there is no tool named %q", realName)
	}
	schema, err := s.schemas[realName]()
	if err != nil {
		return fmt.Errorf("the tool cannot be called, because its schema is unusable: %w", err)
	}
	return schema.check(arguments)
}
