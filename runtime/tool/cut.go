package tool

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/wardrikd/wardrik/protocol"
)

// Cut returns text as valid UTF-8 of at most protocol.MaxToolResultBytes, and
// whether it had to be cut. If so, it ends in a marker that tells the model.
func Cut(text string) (string, bool) { return CutTo(text, protocol.MaxToolResultBytes) }

// CutTo is Cut for one part of a result, whose limit leaves room for the marker.
func CutTo(text string, limit int) (string, bool) {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) <= limit {
		return text, false
	}
	marker := fmt.Sprintf("\n[truncated: the result was %d bytes long, and only its start is shown]", len(text))
	return Shorten(text, limit, marker), true
}

// Shorten returns text if it is at most limit bytes long, and otherwise as many
// whole characters as fit before marker, which must not be empty.
func Shorten(text string, limit int, marker string) string {
	if len(text) <= limit {
		return text
	}
	end := limit - len(marker)
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + marker
}
