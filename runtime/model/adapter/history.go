package adapter

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/runtime/model"
)

// Providers refuse blank text, so these stand in for it.
const (
	blankMessage = "(empty message)"
	blankResult  = "(no output)"
)

const (
	maxToolName = 64
	maxCallID   = 40 // OpenAI's
)

// History is a copy of req's messages in the shape that providers accept:
//
//   - no text is blank, and an assistant message with nothing to say is gone;
//   - reasoning and opaque data remain only where this endpoint can take them back;
//   - neighbouring user messages are one, as are neighbouring results, in call order;
//   - the last word is not the assistant's, which newer models refuse to continue;
//   - CallID is the ID to send, and arguments have the names that Tools offers.
//
// It invents no result and drops none: a history that lacks one is a bug to surface.
func History(req model.Request) []model.Message {
	calls := indexCalls(req)
	history := make([]model.Message, 0, len(req.Messages))
	room := make([]model.Part, len(req.Messages)) // most messages have one part
	for i, message := range req.Messages {
		parts := sendable(room[i:i:i+1], message, message.Origin == req.Endpoint.Name)
		last := len(history) - 1
		switch {
		case len(parts) == 0:
		case last >= 0 && history[last].Role == message.Role && message.Role != model.Assistant:
			history[last].Parts = append(history[last].Parts, parts...)
		default:
			history = append(history, model.Message{Role: message.Role, Parts: parts})
		}
	}
	for len(history) > 0 && isPlainAnswer(history[len(history)-1]) {
		history = history[:len(history)-1]
	}
	for _, message := range history {
		if message.Role == model.ToolRole {
			slices.SortStableFunc(message.Parts, func(a, b model.Part) int { return calls[a.CallID].place - calls[b.CallID].place })
		}
		for i, part := range message.Parts {
			if part.Kind == model.ToolCall {
				message.Parts[i] = withAliases(part, req.Tools)
			}
			message.Parts[i].CallID = cmp.Or(calls[part.CallID].wireID, part.CallID)
		}
	}
	return history
}

func isPlainAnswer(message model.Message) bool {
	return message.Role == model.Assistant &&
		!slices.ContainsFunc(message.Parts, func(part model.Part) bool { return part.Kind == model.ToolCall })
}

type sentCall struct {
	place  int
	wireID string
}

// indexCalls gives each call its provider's ID, if that is this endpoint's, is short enough to
// be taken back, and names no other call.
func indexCalls(req model.Request) map[string]sentCall {
	calls := map[string]sentCall{}
	uses := map[string]int{}
	for _, message := range req.Messages {
		for _, part := range message.Parts {
			if part.Kind != model.ToolCall {
				continue
			}
			call := sentCall{place: len(calls)}
			if message.Origin == req.Endpoint.Name && len(part.ProviderID) <= maxCallID {
				call.wireID = part.ProviderID
			}
			calls[part.CallID] = call
			uses[call.wireID]++
			uses[part.CallID]++
		}
	}
	for id, call := range calls {
		if uses[call.wireID] > 1 {
			calls[id] = sentCall{place: call.place}
		}
	}
	return calls
}

// sendable fills parts, which is empty, with those of a message that can be sent.
func sendable(parts []model.Part, message model.Message, own bool) []model.Part {
	for _, part := range message.Parts {
		if !own {
			part.Opaque = nil
		}
		blank := strings.TrimSpace(part.Text) == ""
		switch {
		case part.Kind == model.Text && blank, part.Kind == model.Reasoning && part.Opaque == nil:
			continue
		case part.Kind == model.ToolResult && blank:
			part.Text = blankResult
		case part.Kind == model.ToolCall:
			part.Name = legalName(part.Name)
			if len(part.Arguments) == 0 {
				part.Arguments = json.RawMessage("{}")
			}
			part.Arguments = wholeCharacters(part.Arguments)
		}
		parts = append(parts, part)
	}
	switch {
	case slices.ContainsFunc(parts, isAnswer), message.HasAttachments():
		return parts
	case message.Role == model.User:
		return []model.Part{{Kind: model.Text, Text: blankMessage}}
	}
	return nil
}

// escape matches a pair of surrogates, else a lone one, else any other escape.
var escape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\ud[89a-f]..|\\.`)

// wholeCharacters replaces half of a surrogate pair, which a model can write and its provider cannot read.
func wholeCharacters(arguments json.RawMessage) json.RawMessage {
	const replacement = `\ufffd`
	if !bytes.Contains(arguments, []byte(`\u`)) {
		return arguments
	}
	return escape.ReplaceAllFunc(arguments, func(found []byte) []byte {
		if len(found) == len(replacement) {
			return []byte(replacement)
		}
		return found
	})
}

// legalName keeps a name that a model made up from spoiling every later request.
func legalName(name string) string {
	name = strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
	return cmp.Or(name[:min(len(name), maxToolName)], "_")
}
