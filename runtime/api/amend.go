package api

import (
	"encoding/json"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model"
)

// maxAmendedBytes is small because changed arguments are kept in the conversation's head until their call ends.
const maxAmendedBytes = 16 << 10

// checkArguments returns the arguments that a decision gives a call, in the form that a model's would have.
func checkArguments(d protocol.Decision, path string, problems *protocol.Problems) *json.RawMessage {
	arguments, err := model.CompactObject(string(*d.Arguments))
	switch {
	case d.Decision != protocol.Approved:
		problems.Addf(path, "only an approval takes them")
	case err != nil:
		problems.Addf(path, "%v", err)
	case len(arguments) > maxAmendedBytes:
		problems.Addf(path, "are %d bytes, and the limit is %d", len(arguments), maxAmendedBytes)
	}
	return &arguments
}
