// Package shape works out, once for each Go type, what JSON it stands for. One
// Shape both decodes a request strictly and gives its JSON Schema, so what the
// API documents is what it takes.
//
// It is internal to Wardrik and may change in any release.
package shape

import (
	"encoding/json"
	"reflect"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

// kind is a type of JSON value, as JSON Schema names it.
type kind string

const (
	anything kind = ""
	object   kind = "object"
	array    kind = "array"
	text     kind = "string"
	number   kind = "number"
	integer  kind = "integer"
	boolean  kind = "boolean"
)

// Shape is the JSON of one Go type.
type Shape struct {
	kind     kind
	name     string   // of a schema that others refer to
	format   string   // of a string
	word     string   // the only string allowed
	nonEmpty bool     // of a string
	fields   []field  // of an object with fixed keys
	element  *Shape   // of an array, or of an object with any keys
	forms    []*Shape // of a value that may be any of several kinds
	// shorthand documents only the first form, since responses have no other and released clients expect that.
	shorthand bool
}

type field struct {
	key      string
	doc      string
	enum     []string // documented only: the runtime judges values
	required bool
	nullable bool
	notNull  bool // a null is refused, where taking it as absent would do harm
	shape    *Shape
}

// Of returns the shape of T, which must not contain itself.
func Of[T any]() *Shape { return of(reflect.TypeFor[T]()) }

func of(t reflect.Type) *Shape {
	if custom := customOf(t); custom != nil {
		return custom
	}
	switch t.Kind() {
	case reflect.Pointer:
		return of(t.Elem())
	case reflect.Struct:
		s := structOf(t)
		s.name = schemaName(t)
		return s
	case reflect.Map:
		return &Shape{kind: object, element: of(t.Elem())}
	case reflect.Slice:
		return &Shape{kind: array, element: of(t.Elem())}
	case reflect.String:
		return &Shape{kind: text}
	case reflect.Bool:
		return &Shape{kind: boolean}
	case reflect.Int, reflect.Int64, reflect.Uint64:
		return &Shape{kind: integer}
	case reflect.Float64:
		return &Shape{kind: number}
	}
	panic("shape: no JSON for " + t.String())
}

// customOf knows the types that write their own JSON. It returns nil for any other.
func customOf(t reflect.Type) *Shape {
	either := func(forms ...*Shape) *Shape { return &Shape{name: t.Name(), forms: forms} }
	name := &Shape{kind: text, nonEmpty: true}
	switch t {
	case reflect.TypeFor[json.RawMessage]():
		return &Shape{}
	case reflect.TypeFor[time.Time]():
		return &Shape{kind: text, format: "date-time"}
	case reflect.TypeFor[protocol.Limit]():
		return either(Of[float64](), &Shape{kind: text, word: "infinity"})
	case reflect.TypeFor[protocol.Compaction](), reflect.TypeFor[protocol.Memory]():
		return either(structOf(t), Of[bool]())
	case reflect.TypeFor[protocol.Mount]():
		mount := either(structOf(t), name)
		mount.shorthand = true
		return mount
	case reflect.TypeFor[protocol.Policy]():
		return either(structOf(t), name)
	case reflect.TypeFor[protocol.Rules]():
		return either(Of[[]string](), Of[map[string]string]())
	case reflect.TypeFor[protocol.Direct]():
		return either(structOf(t), name)
	case reflect.TypeFor[protocol.Names]():
		return either(name, Of[[]string]())
	case reflect.TypeFor[protocol.Notify]():
		return either(name, Of[[]string](), structOf(t))
	}
	return nil
}

func structOf(t reflect.Type) *Shape {
	s := &Shape{kind: object}
	for _, f := range reflect.VisibleFields(t) {
		key, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if f.Anonymous || key == "-" {
			continue
		}
		made := field{key: key, doc: f.Tag.Get("doc"), required: options == "", shape: of(f.Type)}
		made.nullable = f.Tag.Get("nullable") != "" || made.required && f.Type.Kind() == reflect.Pointer
		made.notNull = f.Tag.Get("notnull") != ""
		made.shape.nonEmpty = f.Tag.Get("nonempty") != ""
		if enum := f.Tag.Get("enum"); enum != "" {
			made.enum = strings.Split(enum, ",")
		}
		if t == reflect.TypeFor[protocol.Event]() && key == "data" {
			made.shape = Of[protocol.EventData]() // raw in Go only to keep its bytes as stored
		}
		s.fields = append(s.fields, made)
	}
	return s
}

func schemaName(t reflect.Type) string {
	if t.Name() == "" {
		return ""
	}
	return strings.ToUpper(t.Name()[:1]) + t.Name()[1:]
}

// form returns the shape that a value of kind k is held to, or nil if s takes none.
func (s *Shape) form(k kind) *Shape {
	for _, form := range s.forms {
		if form.kind == k {
			return form
		}
	}
	if s.forms == nil && (s.kind == anything || s.kind == k || s.kind == integer && k == number) {
		return s
	}
	return nil
}

func (s *Shape) field(key string) *field {
	for i := range s.fields {
		if s.fields[i].key == key {
			return &s.fields[i]
		}
	}
	return nil
}

// wanted says what s takes, to finish "must be".
func (s *Shape) wanted() string {
	if s.word != "" {
		return `"` + s.word + `"`
	}
	if s.forms == nil {
		return s.kind.phrase()
	}
	phrases := make([]string, len(s.forms))
	for i, form := range s.forms {
		phrases[i] = form.wanted()
	}
	return strings.Join(phrases, " or ")
}

func (k kind) phrase() string {
	switch k {
	case object, array:
		return "an " + string(k)
	case integer:
		return "a whole number"
	}
	return "a " + string(k)
}
