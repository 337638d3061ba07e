package session

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
)

// withoutRepeats drops the texts that say only what structured does. MCP asks servers to repeat
// it as text, and SDKs wrap a tool's plain value or list in an object of one field.
func withoutRepeats(texts []string, structured []byte) []string {
	said := map[string]bool{"": true, canonical(structured): true}
	var fields map[string]json.RawMessage
	if len(structured) <= protocol.MaxToolResultBytes && json.Unmarshal(structured, &fields) == nil &&
		len(fields) == 1 {
		for _, value := range fields {
			said[canonical(value)] = true
			if isList(value) {
				for element := range elements(value) {
					said[canonical(element)] = true
				}
			}
		}
	}
	return slices.DeleteFunc(texts, func(text string) bool {
		return said[strings.TrimSpace(text)] || said[canonical([]byte(text))]
	})
}

// canonical spells a JSON value in one way, and a JSON string as its text. Other text stays as it is.
func canonical(text []byte) string {
	if !json.Valid(text) {
		return string(text)
	}
	// A value that will be cut anyway is not worth the memory of decoding it.
	text = compact(text)
	if len(text) > 4*protocol.MaxToolResultBytes {
		return string(text)
	}
	var value any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // it is valid, or it was null
	if plain, isString := value.(string); isString {
		return strings.TrimSpace(plain)
	}
	sorted, _ := json.Marshal(value) // what was decoded encodes
	return string(sorted)
}
