package policy

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
)

// value is a part of a call's arguments. It is decoded at most once, and only
// when a condition looks at it.
type value struct {
	raw     json.RawMessage // nil once decoded
	scalar  scalar
	members map[string]member // by folded key
	items   []*value
}

type member struct {
	key      string
	value    *value
	repeated bool // another key of the object folds to the same
}

func newArguments(raw json.RawMessage) *value {
	raw = bytes.TrimSpace(raw)
	if len(raw) == 0 {
		raw = []byte("{}")
	}
	return &value{raw: raw}
}

// at returns what is at path. Decoders disagree on which of two equal keys
// counts, and on whether Amount is amount, so either makes the answer opaque.
func (v *value) at(path []string) scalar {
	v.decode()
	switch {
	case len(path) == 0:
		return v.scalar
	case v.scalar.kind == null:
		return scalar{kind: missing}
	case v.scalar.kind != compound:
		return scalar{kind: opaque}
	case v.members == nil:
		return v.item(path)
	}
	if _, flat := v.members[fold(strings.Join(path, "."))]; flat && len(path) > 1 {
		return scalar{kind: opaque}
	}
	switch m, ok := v.members[fold(path[0])]; {
	case !ok:
		return scalar{kind: missing}
	case m.repeated || m.key != path[0]:
		return scalar{kind: opaque}
	default:
		return m.value.at(path[1:])
	}
}

func (v *value) item(path []string) scalar {
	switch i, err := strconv.Atoi(path[0]); {
	case err != nil || i < 0:
		return scalar{kind: opaque}
	case i >= len(v.items):
		return scalar{kind: missing}
	default:
		return v.items[i].at(path[1:])
	}
}

// decode leaves the value opaque if it cannot be read.
func (v *value) decode() {
	raw := v.raw
	v.raw = nil
	if raw == nil || !json.Valid(raw) {
		return
	}
	switch raw[0] {
	case '{', '[':
		if v.decodeCompound(raw) == nil {
			v.scalar.kind = compound
		}
	case '"':
		if json.Unmarshal(raw, &v.scalar.text) == nil {
			v.scalar.kind = text
		}
	default:
		if s := bare(string(raw)); s.kind != text {
			v.scalar = s
		}
	}
}

func (v *value) decodeCompound(raw []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	opening, err := decoder.Token()
	if opening == json.Delim('{') {
		v.members = map[string]member{}
	}
	for err == nil && decoder.More() {
		child := &value{}
		if v.members == nil {
			v.items = append(v.items, child)
		} else if err := v.addMember(decoder, child); err != nil {
			return err
		}
		err = decoder.Decode(&child.raw)
	}
	return err
}

func (v *value) addMember(decoder *json.Decoder, child *value) error {
	token, err := decoder.Token()
	key, _ := token.(string)
	_, repeated := v.members[fold(key)]
	v.members[fold(key)] = member{key: key, value: child, repeated: repeated}
	return err
}

// fold goes both ways to catch the Kelvin sign and the long s, which
// encoding/json takes for k and s.
func fold(key string) string { return strings.ToUpper(strings.ToLower(key)) }
