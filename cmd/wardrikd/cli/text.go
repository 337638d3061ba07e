package cli

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/wardrikd/wardrik/protocol/words"
)

// safeText spells out each character that would steer a terminal or reorder what it shows, but for line ends and tabs.
func safeText(text string) string {
	return escapeControls(strings.ReplaceAll(text, "\r\n", "\n"), "\n\t")
}

// safeLine is safeText for what must stay one line, or one cell.
func safeLine(text string) string { return escapeControls(text, "") }

func escapeControls(text, spared string) string {
	var safe strings.Builder
	for _, r := range text { // a byte that is not UTF-8 comes as U+FFFD
		reorders := '\u2028' <= r && r <= '\u202e' || '\u2066' <= r && r <= '\u2069'
		if (unicode.IsControl(r) || reorders) && !strings.ContainsRune(spared, r) {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// safeJSON escapes the invisible characters that JSON allows in a string. The value stays the same.
func safeJSON(text []byte) string {
	var safe strings.Builder
	for _, r := range string(text) {
		if r == '\n' || unicode.IsPrint(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	return safe.String()
}

// clip keeps a cell from pushing the others off the screen.
func clip(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}

// count is "1 node" or "2 nodes".
func count[N int | int64 | uint64](n N, noun string) string { return words.Count(n, noun) }

func byteSize[N int64 | uint64](n N) string { return words.Bytes(n) }

// moment is t in the local zone, as one word.
func moment(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.RFC3339)
}
