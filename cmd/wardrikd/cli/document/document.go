// Package document reads the YAML and JSON files that people write, and tells
// on which line each problem is. It is internal to Wardrik.
package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wardrikd/wardrik/http/shape"
	"github.com/wardrikd/wardrik/protocol"
)

// Document is a file that has been read.
type Document struct {
	Text  string
	name  string
	lines map[string]int // of each field, by its path, such as triggers[0].every
}

// ReadText returns all of r as UTF-8. Its errors begin with name, and hold none of the text.
func ReadText(name string, r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)),
		protocol.MaxBodyBytes+1))
	switch {
	case err != nil:
		return "", invalid(name, 0, "%v", err)
	case len(data) > protocol.MaxBodyBytes:
		return "", invalid(name, 0, "is larger than the limit of %d MB", protocol.MaxBodyBytes>>20)
	}
	for i, line := range bytes.Split(data, []byte("\n")) {
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return "", invalid(name, i+1, "is not UTF-8 text; save it as UTF-8")
		}
	}
	return string(data), nil
}

// Read decodes r by the API's own rules for a T. Every error is an invalid request, or joins several.
func Read[T any](name string, r io.Reader) (value T, d *Document, err error) {
	d = &Document{name: name, lines: map[string]int{}}
	if d.Text, err = ReadText(name, r); err != nil {
		return value, nil, err
	}
	root, err := d.parse()
	if err != nil {
		return value, nil, err
	}
	c := converter{Document: d}
	if err := c.value(root, "", 0); err != nil {
		return value, nil, err
	}
	return value, d, d.Locate(shape.Of[T]().Decode(c.json, &value))
}

// Locate turns a refusal of the document into an error for each problem, with its line. It leaves other errors as they
// are.
func (d *Document) Locate(err error) error {
	kind := protocol.TypeOf(err)
	if d == nil || kind != protocol.InvalidRequest && kind != protocol.NotSupported {
		return err
	}
	var problems []string
	for _, piece := range strings.Split(err.Error(), "; ") {
		// A problem's own words may hold a semicolon too.
		path, _, labelled := strings.Cut(piece, ": ")
		if len(problems) == 0 || labelled && (d.line(path) > 0 || !strings.Contains(path, " ")) {
			problems = append(problems, piece)
		} else {
			problems[len(problems)-1] += "; " + piece
		}
	}
	lineOf := func(problem string) int {
		path, _, _ := strings.Cut(problem, ": ")
		return d.line(path)
	}
	slices.SortStableFunc(problems, func(a, b string) int { return lineOf(a) - lineOf(b) })
	located := make([]error, len(problems))
	for i, problem := range problems {
		located[i] = invalid(d.name, lineOf(problem), "%s", strings.TrimPrefix(problem, "body: "))
	}
	return errors.Join(located...)
}

// line is that of a field or, if the field is missing, of what should hold it. It is 0 for neither.
func (d *Document) line(path string) int {
	for path != "" && d.lines[path] == 0 {
		path = path[:max(strings.LastIndexAny(path, ".["), 0)]
	}
	return d.lines[path]
}

func invalid(name string, line int, format string, args ...any) error {
	if line > 0 {
		name = fmt.Sprint(name, ":", line)
	}
	return protocol.Errorf(protocol.InvalidRequest, "%s: %s", name, fmt.Sprintf(format, args...))
}
