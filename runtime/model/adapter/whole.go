package adapter

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
)

// Whole is the type of the one event that stands for the response of a server that does not stream.
const Whole = "whole answer" // no server names an event with a space

// answerMembers are where the wire formats keep an answer.
var answerMembers = []string{"choices", "content", "output", "candidates", "promptFeedback"}

// readWhole takes JSON in place of a stream. It may be an answer, an error, or the page of some other service.
func (c *Conn) readWhole(resp *http.Response) (*Events, error) {
	c.taken = true
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxEventBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(body) > maxEventBytes:
		return nil, errEventTooLarge
	}
	members := decode[map[string]json.RawMessage](body)
	if holdsError(body) || !slices.ContainsFunc(answerMembers, func(name string) bool { return members[name] != nil }) {
		c.taken = false
		return nil, responseFailure(resp, body[:min(len(body), maxErrorBody)])
	}
	events := NewEvents(http.NoBody)
	events.whole = body
	return events, nil
}
