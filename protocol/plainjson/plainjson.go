// Package plainjson writes JSON that leaves <, > and & as they are. The standard escapes would make some texts six
// times their size, and a rule such as amount <= 100 hard to read.
//
// It is internal to Wardrik and may change in any release.
package plainjson

import (
	"bytes"
	"encoding/json"
	"io"
)

// NewEncoder is json.NewEncoder without the escapes.
func NewEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// Marshal is json.Marshal without the escapes.
func Marshal(value any) ([]byte, error) {
	var out bytes.Buffer
	err := NewEncoder(&out).Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}
