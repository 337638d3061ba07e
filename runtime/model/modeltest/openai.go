package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/wardrikd/wardrik/runtime/model"
)

// chatAPI is the OpenAI Chat Completions format, with the reasoning and the
// signatures that compatible servers add.
type chatAPI struct{}

type chatRequest struct {
	Model         string
	Stream        bool
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	Messages []chatMessage
	Tools    []struct {
		Type     string
		Function struct {
			Name, Description string
			Parameters        json.RawMessage
		}
	}
	Temperature         float64
	TopP                float64 `json:"top_p"`
	MaxTokens           int     `json:"max_tokens"`
	MaxCompletionTokens int     `json:"max_completion_tokens"`
	ReasoningEffort     string  `json:"reasoning_effort"`
	ResponseFormat      struct {
		Type       string
		JSONSchema struct {
			Name   string
			Strict bool
			Schema json.RawMessage
		} `json:"json_schema"`
	} `json:"response_format"`
}

type chatMessage struct {
	Role             model.Role
	Content          json.RawMessage
	Reasoning        string
	ReasoningContent string   `json:"reasoning_content"`
	ReasoningDetails []object `json:"reasoning_details"`
	ToolCallID       string   `json:"tool_call_id"`
	ToolCalls        []struct {
		ID, Type     string
		Function     struct{ Name, Arguments string }
		ExtraContent object `json:"extra_content"`
	} `json:"tool_calls"`
}

const maxCallID = 40

func (chatAPI) parse(req *Request) (map[string]string, error) {
	var body chatRequest
	if err := decodeStrictly(req.Body, &body); err != nil {
		return nil, err
	}
	req.Key, req.Model = strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer "), body.Model
	switch {
	case !body.Stream:
		return nil, errors.New("stream is required")
	case body.MaxTokens != 0 && body.MaxCompletionTokens != 0:
		return nil, errors.New("max_tokens and max_completion_tokens cannot both be set")
	case body.Temperature < 0 || body.Temperature > 2:
		return nil, errors.New("temperature must be from 0 to 2")
	case body.Tools != nil && len(body.Tools) == 0:
		return nil, errors.New("tools must not be empty")
	}
	for _, tool := range body.Tools {
		var schema struct{ Properties object }
		if tool.Type != "function" || json.Unmarshal(tool.Function.Parameters, &schema) != nil || schema.Properties == nil {
			return nil, fmt.Errorf("%s must be a function whose schema has properties", tool.Function.Name)
		}
		req.Tools = append(req.Tools, model.Tool{Name: tool.Function.Name, Description: tool.Function.Description, Schema: tool.Function.Parameters})
	}
	seals := map[string]string{}
	for i, message := range body.Messages {
		if err := req.addChatMessage(message, seals); err != nil {
			return nil, fmt.Errorf("messages[%d]: %w", i, err)
		}
	}
	req.Output = body.ResponseFormat.JSONSchema.Schema
	return seals, checkOutput(req.Output, body.ResponseFormat.JSONSchema.Strict)
}

func (r *Request) addChatMessage(sent chatMessage, seals map[string]string) error {
	message := Message{Role: sent.Role, CallID: sent.ToolCallID, Reasoning: sent.ReasoningContent + sent.Reasoning}
	if err := readContent(&message, sent.Content, (*Message).addChatPart); err != nil {
		return err
	}
	switch {
	case sent.ToolCalls != nil && (len(sent.ToolCalls) == 0 || sent.Role != model.Assistant):
		return errors.New("tool_calls is empty, or not the assistant's")
	case sent.ToolCalls == nil && message.Attachments == nil && isBlank(message.Text):
		return errors.New("content must not be blank")
	case sent.Role == "system" && len(r.Messages) == 0:
		r.Instructions = paragraphs(r.Instructions, message.Text)
		return nil
	case sent.Role == model.ToolRole:
		message.Text, message.Failed = strings.CutPrefix(message.Text, "Error: ")
	case sent.Role != model.User && sent.Role != model.Assistant:
		return fmt.Errorf("unexpected role %q", sent.Role)
	}
	for _, detail := range sent.ReasoningDetails {
		text, _ := detail["text"].(string)
		message.Reasoning += text
	}
	for _, call := range sent.ToolCalls {
		if call.Type != "function" || len(call.ID) > maxCallID {
			return fmt.Errorf("call %q must be a function with an ID of at most %d characters", call.ID, maxCallID)
		}
		message.Calls = append(message.Calls, Call{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
		seals[call.ID] = marshal([]any{sent.ReasoningDetails, call.ExtraContent})
	}
	r.Messages = append(r.Messages, message)
	return nil
}

// details is a sealed reply's reasoning, whole.
func details(reply Reply) []object {
	if !reply.Sealed {
		return nil
	}
	return []object{
		{"type": "reasoning.text", "index": 0, "text": reply.Reasoning, "signature": sign(0, reply.Reasoning)},
		{"type": "reasoning.encrypted", "index": 1, "data": sign(1, "redacted")},
	}
}

func extraContent(reply Reply, callID string) object {
	if !reply.Sealed {
		return nil
	}
	return object{"google": object{"thought_signature": sign(0, callID)}}
}

func (chatAPI) seal(reply Reply, callID string) string {
	return marshal([]any{details(reply), extraContent(reply, callID)})
}

func dataEvent(data string) string { return "data: " + data + "\n\n" }

func (chatAPI) events(req Request, reply Reply) (head, tail []string) {
	var frames []string
	addChunk := func(usage any, choices ...object) {
		frames = append(frames, dataEvent(marshal(object{
			"id": "chatcmpl-fake", "object": "chat.completion.chunk", "model": req.Model,
			"choices": append([]object{}, choices...), "usage": usage,
		})))
	}
	add := func(delta object) { addChunk(nil, object{"index": 0, "delta": delta, "finish_reason": nil}) }

	add(object{"role": "assistant", "content": ""})
	for _, word := range words(reply.Reasoning) {
		if reply.Sealed {
			add(object{"reasoning": word, "reasoning_details": []object{{"type": "reasoning.text", "index": 0, "text": word}}})
		} else {
			add(object{"reasoning_content": word})
		}
	}
	if rest := details(reply); rest != nil {
		rest[0]["text"] = ""
		add(object{"reasoning_details": rest})
	}
	cut := len(frames) + min(len(reply.Text), 1)
	for _, word := range words(reply.Text) {
		add(object{"content": word})
	}
	finish := "stop"
	for i, call := range reply.Calls {
		finish = "tool_calls"
		start := object{"index": i, "id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": ""}}
		if reply.Sealed {
			start["extra_content"] = extraContent(reply, call.ID)
		}
		add(object{"tool_calls": []object{start}})
		for _, half := range halves(call.Arguments) {
			add(object{"tool_calls": []object{{"index": i, "function": object{"arguments": half}}}})
		}
	}
	addChunk(nil, object{"index": 0, "delta": object{}, "finish_reason": finish})
	if u := reply.Usage; req.chat().StreamOptions.IncludeUsage {
		addChunk(object{
			"prompt_tokens": u.Input, "completion_tokens": u.Output, "total_tokens": u.Input + u.Output,
			"prompt_tokens_details": object{"cached_tokens": u.CacheRead, "cache_write_tokens": u.CacheWrite},
		})
	}
	frames = append(frames, dataEvent("[DONE]"))
	return frames[:cut], frames[cut:]
}

func (chatAPI) errorBody(status int, message string) string {
	kind := "invalid_request_error"
	if status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	return marshal(object{"error": object{"type": kind, "message": message}})
}

func (c chatAPI) errorEvent(message string) string {
	return dataEvent(c.errorBody(http.StatusInternalServerError, message))
}

func (chatAPI) overflow(tokens, window int) string {
	return fmt.Sprintf("This model's maximum context length is %d tokens. However, your messages resulted in %d tokens.", window, tokens)
}
