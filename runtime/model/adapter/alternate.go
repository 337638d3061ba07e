package adapter

import (
	"regexp"
	"slices"

	"github.com/wardrikd/wardrik/runtime/model"
)

// These stand where a provider wants a turn that nobody took.
const (
	noAnswer  = "(interrupted)"
	noMessage = "(continue)"
)

var shortCallID = regexp.MustCompile(`^[A-Za-z0-9]{9}$`)

// Alternate is req with its history as Mistral and many chat templates demand it: the user speaks first, the assistant
// never twice in a row, the user never straight after a result, and each call's ID is nine letters or digits.
func Alternate(req model.Request) model.Request {
	var messages []model.Message
	previous := model.Assistant
	for _, message := range req.Messages {
		switch {
		case len(sendable(nil, message, false)) == 0:
			continue
		case message.Role == model.User && previous == model.ToolRole:
			messages = append(messages, says(model.Assistant, noAnswer))
		case message.Role == model.Assistant && previous == model.Assistant:
			messages = append(messages, says(model.User, noMessage))
		}
		message.Parts = slices.Clone(message.Parts)
		for i, part := range message.Parts {
			if part.CallID != "" && !shortCallID.MatchString(part.CallID) {
				message.Parts[i].CallID = ShortID(part.CallID)
			}
			if !shortCallID.MatchString(part.ProviderID) {
				message.Parts[i].ProviderID = ""
			}
		}
		messages, previous = append(messages, message), message.Role
	}
	req.Messages = messages
	return req
}

func says(role model.Role, text string) model.Message {
	return model.Message{Role: role, Parts: []model.Part{{Kind: model.Text, Text: text}}}
}
