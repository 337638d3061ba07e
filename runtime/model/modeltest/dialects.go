package modeltest

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/wardrikd/wardrik/runtime/model"
)

// Dialect is the rules that one provider adds to its format. It returns the provider's complaint, or nothing.
type Dialect func(Request) string

// WithDialect answers 400 to what a dialect complains of. That does not fail the test, as a client may learn.
func WithDialect(dialects ...Dialect) Option {
	return func(s *Server) { s.dialects = append(s.dialects, dialects...) }
}

// Complaints is what the dialects have refused so far, oldest first.
func (s *Server) Complaints() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.complaints)
}

func (s *Server) complain(req Request) string {
	for _, dialect := range s.dialects {
		if complaint := dialect(req); complaint != "" {
			s.mu.Lock()
			s.complaints = append(s.complaints, complaint)
			s.mu.Unlock()
			return complaint
		}
	}
	return ""
}

func (r Request) chat() (body chatRequest) {
	_ = json.Unmarshal(r.Body, &body) // the format has already read it
	return body
}

var mistralCallID = regexp.MustCompile(`^[A-Za-z0-9]{9}$`)

// Mistral wants its own form of call ID, and roles that alternate.
func Mistral(req Request) string {
	previous := model.Assistant
	for _, message := range req.Messages {
		switch {
		case message.Role == model.User && previous == model.ToolRole:
			return "Unexpected role 'user' after role 'tool'"
		case message.Role == previous && message.Role != model.ToolRole:
			return "After the optional system message, conversation roles must alternate user and assistant roles"
		case message.Role == model.ToolRole && !mistralCallID.MatchString(message.CallID):
			return fmt.Sprintf("Tool call id was %s but must be a-z, A-Z, 0-9, with a length of 9.", message.CallID)
		}
		previous = message.Role
	}
	return ""
}

// DeepSeek wants reasoning back with every call, and has no format for a schema.
func DeepSeek(req Request) string {
	for _, message := range req.chat().Messages {
		if len(message.ToolCalls) > 0 && message.ReasoningContent == "" {
			return "The `reasoning_content` in the thinking mode must be passed back to the API."
		}
	}
	if req.Output != nil {
		return "This response_format type is unavailable now"
	}
	return ""
}

// Groq refuses the fields that others add to a message, and a format beside tools.
func Groq(req Request) string {
	for i, message := range req.chat().Messages {
		if message.ReasoningContent != "" {
			return fmt.Sprintf("'messages.%d' : for 'role:assistant' property 'reasoning_content' is unsupported", i)
		}
	}
	if req.Output != nil && len(req.Tools) > 0 {
		return "json mode cannot be combined with tool/function calling"
	}
	return ""
}

// XAI has models that reason and yet take no effort.
func XAI(req Request) string {
	if req.chat().ReasoningEffort != "" {
		return "Model " + req.Model + " does not support parameter reasoningEffort."
	}
	return ""
}

// GPT56 is gpt-5.6 on Chat Completions, under whatever name it is deployed.
func GPT56(req Request) string {
	switch body := req.chat(); {
	case body.MaxTokens != 0:
		return "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."
	case body.ReasoningEffort == "minimal":
		return "Unsupported value: 'reasoning_effort' does not support 'minimal' with this model."
	case body.ReasoningEffort == "none":
	case len(req.Tools) > 0:
		return "Function tools with reasoning_effort are not supported for gpt-5.6 in /v1/chat/completions. " +
			"To use function tools, use /v1/responses or set reasoning_effort to 'none'."
	case body.Temperature != 0:
		return "Unsupported value: 'temperature' only supports the default (1) value with this model."
	}
	return ""
}

// GeminiOverChat is Gemini behind Google's Chat Completions, which wants a signature on an answer's first call.
func GeminiOverChat(req Request) string {
	for _, message := range req.chat().Messages {
		if len(message.ToolCalls) > 0 && message.ToolCalls[0].ExtraContent == nil {
			return "Function call is missing a thought_signature in functionCall parts."
		}
	}
	return ""
}

// Grammar is llama.cpp or Ollama, which make one grammar of all the tools, and do not say which of them spoiled it.
func Grammar(req Request) string {
	hasPattern := func(t model.Tool) bool { return strings.Contains(string(t.Schema), `"pattern":`) }
	if slices.ContainsFunc(req.Tools, hasPattern) {
		return "Failed to initialize samplers: failed to parse grammar"
	}
	return ""
}

// NoBetas is a gateway to Claude that takes no beta header.
func NoBetas(req Request) string {
	if beta := req.Header.Get("Anthropic-Beta"); beta != "" {
		return "Unexpected value(s) `" + beta + "` for the `anthropic-beta` header."
	}
	return ""
}

// BoundThinking is Claude 5.1 and later, which take thinking back only after the very request that it answered,
// unless they are told to drop it.
func BoundThinking() Dialect {
	var answered sync.Map
	return func(req Request) string {
		prefix := func(n int) string { return marshal([]any{req.Instructions, req.Tools, req.Messages[:n]}) }
		var body messagesRequest
		_ = json.Unmarshal(req.Body, &body) // the format has already read it
		drops := body.Thinking.BlockBinding["prefix_mismatch_behavior"] == "drop_block"
		for i, message := range req.Messages {
			_, same := answered.Load(prefix(i))
			if message.Reasoning != "" && !same && !drops {
				return fmt.Sprintf("messages.%d.content.0: Invalid `signature` in `thinking` block. "+
					"The block is bound to a different conversation. "+
					"Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior`.", i)
			}
		}
		answered.Store(prefix(len(req.Messages)), true)
		return ""
	}
}
