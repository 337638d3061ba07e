package shape

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wardrikd/wardrik/protocol"
)

const (
	space     = " \t\r\n"
	wholeBody = "body"

	// maxValues bounds what a body can cost: three bytes of JSON may decode to hundreds.
	maxValues = 100_000
)

// walker holds well-formed JSON to a shape. It does what encoding/json cannot:
// match keys exactly, see repeats, and carry on past the first problem.
type walker struct {
	data   []byte
	tokens *jsontext.Decoder
	path   []step
	values int

	found *Mismatch
	wrong [][2]int // where each wrong value starts and ends
	fatal error
}

func newWalker(data []byte) *walker {
	// The decoder would stop at the first repeated key or bad byte. The walker reports each one.
	tokens := jsontext.NewDecoder(bytes.NewBuffer(data),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return &walker{data: data, tokens: tokens}
}

// step is a key or, if index is not negative, a place in an array.
type step struct {
	key   string
	index int
}

// value walks one value. A nil shape takes any.
func (w *walker) value(s *Shape, nullable bool) {
	w.values++
	if w.values > maxValues {
		w.fatal = protocol.Errorf(protocol.InvalidRequest, "body: has more than %d values", maxValues)
		return
	}
	got := kindOf(w.tokens.PeekKind())
	first := w.next()
	start := w.offset() - len(first)
	var form *Shape
	if s != nil {
		form = s.form(got)
	}
	if w.fatal != nil {
		return
	}
	var problem string
	switch got {
	case object, array:
		w.container(form, got)
	case text:
		problem = textProblem(form, first)
	case number:
		problem = numberProblem(form, first)
	}
	switch {
	case s == nil || form != nil:
	case got != anything:
		problem = fmt.Sprintf("must be %s, not %s", s.wanted(), got.phrase())
	case !nullable:
		problem = fmt.Sprintf("must be %s, not null", s.wanted())
	}
	if form != nil && form.word != "" && problem != "" {
		problem = "must be " + s.wanted()
	}
	if problem != "" && s != nil {
		w.reject(start, problem)
	}
}

// kindOf tells a value's kind by its first token. That of null is anything.
func kindOf(first jsontext.Kind) kind {
	switch first {
	case '{':
		return object
	case '[':
		return array
	case '"':
		return text
	case 't', 'f':
		return boolean
	case 'n':
		return anything
	}
	return number
}

func textProblem(s *Shape, quoted []byte) string {
	switch {
	case s == nil:
	case !utf8.Valid(quoted):
		return "must be valid UTF-8"
	case s.nonEmpty && len(quoted) == len(`""`):
		return "must not be empty"
	case s.word != "" && unquote(quoted) != s.word:
		return "is another word"
	}
	return ""
}

func numberProblem(s *Shape, digits []byte) string {
	var err error
	switch {
	case s == nil || s.kind == anything:
	case s.kind == number:
		_, err = strconv.ParseFloat(string(digits), 64)
	case bytes.ContainsAny(digits, ".eE"):
		return "must be a whole number, with no point or exponent"
	default:
		_, err = strconv.Atoi(string(digits))
	}
	if err != nil {
		return "is out of range"
	}
	return ""
}

func (w *walker) container(s *Shape, k kind) {
	if len(w.path) == protocol.MaxJSONDepth {
		w.fatal = tooDeep()
		return
	}
	w.path = append(w.path, step{})
	last, seen := len(w.path)-1, map[string]bool{}
	for i := 0; w.fatal == nil && w.more(); i++ {
		if k == array {
			w.path[last] = step{index: i}
			w.value(s.inner(), false)
			continue
		}
		quoted := w.next()
		if w.fatal != nil {
			return
		}
		key := unquote(quoted)
		w.path[last] = step{key: key, index: -1}
		switch {
		case s == nil:
		case !utf8.Valid(quoted):
			w.mismatch().Wrong.Addf(w.where(), "the key must be valid UTF-8")
		case seen[key]:
			w.mismatch().Wrong.Addf(w.where(), "is given twice")
		}
		seen[key] = true
		w.member(s, key)
	}
	w.next() // the closing bracket
	w.path = w.path[:last]
}

// inner is the shape of what an array or an object with any keys holds.
func (s *Shape) inner() *Shape {
	if s == nil || s.kind == anything {
		return s
	}
	return s.element
}

func (w *walker) member(s *Shape, key string) {
	if s == nil || s.inner() != nil {
		w.value(s.inner(), false)
		return
	}
	if f := s.field(key); f != nil {
		if f.notNull && w.tokens.PeekKind() == 'n' {
			w.mismatch().Wrong.Addf(w.where(), "must not be null: give a value, or leave the key out")
		}
		w.value(f.shape, true)
		return
	}
	found, hint := w.mismatch(), ""
	if len(found.Unknown) < 3 { // the list is long, so later keys go without
		hint = s.keys()
	}
	found.Unknown.Addf(w.where(), "is not a known key%s", hint)
	w.value(nil, false)
}

func (s *Shape) keys() string {
	if len(s.fields) == 0 {
		return " (there are none)"
	}
	keys := make([]string, len(s.fields))
	for i, f := range s.fields {
		keys[i] = f.key
	}
	return " (the keys are " + strings.Join(keys, ", ") + ")"
}

// next reads one token, and returns it as it was written.
func (w *walker) next() []byte {
	var raw []byte
	var err error
	switch w.tokens.PeekKind() {
	case '{', '}', '[', ']':
		_, err = w.tokens.ReadToken()
		raw = w.data[w.offset()-1 : w.offset()]
	default:
		raw, err = w.tokens.ReadValue()
	}
	if err != nil && w.fatal == nil {
		w.fatal = fmt.Errorf("read checked JSON: %w", err)
	}
	return raw
}

// more reports whether the open array or object has another member.
func (w *walker) more() bool {
	next := w.tokens.PeekKind()
	return next != '}' && next != ']'
}

func (w *walker) offset() int { return int(w.tokens.InputOffset()) }

func unquote(quoted []byte) string {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return string(quoted[1 : len(quoted)-1])
	}
	var unescaped string
	_ = json.Unmarshal(quoted, &unescaped) // it is well formed
	return unescaped
}

func (w *walker) mismatch() *Mismatch {
	if w.found == nil {
		w.found = &Mismatch{}
	}
	return w.found
}

// reject records that the value from start to here is wrong.
func (w *walker) reject(start int, problem string) {
	found, path := w.mismatch(), w.where()
	found.Wrong.Addf(path, "%s", problem)
	found.blanked = append(found.blanked, path)
	w.wrong = append(w.wrong, [2]int{start, w.offset()})
}

// where spells the path, as in triggers[0].webhook.secret.
func (w *walker) where() string {
	const longestKey, longestPath = 80, 300
	var path []byte
	for _, step := range w.path {
		switch key := step.key; {
		case len(path) > longestPath:
			return string(path) + "…"
		case step.index >= 0:
			path = fmt.Appendf(path, "[%d]", step.index)
		case key == "" || len(key) > longestKey || !utf8.ValidString(key) || strings.ContainsFunc(key, unprintable):
			path = fmt.Appendf(path, "[%.*q]", longestKey, key)
		case path == nil:
			path = []byte(key)
		default:
			path = fmt.Appendf(path, ".%s", key)
		}
	}
	if path == nil {
		return wholeBody
	}
	return string(path)
}

func unprintable(r rune) bool { return !unicode.IsPrint(r) }

// withoutWrongValues returns the document with null in place of each wrong value.
func (w *walker) withoutWrongValues() []byte {
	if w.wrong == nil {
		return w.data
	}
	var out []byte
	from := 0
	for _, span := range w.wrong {
		out = append(append(out, w.data[from:span[0]]...), "null"...)
		from = span[1]
	}
	return append(out, w.data[from:]...)
}
