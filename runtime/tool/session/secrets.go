package session

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/wardrikd/wardrik/protocol/plainjson"
)

// minSecretBytes keeps ordinary words, and those of MCP itself, from being taken for a secret.
const minSecretBytes = 8

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// A hider takes secrets out of what a peer sends. The zero value hides nothing.
type hider struct{ replacer *strings.Replacer }

func newHider(secrets []string) hider {
	var forms, pairs []string
	for _, secret := range secrets {
		if len(secret) >= minSecretBytes {
			quoted := strconv.Quote(secret) // a result's text is often JSON itself
			forms = append(forms, secret, url.QueryEscape(secret), quoted[1:len(quoted)-1],
				strings.ReplaceAll(secret, "/", `\/`))
		}
	}
	if len(forms) == 0 {
		return hider{}
	}
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) })
	for _, form := range forms {
		pairs = append(pairs, form, "[redacted]")
	}
	return hider{strings.NewReplacer(pairs...)}
}

// inJSON changes only the strings that hold a secret, however they are escaped, so the rest stays byte for byte.
func (h hider) inJSON(value json.RawMessage) json.RawMessage {
	if h.replacer == nil {
		return value
	}
	return jsonString.ReplaceAllFunc(value, func(literal []byte) []byte {
		var text string
		_ = json.Unmarshal(literal, &text) // the whole value has been parsed
		hidden := h.replacer.Replace(text)
		if hidden == text {
			return literal
		}
		encoded, _ := plainjson.Marshal(hidden) // a string always can be
		return encoded
	})
}
