// Package media says what some bytes are, and how much of a model's window they take.
//
// It is internal to Wardrik and may change in any release.
package media

import (
	"bytes"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/store/blob"
)

// The types of bytes that have no other.
const (
	PlainText = "text/plain"
	Binary    = "application/octet-stream"
)

// signed are the types that go to providers as they are. Their first bytes prove them.
var signed = []string{"image/png", "image/jpeg", "image/gif", "image/webp", model.PDF}

// textual matches the types that hold text.
var textual = regexp.MustCompile(`^text/|[/+](json|xml|yaml)$|^application/(x-ndjson|x-yaml|toml|javascript|sql)$`)

const maxTypeBytes = 127

// What the makers' models take, roughly. They scale a large image down, and read a page as text and as a picture.
const (
	imageTokens   = 1600
	pageTokens    = 2000
	bytesPerToken = 4
	// pageBytes stands in for the count of a PDF whose page objects are compressed.
	pageBytes = 100 << 10
)

var pdfPage = regexp.MustCompile(`/Type\s*/Page\b`)

// IsText reports whether data is UTF-8 with no zero byte.
func IsText(data []byte) bool { return utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 }

// Detect returns the type of bytes that came with none.
func Detect(data []byte) string {
	found, _, _ := strings.Cut(http.DetectContentType(data), ";")
	switch {
	case found == model.PDF:
		return found
	case IsText(data):
		return PlainText
	case textual.MatchString(found):
		return Binary
	}
	return found
}

// Describe checks that data is of the type that it claims, and returns its attachment, with the bytes.
func Describe(name, claimed string, data []byte) (model.Attachment, error) {
	mimeType, _, err := mime.ParseMediaType(claimed)
	if err != nil || !strings.Contains(mimeType, "/") || len(mimeType) > maxTypeBytes {
		return model.Attachment{}, errors.New("must be a media type, such as image/png")
	}
	if mimeType == "image/jpg" { // no registry has it, but many programs say it
		mimeType = "image/jpeg"
	}
	a := model.Attachment{Name: name, MIMEType: mimeType, Size: len(data), Data: data}
	a.IsText = textual.MatchString(mimeType)
	switch found := Detect(data); {
	case a.IsText && !IsText(data):
		return model.Attachment{}, fmt.Errorf("is %s, but the bytes are not UTF-8 text", mimeType)
	case slices.Contains(signed, mimeType) && found != mimeType:
		return model.Attachment{}, fmt.Errorf("is %s, but the bytes are %s", mimeType, found)
	}
	a.Digest, a.Tokens = blob.Digest(data), tokens(&a)
	return a, nil
}

// ViewableTypes lists the types that are Viewable.
func ViewableTypes() []string { return slices.Clone(signed) }

// Viewable reports whether some provider takes an attachment of this type as it is.
func Viewable(mimeType string) bool { return slices.Contains(signed, mimeType) }

func tokens(a *model.Attachment) int {
	switch {
	case a.IsText:
		return a.Size / bytesPerToken
	case !Viewable(a.MIMEType):
		return 0
	case a.IsImage():
		return imageTokens
	}
	pages := len(pdfPage.FindAllIndex(a.Data, -1))
	if pages == 0 {
		pages = a.Size/pageBytes + 1
	}
	return pages * pageTokens
}
