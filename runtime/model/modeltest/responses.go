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

// responsesAPI is OpenAI's Responses format, for a client that has it store nothing.
type responsesAPI struct{ chatAPI }

type responsesRequest struct {
	Model, Instructions string
	Stream              bool
	Store               *bool
	Include             []string
	Input               []responsesItem
	Tools               []struct {
		Type, Name, Description string
		Parameters              json.RawMessage
		Strict                  *bool
	}
	Text struct {
		Format struct {
			Type, Name string
			Schema     json.RawMessage
			Strict     bool
		}
	}
	Reasoning       struct{ Effort, Summary string }
	Temperature     *float64
	TopP            *float64 `json:"top_p"`
	MaxOutputTokens *int     `json:"max_output_tokens"`
}

type responsesItem struct {
	Type, ID, Phase string
	Role            model.Role
	Content         json.RawMessage
	Summary         []struct{ Type, Text string }
	Encrypted       string `json:"encrypted_content"`
	CallID          string `json:"call_id"`
	Name, Arguments string
	Output          json.RawMessage
}

const (
	maxResponsesCallID = 64
	minOutputTokens    = 16
)

var (
	reasoningGPT = regexp.MustCompile(`^(o\d|gpt-[5-9])`)
	plainGPT     = regexp.MustCompile(`^gpt-4`)
)

func (responsesAPI) parse(req *Request) (map[string]string, error) {
	var body responsesRequest
	if err := decodeStrictly(req.Body, &body); err != nil {
		return nil, err
	}
	req.Key = strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")
	req.Model, req.Instructions = body.Model, body.Instructions
	req.Output = body.Text.Format.Schema
	if err := errors.Join(body.checkOptions(), checkOutput(req.Output, true)); err != nil {
		return nil, err
	}
	for _, tool := range body.Tools {
		var schema struct{ Properties object }
		switch {
		case tool.Type != "function" || json.Unmarshal(tool.Parameters, &schema) != nil || schema.Properties == nil:
			return nil, fmt.Errorf("%s must be a function whose schema has properties", tool.Name)
		case tool.Strict == nil:
			return nil, fmt.Errorf("%s would be strict, which makes its optional arguments required", tool.Name)
		}
		req.Tools = append(req.Tools, model.Tool{
			Name: tool.Name, Description: tool.Description, Schema: tool.Parameters,
		})
	}
	seals := map[string]string{}
	var carried []string // the opaque data so far of the assistant's turn
	for i, item := range body.Input {
		if err := errors.Join(item.check(), checkFollower(body.Input[i:])); err != nil {
			return nil, fmt.Errorf("input[%d]: %w", i, err)
		}
		if err := req.addItem(item); err != nil {
			return nil, fmt.Errorf("input[%d]: %w", i, err)
		}
		switch {
		case !item.isAssistants():
			carried = nil
		case item.Type == "function_call":
			seals[item.CallID] = strings.Join(carried, " ")
		case item.Encrypted+item.Phase != "":
			carried = append(carried, item.Encrypted+item.Phase)
		}
	}
	return seals, nil
}

func (r responsesRequest) checkOptions() error {
	switch format := r.Text.Format; {
	case !r.Stream || r.Store == nil || *r.Store:
		return errors.New("stream must be true, and store false")
	case r.MaxOutputTokens != nil && *r.MaxOutputTokens < minOutputTokens:
		return fmt.Errorf("max_output_tokens must be at least %d", minOutputTokens)
	case format.Schema != nil && (format.Type != "json_schema" || !toolName.MatchString(format.Name)):
		return errors.New("text.format must be a named json_schema")
	case plainGPT.MatchString(r.Model) && (r.Include != nil || r.Reasoning.Effort != ""):
		return errors.New("reasoning and encrypted content are not supported with this model")
	case !reasoningGPT.MatchString(r.Model) || r.Reasoning.Effort == "none":
		return nil
	case r.Temperature != nil || r.TopP != nil:
		return errors.New("temperature and top_p are not supported with this model")
	case !slices.Contains(r.Include, "reasoning.encrypted_content"):
		return errors.New("reasoning that is neither stored nor included is lost")
	}
	return nil
}

func (i responsesItem) isAssistants() bool {
	return i.Role == model.Assistant || i.Type == "reasoning" || i.Type == "function_call"
}

// text is a message's content, or the summary and content of reasoning.
func (i responsesItem) text() (text string) {
	var parts []struct{ Type, Text string }
	if json.Unmarshal(i.Content, &text) != nil {
		_ = json.Unmarshal(i.Content, &parts) // calls have none
	}
	for _, part := range slices.Concat(i.Summary, parts) {
		text += part.Text
	}
	return text
}

func (i responsesItem) check() error {
	switch {
	case i.ID != "" && (i.Type != "reasoning" || len(i.Content) == 0):
		return fmt.Errorf("item with id %q not found: items are not persisted when store is false", i.ID)
	case i.Phase != "" && i.Role != model.Assistant:
		return errors.New("only the assistant's messages have a phase")
	}
	switch i.Type {
	case "message":
		if i.Role == model.User && bytes.HasPrefix(i.Content, []byte("[{")) {
			return nil
		}
		if i.Role != model.User && i.Role != model.Assistant || isBlank(i.text()) ||
			!bytes.HasPrefix(i.Content, []byte(`"`)) {
			return errors.New("a message without an ID needs a role, and a string for its content")
		}
	case "reasoning":
		if i.Summary == nil || i.Encrypted == "" && len(i.Content) == 0 {
			return errors.New("reasoning needs a summary, and content")
		}
	case "function_call", "function_call_output":
		if len(i.CallID) > maxResponsesCallID || i.Arguments == "" && len(i.Output) <= len(`""`) {
			return fmt.Errorf("call %q needs a shorter ID, or its arguments or output", i.CallID)
		}
	default:
		return fmt.Errorf("unexpected type %q", i.Type)
	}
	return nil
}

func checkFollower(items []responsesItem) error {
	if items[0].Type == "reasoning" && (len(items) == 1 || !items[1].isAssistants()) {
		return errors.New("reasoning was provided without its required following item")
	}
	return nil
}

func (r *Request) addItem(item responsesItem) error {
	text := item.text()
	switch {
	case item.Type == "function_call_output":
		result := Message{Role: model.ToolRole, CallID: item.CallID}
		err := readContent(&result, item.Output, (*Message).addInputPart)
		result.Text, result.Failed = strings.CutPrefix(result.Text, "Error: ")
		r.Messages = append(r.Messages, result)
		return err
	case !item.isAssistants():
		user := Message{Role: model.User}
		err := readContent(&user, item.Content, (*Message).addInputPart)
		r.Messages = append(r.Messages, user)
		return err
	case len(r.Messages) == 0 || r.Messages[len(r.Messages)-1].Role != model.Assistant:
		r.Messages = append(r.Messages, Message{Role: model.Assistant})
	}
	turn := &r.Messages[len(r.Messages)-1]
	switch item.Type {
	case "reasoning":
		turn.Reasoning += text
	case "message":
		turn.Text = paragraphs(turn.Text, text)
	default:
		turn.Calls = append(turn.Calls, Call{ID: item.CallID, Name: item.Name, Arguments: item.Arguments})
	}
	return nil
}

func phase(reply Reply) string {
	if len(reply.Calls) > 0 {
		return "commentary"
	}
	return "final_answer"
}

func (responsesAPI) seal(reply Reply, _ string) string {
	var carried []string
	if reply.Sealed {
		carried = append(carried, sign(0, reply.Reasoning))
	}
	if !isBlank(reply.Text) {
		carried = append(carried, phase(reply))
	}
	return strings.Join(carried, " ")
}

// itemStream renders a response's items, one after another.
type itemStream struct {
	frames []string
	output []object
}

func (s *itemStream) add(kind string, event object) {
	event["type"], event["sequence_number"] = "response."+kind, len(s.frames)
	s.frames = append(s.frames, "event: response."+kind+"\n"+dataEvent(marshal(event)))
}

// addItem streams item, which gains the fields of rest when it is done.
func (s *itemStream) addItem(item object, deltaKind string, deltas []string, rest object) {
	index := len(s.output)
	item["id"] = fmt.Sprint("item_", index)
	s.add("output_item.added", object{"output_index": index, "item": item})
	for _, delta := range deltas {
		s.add(deltaKind+".delta", object{"output_index": index, "item_id": item["id"], "delta": delta})
	}
	for name, value := range rest {
		item[name] = value
	}
	s.add("output_item.done", object{"output_index": index, "item": item})
	s.output = append(s.output, item)
}

func (responsesAPI) events(req Request, reply Reply) (head, tail []string) {
	var s itemStream
	whole := func(kind, text string) []object { return []object{{"type": kind, "text": text}} }
	s.add("created", object{"response": object{"status": "in_progress", "model": req.Model, "error": nil}})
	switch thought := reply.Reasoning; {
	case reply.Sealed:
		rest := object{"summary": whole("summary_text", thought), "encrypted_content": sign(0, thought)}
		start := object{"type": "reasoning", "encrypted_content": "unfinished"}
		s.addItem(start, "reasoning_summary_text", words(thought), rest)
	case thought != "":
		rest := object{"content": whole("reasoning_text", thought)}
		s.addItem(object{"type": "reasoning"}, "reasoning_text", words(thought), rest)
	}
	cut := len(s.frames)
	if reply.Text != "" {
		cut += 2 // the item, and its first word
		message := object{"type": "message", "role": "assistant", "phase": phase(reply)}
		s.addItem(message, "output_text", words(reply.Text), object{"content": whole("output_text", reply.Text)})
	}
	for _, call := range reply.Calls {
		start := object{"type": "function_call", "call_id": call.ID, "name": call.Name, "arguments": ""}
		s.addItem(start, "function_call_arguments", halves(call.Arguments), object{"arguments": call.Arguments})
	}
	u := reply.Usage
	s.add("completed", object{"response": object{"status": "completed", "output": s.output, "usage": object{
		"input_tokens": u.Input, "output_tokens": u.Output, "total_tokens": u.Input + u.Output,
		"input_tokens_details": object{"cached_tokens": u.CacheRead, "cache_write_tokens": u.CacheWrite},
	}}})
	return s.frames[:cut], s.frames[cut:]
}

func (responsesAPI) errorEvent(message string) string {
	failed := object{"status": "failed", "error": object{"code": "server_error", "message": message}}
	return "event: response.failed\n" + dataEvent(marshal(object{"type": "response.failed", "response": failed}))
}

func (responsesAPI) overflow(int, int) string {
	return "Your input exceeds the context window of this model. Please adjust your input and try again."
}
