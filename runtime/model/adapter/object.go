package adapter

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/wardrikd/wardrik/protocol/plainjson"
)

// object is a JSON object that keeps its order, since a model writes properties in the order that it was shown them.
type object []member

type member struct {
	name  string
	value json.RawMessage
}

// parseObject is nil unless data is an object.
func parseObject(data json.RawMessage) object {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return nil
	}
	parsed, places := object{}, map[string]int{}
	for decoder.More() {
		token, _ := decoder.Token()
		name, isName := token.(string)
		var value json.RawMessage
		if !isName || decoder.Decode(&value) != nil {
			return nil
		}
		if place, repeated := places[name]; repeated {
			parsed[place].value = value
			continue
		}
		places[name], parsed = len(parsed), append(parsed, member{name, value})
	}
	return parsed
}

func (o object) MarshalJSON() ([]byte, error) { return o.raw(), nil }

func (o object) raw() json.RawMessage {
	data := []byte{'{'}
	for i, m := range o {
		if i > 0 {
			data = append(data, ',')
		}
		data = append(append(append(data, encode(m.name)...), ':'), m.value...)
	}
	return append(data, '}')
}

func (o object) index(name string) int {
	return slices.IndexFunc(o, func(m member) bool { return m.name == name })
}

func (o object) has(name string) bool { return o.index(name) >= 0 }

func (o object) get(name string) json.RawMessage {
	if i := o.index(name); i >= 0 {
		return o[i].value
	}
	return nil
}

func (o *object) set(name string, value any) {
	if i := o.index(name); i >= 0 {
		(*o)[i].value = encode(value)
	} else {
		*o = append(*o, member{name, encode(value)})
	}
}

func (o *object) remove(names ...string) {
	*o = slices.DeleteFunc(*o, func(m member) bool { return slices.Contains(names, m.name) })
}

// encode is for values that always marshal.
func encode(value any) json.RawMessage {
	data, _ := plainjson.Marshal(value)
	return data
}

// decode is the zero value unless data is a T.
func decode[T any](data json.RawMessage) T {
	var value, zero T
	if json.Unmarshal(data, &value) != nil {
		return zero
	}
	return value
}
