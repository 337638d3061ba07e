package workspace

import (
	"context"
	"io"
	"regexp"
	"regexp/syntax"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/runtime/admit"
)

const (
	// A search ends once it has computed for maxSearchWork, or after searchTimeout with its waits for a turn.
	maxSearchWork = 10 * time.Second
	searchTimeout = time.Minute
	// stepsAtOnce is the most work between two chances to stop. A step is one byte against one of the
	// pattern's instructions, which takes some nanoseconds.
	stepsAtOnce = 1 << 18
	// maxInstructions bounds a search's memory to some megabytes.
	maxInstructions = 50_000
)

var errSearchTooLong = invalid("the search took too long; use a simpler pattern, or give a path with fewer files")

// matcher matches lines on its org's share of the cores, and can stop in the middle of one.
type matcher struct {
	ctx          context.Context
	pacer        *admit.Pacer
	pattern      *regexp.Regexp
	instructions int

	steps int // since the last chance to stop
	line  strings.Reader
	// err is why it has stopped. From then on no line matches.
	err error
}

func newMatcher(ctx context.Context, pacer *admit.Pacer, pattern string) (*matcher, error) {
	if err := pacer.Proceed(ctx); err != nil {
		return nil, err
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, invalid("pattern: %v", err)
	}
	instructions := instructionsOf(parsed)
	// The machine keeps room for every group beside each instruction.
	if instructions*(1+parsed.MaxCap()/8) > maxInstructions {
		return nil, invalid("pattern: is too large once its repeats are written out; use lower counts, or fewer groups")
	}
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, invalid("pattern: %v", err)
	}
	return &matcher{ctx: ctx, pacer: pacer, pattern: compiled, instructions: instructions}, nil
}

// instructionsOf estimates a pattern's program, which can be a thousand times its text, without building it.
func instructionsOf(pattern *syntax.Regexp) (count int) {
	for _, part := range pattern.Sub {
		count += instructionsOf(part)
	}
	switch pattern.Op {
	case syntax.OpLiteral:
		return len(pattern.Rune)
	case syntax.OpRepeat:
		return count*max(pattern.Min, pattern.Max) + max(pattern.Max-pattern.Min, 0) + count + 1
	}
	return count + 1
}

func (m *matcher) matches(line string) bool {
	if len(line) < stepsAtOnce/m.instructions {
		m.charge(len(line) + 1)
		return m.err == nil && m.pattern.MatchString(line)
	}
	// This way is slower, but the match comes back for each character.
	m.line.Reset(line)
	matched := m.pattern.MatchReader(m)
	return matched && m.err == nil
}

// ReadRune ends the line early once the matcher has stopped.
func (m *matcher) ReadRune() (r rune, size int, err error) {
	m.charge(1)
	if m.err != nil {
		return 0, 0, io.EOF
	}
	return m.line.ReadRune()
}

// charge comes before that many bytes are matched.
func (m *matcher) charge(bytes int) {
	m.steps += bytes * m.instructions
	if m.steps < stepsAtOnce || m.err != nil {
		return
	}
	m.steps, m.err = 0, m.pacer.Proceed(m.ctx)
	if m.err == nil && m.pacer.Spent() > maxSearchWork {
		m.err = errSearchTooLong
	}
}
