package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/wardrikd/wardrik/runtime/auth/access"
)

const maxPatternBytes = 1024

// pattern is a tool's name with stars, and conditions that must all hold.
type pattern struct {
	name       string
	conditions []condition
}

func (p pattern) match(name string, args *value) truth {
	if !access.Match(p.name, name) {
		return no
	}
	all := yes
	for _, c := range p.conditions {
		all = min(all, c.test(args))
	}
	return all
}

// parsePattern reads a pattern. Its error continues a sentence that starts with that pattern.
func parsePattern(text string) (pattern, error) {
	if len(text) > maxPatternBytes {
		return pattern{}, fmt.Errorf("is longer than %d bytes", maxPatternBytes)
	}
	name, rest, conditional := strings.Cut(strings.TrimSpace(text), "(")
	p := pattern{name: strings.TrimSpace(name)}
	if err := checkName(p.name); err != nil || !conditional {
		return p, err
	}
	rest, closed := strings.CutSuffix(rest, ")")
	if !closed {
		return p, errors.New(`must end with the ")" that closes its conditions`)
	}
	for more := true; more; {
		parts := conditionSyntax.FindStringSubmatch(rest)
		if parts == nil {
			return p, fmt.Errorf(`has no condition at %.40q; write them like `+
				`(amount <= 100, note != "a b"), with = != < <= > or >=`, strings.TrimSpace(rest))
		}
		c, err := newCondition(parts[1], parts[2], parts[3])
		if err != nil {
			return p, err
		}
		p.conditions = append(p.conditions, c)
		rest, more = rest[len(parts[0]):], parts[4] == ","
	}
	return p, nil
}

// A bare value has no space, so that "a = 1 and b = 2" is an error and not one long word.
var conditionSyntax = regexp.MustCompile(
	`^\s*([^\s=!<>,()"'\[\]*]+)\s*(!=|<=|>=|=|<|>)\s*("(?:[^"\\]|\\.)*"|'[^']*'|[^\s=!<>,()"']+)\s*(,|$)`)

var sourceSyntax = regexp.MustCompile(`^[A-Za-z0-9_-]*$`)

// checkName refuses what can match no real name: a rule that silently never
// applies is worse than none.
func checkName(name string) error {
	source, tool, slashed := strings.Cut(name, "/")
	lead, _, starred := strings.Cut(source, "*")
	switch {
	case name == "":
		return errors.New("names no tool; write one such as workers/refund, or * for all")
	case strings.ContainsFunc(name, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || strings.ContainsRune(`),=<>"'|?[]{}`, r)
	}):
		return errors.New("is not a tool's name with * and conditions, such as workers/refund(amount <= 100)")
	case strings.Contains(lead, "__") && !slashed:
		return fmt.Errorf("is the name that the model sees; write %s", strings.Replace(name, "__", "/", 1))
	case strings.Contains(lead, "__") || !sourceSyntax.MatchString(lead) || source == "":
		return errors.New("does not start with workers/, files/ or a server's name and a slash")
	case !slashed && !starred:
		return fmt.Errorf("can match no tool; write %[1]s/* for all the tools of a source, "+
			"or put the tool's source first, as in workers/%[1]s", name)
	case slashed && tool == "":
		return fmt.Errorf("can match no tool; write %s*", name)
	}
	return nil
}

func newCondition(path, operator, literal string) (condition, error) {
	c := condition{path: strings.Split(path, "."), operator: operator}
	if slices.Contains(c.path, "") {
		return c, fmt.Errorf("has an empty segment in the path %.40q", path)
	}
	switch literal[0] {
	case '"':
		c.operand.kind = text
		if json.Unmarshal([]byte(literal), &c.operand.text) != nil {
			return c, fmt.Errorf("has a value, %.40q, that is not a JSON string", literal)
		}
	case '\'':
		c.operand = scalar{kind: text, text: literal[1 : len(literal)-1]}
	default:
		if strings.Contains(literal, "*") {
			return c, fmt.Errorf(
				"has * in the value %.40q, where it is no wildcard; quote the value if the star is meant", literal)
		}
		c.operand = bare(literal)
	}
	if c.ordered() && c.operand.kind != number {
		return c, fmt.Errorf("needs a number after %s, not %.40q", operator, literal)
	}
	return c, nil
}
