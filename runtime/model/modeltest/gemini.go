package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/runtime/model"
)

// geminiAPI is the generateContent format. A model is taken for Gemini 3 unless its name says 2.
type geminiAPI struct{}

// geminiRoute matches Google AI's address for a model, and Vertex AI's.
var geminiRoute = regexp.MustCompile(
	`^POST /(?:v1beta|v1/publishers/google)/models/([^/]+):streamGenerateContent\?alt=sse$`)

const skipSignature = "skip_thought_signature_validator"

type geminiRequest struct {
	SystemInstruction geminiContent
	Contents          []geminiContent
	Tools             []struct {
		FunctionDeclarations []struct {
			Name, Description    string
			ParametersJSONSchema json.RawMessage
		}
	}
	GenerationConfig struct {
		MaxOutputTokens    int
		Temperature, TopP  float64
		ResponseMimeType   string
		ResponseJSONSchema json.RawMessage
		ThinkingConfig     struct {
			ThinkingLevel   string
			ThinkingBudget  *int
			IncludeThoughts bool
		}
	}
}

type geminiContent struct {
	Role  string
	Parts []geminiPart
}

type geminiPart struct {
	Text, ThoughtSignature string
	Thought                bool
	FunctionCall           *struct {
		ID, Name string
		Args     json.RawMessage
	}
	InlineData *struct {
		MIMEType string
		Data     []byte
	}
	FunctionResponse *struct {
		ID, Name string
		Response struct{ Output, Error string }
	}
}

func isGemini2(id string) bool { return strings.HasPrefix(id, "gemini-2") }

func (geminiAPI) parse(req *Request) (map[string]string, error) {
	var body geminiRequest
	if err := decodeStrictly(req.Body, &body); err != nil {
		return nil, err
	}
	req.Key, req.Output = req.Header.Get("X-Goog-Api-Key"), body.GenerationConfig.ResponseJSONSchema
	if err := body.checkConfig(req.Model); err != nil {
		return nil, err
	}
	for _, part := range body.SystemInstruction.Parts {
		req.Instructions = paragraphs(req.Instructions, part.Text)
	}
	for _, tool := range body.Tools {
		for _, f := range tool.FunctionDeclarations {
			req.Tools = append(req.Tools, model.Tool{
				Name: f.Name, Description: f.Description, Schema: f.ParametersJSONSchema,
			})
		}
	}
	seals := map[string]string{}
	for i, content := range body.Contents {
		var err error
		switch {
		case len(content.Parts) == 0 || slices.ContainsFunc(content.Parts, geminiPart.isEmpty):
			err = errors.New("parts, and each of them, must not be empty")
		case content.Role == "user":
			err = req.addUserTurn(content.Parts)
		case content.Role == "model":
			err = req.addModelTurn(content.Parts, seals)
		default:
			err = fmt.Errorf("unexpected role %q", content.Role)
		}
		if err != nil {
			return nil, fmt.Errorf("contents[%d]: %w", i, err)
		}
	}
	return seals, nil
}

func (p geminiPart) isEmpty() bool {
	return p.Text == "" && p.FunctionCall == nil && p.FunctionResponse == nil && p.InlineData == nil
}

func (r geminiRequest) checkConfig(id string) error {
	config := r.GenerationConfig
	level, budget := config.ThinkingConfig.ThinkingLevel, config.ThinkingConfig.ThinkingBudget
	pro := strings.Contains(id, "-pro")
	switch {
	case config.ResponseJSONSchema != nil && config.ResponseMimeType != "application/json":
		return errors.New("a response schema needs the mime type application/json")
	case config.ResponseMimeType != "" && len(r.Tools) > 0 && isGemini2(id):
		return errors.New("function calling with a response mime type is unsupported")
	case level != "" && (budget != nil || isGemini2(id)):
		return errors.New("thinkingLevel is for Gemini 3, and excludes thinkingBudget")
	case !slices.Contains([]string{"", "MINIMAL", "LOW", "MEDIUM", "HIGH"}, level),
		level == "MINIMAL" && (pro || id >= "gemini-3.7"):
		return fmt.Errorf("thinking level %q is unsupported", level)
	case budget != nil && *budget == 0 && pro:
		return errors.New("this model only works in thinking mode")
	}
	return nil
}

// addUserTurn pairs results with the calls of the turn before by their order, as Gemini does.
func (r *Request) addUserTurn(parts []geminiPart) error {
	var calls []Call
	if len(r.Messages) > 0 {
		calls = r.Messages[len(r.Messages)-1].Calls
	}
	if len(calls) > 0 && len(parts) != len(calls) {
		return errors.New("the number of function responses must equal that of the turn's function calls")
	}
	user := Message{Role: model.User}
	for i, part := range parts {
		result := part.FunctionResponse
		switch {
		case (result != nil) != (len(calls) > 0):
			return errors.New("function responses, and nothing else, must come immediately after a function call turn")
		case part.InlineData != nil:
			inline := part.InlineData
			if err := user.attach(inline.MIMEType, inline.Data, inline.MIMEType != model.PDF); err != nil {
				return err
			}
		case result == nil:
			user.Text = paragraphs(user.Text, part.Text)
		case result.Name != calls[i].Name || cmp.Or(result.ID, unnamedCall(len(r.Messages)-1-i, i)) != calls[i].ID:
			return fmt.Errorf("function response %d lacks the name or the ID of its call", i)
		default:
			r.Messages = append(r.Messages, Message{
				Role: model.ToolRole, CallID: calls[i].ID,
				Text: result.Response.Output + result.Response.Error, Failed: result.Response.Error != "",
			})
		}
	}
	if len(calls) == 0 {
		r.Messages = append(r.Messages, user)
	}
	return nil
}

// unnamedCall is the ID that a Request shows for a call that was sent without one.
func unnamedCall(message, call int) string { return fmt.Sprintf("unnamed_%d_%d", message, call) }

func (r *Request) addModelTurn(parts []geminiPart, seals map[string]string) error {
	turn := Message{Role: model.Assistant}
	for _, part := range parts {
		switch call := part.FunctionCall; {
		case part.Thought:
			turn.Reasoning += part.Text
		case call == nil:
			turn.Text = paragraphs(turn.Text, part.Text)
		case len(r.Messages) == 0 || r.Messages[len(r.Messages)-1].Role == model.Assistant:
			return errors.New("a function call turn must come immediately after a user or function response turn")
		case len(turn.Calls) == 0 && part.ThoughtSignature == "" && !isGemini2(r.Model):
			return fmt.Errorf("function call %s is missing a thought_signature", call.Name)
		default:
			id := cmp.Or(call.ID, unnamedCall(len(r.Messages), len(turn.Calls)))
			seals[id] = strings.TrimPrefix(part.ThoughtSignature, skipSignature)
			turn.Calls = append(turn.Calls, Call{ID: id, Name: call.Name, Arguments: string(call.Args)})
		}
	}
	r.Messages = append(r.Messages, turn)
	return nil
}

// seal signs only the first of parallel calls.
func (geminiAPI) seal(reply Reply, callID string) string {
	if !reply.Sealed || callID != reply.Calls[0].ID {
		return ""
	}
	return sign(0, callID)
}

func (g geminiAPI) events(req Request, reply Reply) (head, tail []string) {
	var frames []string
	u := reply.Usage
	usage := object{"promptTokenCount": u.Input, "cachedContentTokenCount": u.CacheRead}
	add := func(part object, finish string) {
		candidate := object{"content": object{"role": "model", "parts": []object{part}}}
		if finish != "" {
			candidate["finishReason"] = finish
			usage["thoughtsTokenCount"], usage["candidatesTokenCount"] = u.Output/2, u.Output-u.Output/2
		}
		chunk := object{"candidates": []object{candidate}, "usageMetadata": usage, "modelVersion": req.Model}
		frames = append(frames, "data: "+marshal(chunk)+"\r\n\r\n")
	}
	for _, word := range words(reply.Reasoning) {
		add(object{"text": word, "thought": true}, "")
	}
	cut := len(frames) + min(len(reply.Text), 1)
	for _, word := range words(reply.Text) {
		add(object{"text": word}, "")
	}
	for _, call := range reply.Calls {
		var args any = call.Arguments // the format has no way to send broken JSON but as a string
		if json.Valid([]byte(call.Arguments)) {
			args = json.RawMessage(call.Arguments)
		}
		function := object{"id": call.ID, "name": call.Name, "args": args}
		add(object{"functionCall": function, "thoughtSignature": g.seal(reply, call.ID)}, "")
	}
	last := object{"text": ""}
	if reply.Sealed && len(reply.Calls) == 0 {
		last["thoughtSignature"] = sign(0, reply.Text)
	}
	add(last, "STOP")
	return frames[:cut], frames[cut:]
}

func (geminiAPI) errorBody(status int, message string) string {
	return marshal(object{"error": object{"code": status, "message": message}})
}

func (g geminiAPI) errorEvent(message string) string {
	return dataEvent(g.errorBody(http.StatusServiceUnavailable, message))
}

func (geminiAPI) overflow(tokens, window int) string {
	return fmt.Sprintf("The input token count (%d) exceeds the maximum number of tokens allowed (%d).", tokens, window)
}
