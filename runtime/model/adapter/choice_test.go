package adapter

import (
	"fmt"
	"strings"
	"testing"
)

func TestAChoiceOfStringsNeedsNoTypeToBeStrict(t *testing.T) {
	for choice, want := range map[string]bool{
		`{"enum": ["a", "b"]}`: true, `{"const": "a"}`: true, `{"enum": ["a", null]}`: false, `{}`: false,
	} {
		schema := fmt.Appendf(nil, `{"type": "object", "properties": {"x": %s}, "required": ["x"]}`, choice)
		if got := StrictOutput(schema, OpenAI); strings.Contains(string(got), `"type":"string"`) != want {
			t.Errorf("%s: got %s", choice, got)
		}
	}
}
