package modeltest

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/wardrikd/wardrik/runtime/model"
)

// messagesAPI is the Anthropic Messages format.
type messagesAPI struct{}

type messagesRequest struct {
	Model     string
	Stream    bool
	MaxTokens int `json:"max_tokens"`
	System    []contentBlock
	Messages  []struct {
		Role    model.Role
		Content []contentBlock
	}
	Tools []struct {
		Name, Description string
		InputSchema       json.RawMessage `json:"input_schema"`
		CacheControl      object          `json:"cache_control"`
	}
	ToolChoice  struct{ Type string } `json:"tool_choice"`
	Temperature *float64
	TopP        *float64 `json:"top_p"`
	Thinking    struct {
		Type, Display string
		BudgetTokens  int    `json:"budget_tokens"`
		BlockBinding  object `json:"block_binding"`
	}
	OutputConfig struct {
		Effort string
		Format struct {
			Type   string
			Schema json.RawMessage
		}
	} `json:"output_config"`
}

type contentBlock struct {
	Type, Text, Signature, Data, ID, Name, Title string

	Content json.RawMessage
	Source  struct {
		Type      string
		MediaType string `json:"media_type"`
		Data      []byte
	}
	Thinking     *string
	Input        json.RawMessage
	ToolUseID    string `json:"tool_use_id"`
	IsError      bool   `json:"is_error"`
	CacheControl object `json:"cache_control"`
}

const maxCacheMarks = 4

var toolUseID = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func (messagesAPI) parse(req *Request) (map[string]string, error) {
	var body messagesRequest
	if err := decodeStrictly(req.Body, &body); err != nil {
		return nil, err
	}
	req.Key, req.Model = req.Header.Get("X-Api-Key"), body.Model
	req.Output = body.OutputConfig.Format.Schema
	for _, block := range body.System {
		if block.Type != "text" || isBlank(block.Text) {
			return nil, errors.New("system must hold text that is not blank")
		}
		req.Instructions = paragraphs(req.Instructions, block.Text)
	}
	if body.ToolChoice.Type != "none" {
		for _, tool := range body.Tools {
			req.Tools = append(req.Tools, model.Tool{Name: tool.Name, Description: tool.Description, Schema: tool.InputSchema})
		}
	}
	seals := map[string]string{}
	for i, message := range body.Messages {
		var err error
		switch {
		case len(message.Content) == 0:
			err = errors.New("content must not be empty")
		case message.Role == model.User:
			err = req.addUserBlocks(message.Content)
		case message.Role == model.Assistant:
			err = req.addAssistantBlocks(message.Content, seals)
		default:
			err = fmt.Errorf("unexpected role %q", message.Role)
		}
		if err != nil {
			return nil, fmt.Errorf("messages.%d: %w", i, err)
		}
	}
	return seals, body.checkOptions(req, len(seals) > 0)
}

func (body messagesRequest) checkOptions(req *Request, hasCalls bool) error {
	thinking := body.Thinking
	switch {
	case req.Header.Get("Anthropic-Version") == "":
		return errors.New("the anthropic-version header is required")
	case !body.Stream || body.MaxTokens < 1:
		return errors.New("stream and max_tokens are required")
	case thinking.Type == "enabled" && (thinking.BudgetTokens < 1024 || thinking.BudgetTokens >= body.MaxTokens):
		return errors.New("budget_tokens must be at least 1024 and below max_tokens")
	case body.Temperature != nil && (*body.Temperature < 0 || *body.Temperature > 1):
		return errors.New("temperature must be from 0 to 1")
	case thinking.Type != "" && body.Temperature != nil && *body.Temperature != 1:
		return errors.New("temperature may only be 1 with thinking")
	case thinking.BlockBinding != nil && !strings.Contains(req.Header.Get("Anthropic-Beta"), "thinking-binding-controls"):
		return errors.New("thinking.adaptive.block_binding: Extra inputs are not permitted")
	case len(body.Tools) == 0 && (hasCalls || body.ToolChoice.Type != ""):
		return errors.New("a request with tool_use blocks or tool_choice must define tools")
	case strings.Count(string(req.Body), `"cache_control":{"type":"ephemeral"}`) > maxCacheMarks:
		return fmt.Errorf("at most %d blocks may have cache_control", maxCacheMarks)
	}
	return checkOutput(req.Output, false)
}

func (r *Request) addUserBlocks(blocks []contentBlock) error {
	user := Message{Role: model.User}
	said := false
	for _, block := range blocks {
		var err error
		switch {
		case block.Type != "tool_result":
			said, err = true, user.addBlock(block)
		case said:
			err = errors.New("tool_result blocks must come before text")
		case block.IsError && len(block.Content) <= len(`""`):
			err = errors.New("a tool_result with is_error must have content")
		default:
			result := Message{Role: model.ToolRole, CallID: block.ToolUseID, Failed: block.IsError}
			err = readContent(&result, block.Content, (*Message).addBlock)
			r.Messages = append(r.Messages, result)
		}
		if err != nil {
			return err
		}
	}
	if said {
		r.Messages = append(r.Messages, user)
	}
	return nil
}

func (r *Request) addAssistantBlocks(blocks []contentBlock, seals map[string]string) error {
	message := Message{Role: model.Assistant}
	var signatures []string
	for i, block := range blocks {
		switch {
		case block.Type == "text" && !isBlank(block.Text):
			message.Text = paragraphs(message.Text, block.Text)
		case block.Type == "tool_use" && toolUseID.MatchString(block.ID):
			message.Calls = append(message.Calls, Call{ID: block.ID, Name: block.Name, Arguments: string(block.Input)})
		case block.CacheControl != nil || i == len(blocks)-1:
			return fmt.Errorf("a %s block that is blank, has a bad ID, is cached or comes last", block.Type)
		case block.Type == "thinking" && block.Thinking != nil && block.Signature == sign(i, *block.Thinking):
			message.Reasoning += *block.Thinking
			signatures = append(signatures, block.Signature)
		case block.Type == "redacted_thinking" && block.Data == sign(i, "redacted"):
			signatures = append(signatures, block.Data)
		default:
			return fmt.Errorf("content.%d: a %s block that is blank, or has a bad ID or signature", i, block.Type)
		}
	}
	for _, call := range message.Calls {
		seals[call.ID] = strings.Join(signatures, " ")
	}
	r.Messages = append(r.Messages, message)
	return nil
}

func paragraphs(before, text string) string {
	if before == "" {
		return text
	}
	return before + "\n\n" + text
}

// sign covers a block's text and its place in the message.
func sign(place int, text string) string {
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%d %s", place, text)))
}

type thought struct {
	text, signature string
	redacted        bool
}

func thoughts(reply Reply) []thought {
	var all []thought
	if reply.Reasoning != "" {
		all = append(all, thought{text: reply.Reasoning, signature: sign(0, reply.Reasoning)})
	}
	if reply.Sealed {
		all = append(all, thought{signature: sign(len(all), "")}, thought{signature: sign(len(all)+1, "redacted"), redacted: true})
	}
	return all
}

func (messagesAPI) seal(reply Reply, _ string) string {
	var signatures []string
	for _, thought := range thoughts(reply) {
		signatures = append(signatures, thought.signature)
	}
	return strings.Join(signatures, " ")
}

func namedEvent(name string, data object) string {
	data["type"] = name
	return "event: " + name + "\ndata: " + marshal(data) + "\n\n"
}

func (messagesAPI) events(req Request, reply Reply) (head, tail []string) {
	u := reply.Usage
	frames := []string{namedEvent("message_start", object{"message": object{
		"id": "msg_fake", "type": "message", "role": "assistant", "model": req.Model, "content": []any{},
		"usage": object{
			"input_tokens": u.Input - u.CacheRead - u.CacheWrite, "output_tokens": 1,
			"cache_read_input_tokens": u.CacheRead, "cache_creation_input_tokens": u.CacheWrite,
		},
	}}), namedEvent("ping", object{})}
	index := 0
	addBlock := func(start object, deltas ...object) {
		frames = append(frames, namedEvent("content_block_start", object{"index": index, "content_block": start}))
		for _, delta := range deltas {
			frames = append(frames, namedEvent("content_block_delta", object{"index": index, "delta": delta}))
		}
		frames = append(frames, namedEvent("content_block_stop", object{"index": index}))
		index++
	}

	for _, thought := range thoughts(reply) {
		if thought.redacted {
			addBlock(object{"type": "redacted_thinking", "data": thought.signature})
			continue
		}
		signature := object{"type": "signature_delta", "signature": thought.signature}
		addBlock(object{"type": "thinking", "thinking": "", "signature": ""}, append(deltas("thinking_delta", "thinking", words(thought.text)), signature)...)
	}
	cut := len(frames)
	if reply.Text != "" {
		cut += 2 // the block's start and its first word
		addBlock(object{"type": "text", "text": ""}, deltas("text_delta", "text", words(reply.Text))...)
	}
	stop := "end_turn"
	for _, call := range reply.Calls {
		stop = "tool_use"
		addBlock(object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": object{}}, deltas("input_json_delta", "partial_json", halves(call.Arguments))...)
	}
	frames = append(frames,
		namedEvent("message_delta", object{"delta": object{"stop_reason": stop}, "usage": object{"output_tokens": u.Output}}),
		namedEvent("message_stop", object{}))
	return frames[:cut], frames[cut:]
}

func deltas(kind, field string, pieces []string) []object {
	var all []object
	for _, piece := range pieces {
		all = append(all, object{"type": kind, field: piece})
	}
	return all
}

func (messagesAPI) errorBody(status int, message string) string {
	kind := "invalid_request_error"
	switch {
	case status == http.StatusUnauthorized:
		kind = "authentication_error"
	case status == http.StatusTooManyRequests:
		kind = "rate_limit_error"
	case status >= http.StatusInternalServerError:
		kind = "api_error"
	}
	return marshal(object{"type": "error", "error": object{"type": kind, "message": message}})
}

func (messagesAPI) errorEvent(message string) string {
	return namedEvent("error", object{"error": object{"type": "overloaded_error", "message": message}})
}

func (messagesAPI) overflow(tokens, window int) string {
	return fmt.Sprintf("prompt is too long: %d tokens > %d maximum", tokens, window)
}
