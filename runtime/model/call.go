package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// maxArgumentDepth keeps arguments readable by whatever they are wrapped in.
const maxArgumentDepth = 64

// NewCall is a call to the named tool. Arguments that are absent or null are an
// empty object. Any others that are not one JSON object make the call Malformed;
// they are never repaired.
func NewCall(name, arguments string) Part {
	call := Part{Kind: ToolCall, Name: name, Arguments: json.RawMessage("{}")}
	arguments = strings.TrimSpace(arguments)
	if arguments == "" || arguments == "null" {
		return call
	}
	object, err := CompactObject(arguments)
	if err != nil {
		call.Malformed = "the arguments " + err.Error()
		return call
	}
	call.Arguments = object
	return call
}

// CompactObject checks that text is one JSON object that is safe to store and
// pass on. Its errors complete a sentence whose subject is plural.
func CompactObject(text string) (json.RawMessage, error) {
	if !utf8.ValidString(text) {
		return nil, errors.New("are not valid UTF-8")
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, []byte(text)); err != nil {
		return nil, fmt.Errorf("are not valid JSON: %w", err)
	}
	if compact.Bytes()[0] != '{' {
		return nil, errors.New("are not a JSON object")
	}
	tokens := json.NewDecoder(strings.NewReader(text))
	tokens.UseNumber()
	return compact.Bytes(), checkValue(tokens, 1)
}

// checkValue refuses deep nesting, and repeated keys: a policy and a tool might
// each read a different one.
func checkValue(tokens *json.Decoder, depth int) error {
	open, err := tokens.Token()
	if _, nested := open.(json.Delim); !nested {
		return err
	}
	if depth > maxArgumentDepth {
		return fmt.Errorf("are nested more than %d levels deep", maxArgumentDepth)
	}
	seen := map[json.Token]bool{}
	for tokens.More() {
		if open == json.Delim('{') {
			key, err := tokens.Token()
			if err != nil {
				return err
			}
			if seen[key] {
				return fmt.Errorf("repeat the key %.64q", key)
			}
			seen[key] = true
		}
		if err := checkValue(tokens, depth+1); err != nil {
			return err
		}
	}
	_, err = tokens.Token()
	return err
}
