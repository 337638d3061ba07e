package modeltest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/runtime/model"
)

var toolName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// checkConversation holds a request to the rules that all formats have.
func checkConversation(req Request) error {
	switch {
	case req.Model == "":
		return errors.New("model is required")
	case len(req.Messages) == 0:
		return errors.New("messages must not be empty")
	case req.Messages[len(req.Messages)-1].Role == model.Assistant:
		return errors.New("the conversation must end with a user message or a result")
	}
	return errors.Join(checkTools(req.API, req.Tools), checkCalls(req.Messages))
}

func checkTools(api API, tools []model.Tool) error {
	seen := map[string]bool{}
	for _, tool := range tools {
		switch err := checkSchema(api, tool.Schema); {
		case !toolName.MatchString(tool.Name):
			return fmt.Errorf("tool name %q does not match %s", tool.Name, toolName)
		case seen[tool.Name]:
			return fmt.Errorf("tool name %q is not unique", tool.Name)
		case err != nil:
			return fmt.Errorf("invalid schema for function %q: %w", tool.Name, err)
		}
		seen[tool.Name] = true
	}
	return nil
}

// checkCalls wants exactly one result for each call, straight after it.
func checkCalls(messages []Message) error {
	var waiting []string
	seen := map[string]bool{}
	for _, message := range messages {
		if message.Role == model.ToolRole {
			i := slices.Index(waiting, message.CallID)
			if i < 0 {
				return fmt.Errorf("the result for %q answers no waiting call", message.CallID)
			}
			waiting = slices.Delete(waiting, i, i+1)
			continue
		}
		if len(waiting) > 0 {
			break
		}
		for _, call := range message.Calls {
			switch {
			case call.ID == "" || seen[call.ID]:
				return fmt.Errorf("call ID %q is empty or not unique", call.ID)
			case !toolName.MatchString(call.Name):
				return fmt.Errorf("called name %q does not match %s", call.Name, toolName)
			case !json.Valid([]byte(call.Arguments)) || !strings.HasPrefix(call.Arguments, "{"):
				return fmt.Errorf("the arguments of %s are not a JSON object", call.ID)
			case hasLoneSurrogate(call.Arguments):
				return fmt.Errorf("the arguments of %s have half of a surrogate pair", call.ID)
			}
			seen[call.ID], waiting = true, append(waiting, call.ID)
		}
	}
	if len(waiting) > 0 {
		return fmt.Errorf("calls %q have no result straight after them", waiting)
	}
	return nil
}

// hasLoneSurrogate goes by the replacement character, which Go reads one as.
func hasLoneSurrogate(arguments string) bool {
	var value any
	meant := strings.NewReplacer(`\ufffd`, "ufffd", "\ufffd", "").Replace(strings.ReplaceAll(arguments, `\\`, ""))
	return json.Unmarshal([]byte(meant), &value) == nil && strings.Contains(fmt.Sprint(value), "\ufffd")
}

func (r Request) tokens() int {
	size := len(r.Instructions)
	for _, message := range r.Messages {
		size += len(message.Text) + len(message.Reasoning)
		for _, call := range message.Calls {
			size += len(call.Name) + len(call.Arguments)
		}
	}
	for _, tool := range r.Tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	return size/bytesPerToken + 1
}

// decodeStrictly refuses unknown fields, as the makers do.
func decodeStrictly(body []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

type object = map[string]any

func marshal(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

func words(text string) []string {
	return slices.DeleteFunc(strings.SplitAfter(text, " "), func(word string) bool { return word == "" })
}

// halves splits arguments, so that a client has to join them.
func halves(text string) []string {
	runes := []rune(text)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}
