package tool

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/wardrikd/wardrik/protocol"
)

const (
	schemaURL = "tool:///schema"

	maxNumberBytes  = 400
	maxExponent     = 400
	maxProblems     = 8
	maxProblemBytes = 300

	// A check may apply baseSteps subschemas, and two more for each byte of the arguments.
	baseSteps    = 200_000
	maxCheckTime = 5 * time.Second
)

var errTooIntricate = errors.New("the tool's schema is too intricate to check these arguments against")

// checker is a compiled schema. It meters its work, because a few lines of
// $ref and anyOf can otherwise keep a node busy for years.
type checker struct {
	schema *jsonschema.Schema

	mu       sync.Mutex // held for a whole check
	steps    int
	deadline time.Time
}

// CheckSchema returns an error unless arguments can be checked against schema.
func CheckSchema(schema json.RawMessage) error {
	_, err := compile(schema)
	return err
}

func compile(schema json.RawMessage) (*checker, error) {
	doc, err := decodeObject(schema)
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.UseLoader(nil) // a $ref may name no file and no URL
	compiler.UseRegexpEngine(compilePattern)
	c := &checker{}
	compiler.RegisterVocabulary(&jsonschema.Vocabulary{URL: "tool:///meter", Compile: c.meter})
	compiler.AssertVocabs()
	if err := compiler.AddResource(schemaURL, doc); err != nil {
		return nil, err
	}
	c.schema, err = compiler.Compile(schemaURL)
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return nil, explain(invalid.Err)
	} else if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, fmt.Errorf("refers to %q, which is not fetched: put what it needs under $defs",
			Shorten(outside.URL, maxProblemBytes, "…"))
	} else if err != nil {
		return nil, errors.New(Shorten(err.Error(), maxProblemBytes, "…"))
	}
	return c, nil
}

// meter takes over a subschema's format, the one hook that runs before the
// validator descends. Formats are thereby annotations in every draft, as they are in 2020-12.
func (c *checker) meter(compiling *jsonschema.CompilerContext, _ map[string]any) (jsonschema.SchemaExt, error) {
	compiling.Enqueue(nil).Format = &jsonschema.Format{Validate: func(any) error {
		if c.steps--; c.steps < 0 || time.Now().After(c.deadline) {
			c.steps = -1
			return errTooIntricate
		}
		return nil
	}}
	return nil, nil
}

func (c *checker) check(arguments json.RawMessage) error {
	if len(arguments) == 0 {
		arguments = json.RawMessage("{}")
	}
	value, err := decodeObject(arguments)
	if err != nil {
		return fmt.Errorf("invalid arguments: %w", err)
	}
	err = c.validate(value, len(arguments))
	if err != nil && !errors.Is(err, errTooIntricate) {
		return fmt.Errorf("invalid arguments: %w", err)
	}
	return err
}

// validate checks a value that was size bytes of JSON.
func (c *checker) validate(value any, size int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.steps, c.deadline = baseSteps+2*size, time.Now().Add(maxCheckTime)
	err := c.schema.Validate(value)
	if c.steps < 0 {
		return errTooIntricate
	}
	return explain(err)
}

// decodeObject decodes a JSON object, and keeps its numbers exact.
func decodeObject(data json.RawMessage) (any, error) {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("not JSON: %w", err)
	}
	if _, ok := value.(map[string]any); !ok {
		return nil, errors.New("must be a JSON object")
	}
	return value, checkBounds(value, 1)
}

// checkBounds refuses what the validator, which computes with exact fractions,
// would spend seconds on or panic at.
func checkBounds(value any, depth int) error {
	var children []any
	switch value := value.(type) {
	case json.Number:
		_, digits, scaled := strings.Cut(strings.ToLower(string(value)), "e")
		exponent, err := strconv.Atoi(digits)
		if len(value) > maxNumberBytes || scaled && (err != nil || exponent > maxExponent || exponent < -maxExponent) {
			return fmt.Errorf("the number %s is out of range", Shorten(string(value), 40, "…"))
		}
		return nil
	case []any:
		children = value
	case map[string]any:
		for _, child := range value {
			children = append(children, child)
		}
	default:
		return nil
	}
	if depth > protocol.MaxJSONDepth {
		return fmt.Errorf("nested more than %d levels deep", protocol.MaxJSONDepth)
	}
	for _, child := range children {
		if err := checkBounds(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// explain turns the validator's tree of errors into one short line.
func explain(err error) error {
	tree, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	problems := leaves(tree, nil)
	slices.Sort(problems)
	problems = slices.Compact(problems)
	if more := len(problems) - maxProblems; more > 0 {
		problems = append(problems[:maxProblems], fmt.Sprintf("and %d more", more))
	}
	return errors.New(strings.Join(problems, "; "))
}

func leaves(tree *jsonschema.ValidationError, problems []string) []string {
	for _, cause := range tree.Causes {
		problems = leaves(cause, problems)
	}
	if len(tree.Causes) > 0 {
		return problems
	}
	problem := tree.BasicOutput().Error.String()
	if len(tree.InstanceLocation) > 0 {
		problem = strings.Join(tree.InstanceLocation, ".") + ": " + problem
	}
	return append(problems, Shorten(problem, maxProblemBytes, "…"))
}

// compilePattern leaves to the tool itself a pattern that needs more than Go's
// linear-time engine, as the lookaheads that zod emits for an email address do.
func compilePattern(pattern string) (jsonschema.Regexp, error) {
	if compiled, err := regexp.Compile(pattern); err == nil {
		return compiled, nil
	}
	return uncheckedPattern(pattern), nil
}

type uncheckedPattern string

func (p uncheckedPattern) String() string        { return string(p) }
func (uncheckedPattern) MatchString(string) bool { return true }
