package tool

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/wardrikd/wardrik/runtime/model"
)

// Output checks final answers against a schema, under the same bounds as a tool's arguments.
type Output struct {
	schema func() (*checker, error)
}

// NewOutput compiles schema when it is first needed.
func NewOutput(schema json.RawMessage) *Output {
	return &Output{schema: sync.OnceValues(func() (*checker, error) { return compile(schema) })}
}

// Check returns the value that an answer holds, or an error, written for a model, that says why it does not fit.
func (o *Output) Check(answer string) (json.RawMessage, error) {
	schema, err := o.schema()
	if err != nil {
		return nil, fmt.Errorf("the schema is unusable: %w", err)
	}
	encoded, err := OutputValue(answer)
	if err != nil {
		return nil, err
	}
	// Wrapped, a value of any type gets the checks that arguments get.
	wrapped, err := model.CompactObject(`{"value":` + string(encoded) + `}`)
	if err != nil {
		return nil, fmt.Errorf("its contents %w", err)
	}
	object, err := decodeObject(wrapped)
	if err != nil {
		return nil, err
	}
	switch err := schema.validate(object.(map[string]any)["value"], len(encoded)); {
	case errors.Is(err, errTooIntricate):
		return nil, errors.New("the schema is too intricate to check it against")
	case err != nil:
		return nil, err
	}
	return encoded, nil
}

// codeBlock is how a model that is only asked for JSON, and not held to it, tends to write it.
var codeBlock = regexp.MustCompile("(?is)^```(?:json)?(.*)```$")

// OutputValue is the JSON that is the whole of an answer, bare or as one code block.
func OutputValue(answer string) (json.RawMessage, error) {
	answer = strings.TrimSpace(answer)
	if block := codeBlock.FindStringSubmatch(answer); block != nil {
		answer = block[1]
	}
	var value bytes.Buffer
	if err := json.Compact(&value, []byte(answer)); err != nil {
		return nil, fmt.Errorf("it is not one JSON value: %w", err)
	}
	return value.Bytes(), nil
}
