package adapter

import (
	"encoding/json"

	fastjson "github.com/go-json-experiment/json"
	legacy "github.com/go-json-experiment/json/v1"
)

// lenient reads what encoding/json reads, but in one pass, which stops at the first fault.
var lenient = fastjson.JoinOptions(legacy.DefaultOptionsV1(), legacy.ReportErrorsWithLegacySemantics(false))

// Decode is json.Unmarshal for the events of a stream, of which there is one for each token.
func Decode[T any](data []byte, into *T) error {
	blank := *into
	if fastjson.Unmarshal(data, into, lenient) == nil {
		return nil
	}
	*into = blank
	return json.Unmarshal(data, into) // its errors are the ones that people know
}
