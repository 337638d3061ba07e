package modeltest

import (
	"strings"

	"github.com/wardrikd/wardrik/runtime/model"
)

// Describe puts a call's outcome in one line: its error, or else its parts and its finish.
// A malformed tool call ends in "!".
func Describe(resp model.Response, err error) string {
	if err != nil {
		return err.Error()
	}
	var words []string
	for _, part := range resp.Parts {
		word := part.Text + part.Name + string(part.Arguments)
		if part.Malformed != "" {
			word += "!"
		}
		words = append(words, word)
	}
	return strings.Join(append(words, string(resp.Finish)), " ")
}
