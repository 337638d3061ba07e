package shape

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/wardrikd/wardrik/protocol"
)

// Mismatch is all that is wrong with a well-formed document.
type Mismatch struct {
	Unknown protocol.Problems // keys that the shape does not have
	Wrong   protocol.Problems // everything else

	blanked []string // the paths of the values that were left out
}

func (m *Mismatch) Error() string { return m.Unwrap().Error() }

// Unwrap returns one invalid request that lists every problem.
func (m *Mismatch) Unwrap() error { return slices.Concat(m.Unknown, m.Wrong).Err() }

// Add takes problems that were found in the partly decoded value, but for those
// that are only the echo of a value left out.
func (m *Mismatch) Add(problems protocol.Problems) {
	blanked := make(map[string]bool, len(m.blanked))
	for _, path := range m.blanked {
		blanked[path] = true
	}
	for _, problem := range problems {
		path, _, _ := strings.Cut(problem, ": ")
		for path != "" && !blanked[path] {
			path = path[:max(strings.LastIndexAny(path, ".["), 0)]
		}
		if path == "" && !blanked[wholeBody] {
			m.Wrong = append(m.Wrong, problem)
		}
	}
}

// Decode reads data, of which nothing counts as {}, into the value of this shape
// that into points at. A key that is null counts as absent, unless its field has
// the tag notnull. Every error is an invalid request; after a *Mismatch, into
// holds the values that were right.
func (s *Shape) Decode(data []byte, into any) error {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if len(bytes.Trim(data, space)) == 0 {
		return nil
	}
	if !json.Valid(data) {
		return malformed(data)
	}
	w := newWalker(data)
	w.value(s, false)
	if w.fatal != nil {
		return w.fatal
	}
	if err := json.Unmarshal(w.withoutWrongValues(), into); err != nil && w.found == nil {
		return fmt.Errorf("decode checked JSON: %w", err)
	}
	if w.found != nil {
		return w.found
	}
	return nil
}

func malformed(data []byte) error {
	syntax, _ := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(struct{})))
	if strings.HasSuffix(syntax.Error(), "exceeded max depth") {
		return tooDeep()
	}
	before := data[:syntax.Offset]
	line := bytes.Count(before, []byte("\n")) + 1
	column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
	return protocol.Errorf(
		protocol.InvalidRequest,
		"body: is not JSON: %v, at line %d, column %d",
		syntax,
		line,
		max(column, 1),
	)
}

func tooDeep() error {
	return protocol.Errorf(protocol.InvalidRequest, "body: is nested more than %d levels deep", protocol.MaxJSONDepth)
}
