package cli

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/cmd/wardrikd/cli/document"
)

// sections splits a document of the API by its keys.
func sections(value any) (byKey map[string]json.RawMessage) {
	text, _ := json.Marshal(value) // it came as JSON
	_ = json.Unmarshal(text, &byKey)
	return byKey
}

// changedKeys lists the top keys in which two documents differ.
func changedKeys(before, after any) []string {
	old, current := sections(before), sections(after)
	keys := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(current))
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool { return bytes.Equal(old[key], current[key]) })
}

// difference shows each key that differs, as YAML whose lines are marked with - and +.
func difference(before, after any) (lines []string) {
	for _, key := range changedKeys(before, after) {
		old, current := linesOfKey(before, key), linesOfKey(after, key)
		for len(old) > 0 && len(current) > 0 && old[0] == current[0] {
			lines, old, current = append(lines, "  "+old[0]), old[1:], current[1:]
		}
		for len(old) > 0 && len(current) > 0 && old[len(old)-1] == current[len(current)-1] {
			old, current = old[:len(old)-1], current[:len(current)-1]
		}
		for _, line := range old {
			lines = append(lines, "- "+line)
		}
		for _, line := range current {
			lines = append(lines, "+ "+line)
		}
	}
	return lines
}

func linesOfKey(value any, key string) []string {
	section, present := sections(value)[key]
	if !present {
		return nil
	}
	text, _ := document.YAML(fields{key: section}) // any JSON is YAML
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}
