package session

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/wardrikd/wardrik/runtime/tool"
)

// maxBlocks bounds the blocks of content that are read from one result.
const maxBlocks = 16 << 10

// content has the fields of every type of content, and of an embedded resource.
type content struct {
	Type        string   `json:"type"`
	Text        *string  `json:"text"`
	Data        string   `json:"data"`
	Blob        string   `json:"blob"`
	MIMEType    string   `json:"mimeType"`
	URI         string   `json:"uri"`
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Resource    *content `json:"resource"`
}

// elements yields a valid JSON array's values one at a time. Decoded whole, an
// array of tiny values would take many times the memory of its message.
func elements(array json.RawMessage) iter.Seq[json.RawMessage] {
	return func(yield func(json.RawMessage) bool) {
		decoder := json.NewDecoder(bytes.NewReader(array))
		_, _ = decoder.Token() // the bracket
		for decoder.More() {
			var element json.RawMessage
			if decoder.Decode(&element) != nil || !yield(element) {
				return
			}
		}
	}
}

// isList reports whether a field is an array, or is left out.
func isList(field json.RawMessage) bool {
	return len(field) == 0 || field[0] == '[' || string(field) == "null"
}

// describeBlocks returns a text for each block. One that is malformed is shown as it came, and spoils no other.
func describeBlocks(blocks json.RawMessage) (texts []string) {
	for raw := range elements(blocks) {
		if len(texts) == maxBlocks {
			return append(texts, label("content", fmt.Sprintf("blocks after the first %d not shown", maxBlocks)))
		}
		var block content
		if json.Unmarshal(raw, &block) != nil {
			texts = append(texts, string(raw))
		} else {
			texts = append(texts, block.describe())
		}
	}
	return texts
}

// describe returns the content's text, or says what it is.
func (c content) describe() string {
	switch {
	case c.Type == "image" || c.Type == "audio":
		return label(c.Type, c.MIMEType, hidden(c.Data))
	case c.Type == "resource_link":
		return label("link", c.URI, c.Name, c.MIMEType, c.Description)
	case c.Type == "resource" && c.Resource != nil:
		return c.Resource.describeResource()
	case c.Text != nil:
		return *c.Text
	}
	return label(cmp.Or(c.Type, "content"), "not shown")
}

func (c content) describeResource() string {
	heading := label("resource", c.URI, c.MIMEType) + "\n"
	if c.Text != nil {
		return heading + *c.Text
	}
	if strings.HasPrefix(c.MIMEType, "text/") || strings.HasPrefix(c.MIMEType, "application/json") {
		if text, err := base64.StdEncoding.DecodeString(c.Blob); err == nil && utf8.Valid(text) {
			return heading + string(text)
		}
	}
	return label("resource", c.URI, c.MIMEType, hidden(c.Blob))
}

func label(kind string, facts ...string) string {
	facts = slices.DeleteFunc(facts, func(fact string) bool { return fact == "" })
	return "[" + kind + ": " + strings.Join(facts, ", ") + "]"
}

func hidden(encoded string) string {
	return tool.NotShown(base64.RawStdEncoding.DecodedLen(len(strings.TrimRight(encoded, "="))))
}
