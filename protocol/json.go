package protocol

import (
	"bytes"
	"encoding/json"
)

// marshal leaves < and > as they are, so that a rule such as amount <= 100 reads as it was written.
func marshal(v any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSpace(out.Bytes()), err
}
