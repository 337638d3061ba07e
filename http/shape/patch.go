package shape

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/protocol/plainjson"
)

// Patch applies a JSON merge patch (RFC 7386) to a document, and decodes the result as a T.
// A key that a T lacks is NotSupported.
func Patch[T any](document, patch []byte) (result T, err error) {
	patch = bytes.TrimPrefix(patch, []byte("\uFEFF"))
	if !isObject(patch) {
		return result, protocol.Errorf(protocol.InvalidRequest, "body: must be an object of the keys to change")
	}
	// A patch need not have the shape of a T. This finds what is wrong with it as JSON, such as too great a depth.
	err = Of[T]().Decode(patch, new(T))
	if _, mismatched := errors.AsType[*Mismatch](err); err != nil && !mismatched {
		return result, err
	}
	merged, err := merge(document, patch)
	if err != nil {
		return result, fmt.Errorf("merge checked JSON: %w", err)
	}
	err = Of[T]().Decode(merged, &result)
	if mismatch, ok := errors.AsType[*Mismatch](err); ok && len(mismatch.Unknown) > 0 {
		return result, protocol.Errorf(protocol.NotSupported, "%v", mismatch.Unknown.Err())
	}
	return result, err
}

// merge leaves the text of what it does not change, since the order of a schema's properties matters to a model.
func merge(target, patch json.RawMessage) (json.RawMessage, error) {
	var changes map[string]json.RawMessage
	if !isObject(patch) {
		return patch, nil
	}
	err := json.Unmarshal(patch, &changes)
	merged := map[string]json.RawMessage{}
	if err == nil && isObject(target) {
		err = json.Unmarshal(target, &merged)
	}
	if err != nil {
		return nil, err
	}
	for key, change := range changes {
		if string(change) == "null" {
			delete(merged, key)
			continue
		}
		merged[key], err = merge(merged[key], change)
		if err != nil {
			return nil, err
		}
	}
	return plainjson.Marshal(merged)
}

func isObject(value json.RawMessage) bool {
	return bytes.HasPrefix(bytes.TrimLeft(value, space), []byte("{"))
}
