package slack

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/wardrikd/wardrik/runtime/channel"
)

const (
	// pieceBytes is well below the 12,000 characters of a Markdown block, which Slack turns into at most 50 others.
	pieceBytes = 3800
	// maxLookups bounds the names that one message costs.
	maxLookups = 20
	// wordJoiner has no width.
	wordJoiner = "\u2060"
)

var (
	// mention matches what Slack could take for one. Its first character is a single byte.
	mention  = regexp.MustCompile(`(?i)<[@#]|<!(channel|here|everyone|group|subteam|date)|@(channel|here|everyone)\b`)
	markup   = regexp.MustCompile(`<([^<>|]*)(?:\|([^<>]*))?>`)
	fence    = regexp.MustCompile("(?m)^ *(`{3,20}|~{3,20})([^`\n]{0,40})$")
	unescape = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
)

// defuse leaves mentions looking as they were written, but keeps Slack from reading them.
func defuse(text string) string {
	return mention.ReplaceAllStringFunc(text, func(found string) string { return found[:1] + wordJoiner + found[1:] })
}

// Split closes a block of code that it cuts, and opens it again in the next piece.
func (*workspace) Split(markdown string) (pieces []string) {
	for len(markdown) > pieceBytes {
		cut := cutPoint(markdown)
		piece, rest := markdown[:cut], markdown[cut:]
		if marks, info := openFence(piece); marks != "" {
			piece, rest = strings.TrimSuffix(piece, "\n")+"\n"+marks, marks+info+"\n"+rest
		}
		if strings.TrimSpace(piece) != "" {
			pieces = append(pieces, piece)
		}
		markdown = rest
	}
	return append(pieces, markdown)
}

// cutPoint prefers the end of a paragraph, then of a line, and then of a word.
func cutPoint(text string) int {
	for _, gap := range []string{"\n\n", "\n", " "} {
		if i := strings.LastIndex(text[:pieceBytes], gap); i > pieceBytes/2 {
			return i + len(gap)
		}
	}
	cut := pieceBytes
	for cut > pieceBytes-utf8.UTFMax && !utf8.RuneStart(text[cut]) {
		cut--
	}
	return cut
}

// openFence returns the line that began the block of code in which text ends, if it ends in one.
func openFence(text string) (marks, info string) {
	for _, line := range fence.FindAllStringSubmatch(text, -1) {
		if marks == "" {
			marks, info = line[1], line[2]
		} else if strings.HasPrefix(line[1], marks) && strings.TrimSpace(line[2]) == "" {
			marks, info = "", ""
		}
	}
	return marks, info
}

func (w *workspace) Readable(ctx context.Context, text string) (string, error) {
	var failure error
	names := map[string]string{}
	nameOf := func(id string) string {
		if _, known := names[id]; !known && len(names) < maxLookups && failure == nil {
			name, err := w.lookUp(ctx, id)
			names[id] = name
			if !errors.Is(err, channel.ErrRefused) {
				failure = err
			}
		}
		return cmp.Or(names[id], id[1:])
	}
	text = markup.ReplaceAllStringFunc(text, func(found string) string {
		parts := markup.FindStringSubmatch(found)
		target, label := parts[1], parts[2]
		switch {
		case strings.HasPrefix(target, "@") || strings.HasPrefix(target, "#"):
			if label == "" {
				label = nameOf(target)
			}
			return target[:1] + label
		case strings.HasPrefix(target, "!"):
			return cmp.Or(label, "@"+target[1:])
		case label == "":
			return target
		case strings.HasSuffix(target, ":"+label) || strings.HasSuffix(target, "://"+label):
			return label // Slack made the link, of an address that was typed bare
		}
		return label + " (" + target + ")"
	})
	return strings.TrimSpace(unescape.Replace(text)), failure
}

// lookUp returns the name of @USER or #ROOM.
func (w *workspace) lookUp(ctx context.Context, id string) (string, error) {
	if id[0] == '#' {
		return w.RoomName(ctx, id[1:])
	}
	person, err := w.Person(ctx, id[1:])
	return person.Name, err
}
