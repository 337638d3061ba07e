package modeltest

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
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

// Groq refuses the fields that others add to a message, a format beside tools, and over 128 tools.
func Groq(req Request) string {
	if len(req.Tools) > 128 {
		return "'tools' : maximum number of items is 128"
	}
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

// XAI has models that reason and yet take no effort, and a limit of its own on tools.
func XAI(req Request) string {
	if n := len(req.Tools); n > 200 {
		return fmt.Sprintf("Maximum tools limit reached. %d tools have been provided but the maximum is 200.", n)
	}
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

// NoCaching is a gateway to Claude that has no prompt cache.
func NoCaching(req Request) string {
	return complainOf(req, "cache_control", "messages.0.content.0.text.cache_control: Extra inputs are not permitted")
}

// NoDisplay is a gateway to Claude that is older than thinking's display.
func NoDisplay(req Request) string {
	return complainOf(req, "display", "thinking.adaptive.display: Extra inputs are not permitted")
}

// NoStreamOptions is a server, such as an older Azure API, that cannot be asked for usage.
func NoStreamOptions(req Request) string {
	return complainOf(req, "stream_options", "Unrecognized request argument supplied: stream_options")
}

func complainOf(req Request, field, complaint string) string {
	if strings.Contains(string(req.Body), `"`+field+`":`) {
		return complaint
	}
	return ""
}

// OpenAIToolLimit is OpenAI's limit on tools in both of its formats, which not all compatible servers have.
func OpenAIToolLimit(req Request) string {
	if n := len(req.Tools); n > 128 && (req.API == OpenAI || req.API == Responses) {
		return fmt.Sprintf("Invalid 'tools': array too long. Expected an array with maximum length 128, "+
			"but got an array with length %d instead.", n)
	}
	return ""
}

// Overflows is how compatible servers word a prompt of so many tokens, in a window of so many.
var Overflows = map[string]string{
	"Groq":       "Please reduce the length of the messages or completion.%.0[1]s%.0[2]s",
	"llama.cpp":  "request (%s tokens) exceeds the available context size (%s tokens), try increasing it",
	"Mistral":    "Prompt contains %s tokens, too large for model with %s maximum context length",
	"OpenRouter": "This endpoint's maximum context length is %[2]s tokens. However, you requested about %[1]s tokens.",
	"vLLM":       "The decoder prompt (length %s) is longer than the maximum model length of %s.",
	"xAI":        "This model's maximum prompt length is %[2]s but the request contains %[1]s tokens.",
}

// Window is WithWindow in the words of one of Overflows.
func Window(server string, tokens int) Dialect {
	return func(req Request) string {
		if req.tokens() > tokens {
			return fmt.Sprintf(Overflows[server], strconv.Itoa(req.tokens()), strconv.Itoa(tokens))
		}
		return ""
	}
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
