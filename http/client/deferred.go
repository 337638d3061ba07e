package client

import (
	"encoding/json"
	"errors"

	"github.com/wardrikd/wardrik/protocol"
)

// ErrDeferred is what a tool returns to say that its result comes later. Keep the Target and IdempotencyKey of
// its [Call]: with those, any process can end the call with [Client.Finish], within the tool's timeout.
var ErrDeferred = errors.New("the result comes later")

// ResultOf is the result, for [Client.Finish], of a tool that would have returned out and err.
func ResultOf(out any, err error) protocol.CallResult {
	var result protocol.CallResult
	encoded, _ := json.Marshal(new(Call).result(out, err)) // it holds only what has been encoded already
	_ = json.Unmarshal(encoded, &result)
	return result
}
