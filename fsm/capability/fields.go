package capability

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// A Use is a field of a document that needs some level.
type Use struct {
	Path  string // as JSON names it, such as endpoints.local.headers
	Level Level
}

// Above returns the fields of a document that a cluster at the given level may not store, in order of path.
//
// A struct field says what it needs with a tag. With `level:"2"`, anything but its zero or empty value needs level 2.
// With `level:"2,wait,pause"`, only those values of a string do.
func Above(level Level, document any) []Use {
	if level >= Newest {
		return nil
	}
	uses := usesAbove(level, reflect.ValueOf(document), "")
	slices.SortFunc(uses, func(a, b Use) int { return strings.Compare(a.Path, b.Path) })
	return uses
}

func usesAbove(level Level, v reflect.Value, path string) (uses []Use) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return usesAbove(level, v.Elem(), path)
	case reflect.Slice, reflect.Array:
		if v.Type().Elem().Kind() == reflect.Uint8 { // raw JSON, which can be long
			return nil
		}
		for i := range v.Len() {
			uses = append(uses, usesAbove(level, v.Index(i), fmt.Sprintf("%s[%d]", path, i))...)
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			uses = append(uses, usesAbove(level, value, join(path, fmt.Sprint(key)))...)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if !field.IsExported() && !field.Anonymous {
				continue
			}
			at := join(path, jsonName(field))
			if needed := neededBy(field, value); needed > level {
				uses = append(uses, Use{Path: at, Level: needed})
			} else {
				uses = append(uses, usesAbove(level, value, at)...)
			}
		}
	}
	return uses
}

// neededBy returns the level that a field's tag asks for its value.
func neededBy(field reflect.StructField, value reflect.Value) Level {
	tag, tagged := field.Tag.Lookup("level")
	if !tagged || isEmpty(value) {
		return Level1
	}
	number, values, onlySome := strings.Cut(tag, ",")
	if onlySome && !slices.Contains(strings.Split(values, ","), reflect.Indirect(value).String()) {
		return Level1
	}
	needed, err := strconv.Atoi(number)
	if err != nil {
		panic(fmt.Sprintf("the field %s has the malformed level %q", field.Name, tag))
	}
	return Level(needed)
}

func isEmpty(v reflect.Value) bool {
	return v.IsZero() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0
}

// jsonName is empty for an embedded struct, whose fields count as its parent's.
func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	if field.Anonymous {
		return name
	}
	return cmp.Or(name, strings.ToLower(field.Name))
}

func join(path, name string) string {
	if path == "" || name == "" {
		return path + name
	}
	return path + "." + name
}
