package compat

import (
	"cmp"
	"net/http"
	"time"

	"github.com/wardrikd/wardrik/http/routes"
	"github.com/wardrikd/wardrik/protocol"
)

const (
	conversationHeader = "Wardrik-Conversation"
	// seededLife is how long a conversation that a request's messages began is kept.
	seededLife = 24 * time.Hour
)

func openAIOperations() []*routes.Operation {
	return []*routes.Operation{{
		ID: "openai.complete", Route: "POST /v1/chat/completions",
		Role: protocol.Messenger, Status: http.StatusOK, Urgency: routes.Message,
		ErrorBody: openAIError, Handler: takes(complete),
	}, {
		ID: "openai.models", Route: "GET /v1/models",
		Role: protocol.Messenger, Status: http.StatusOK,
		ErrorBody: openAIError, Handler: routes.Give(listModels),
	}}
}

func openAIError(failure *protocol.Error) any {
	kind := "server_error"
	switch failure.Type {
	case protocol.InvalidRequest, protocol.NotFound, protocol.Conflict, protocol.NotSupported:
		kind = "invalid_request_error"
	case protocol.Unauthorized:
		kind = "authentication_error"
	case protocol.Forbidden:
		kind = "permission_error"
	case protocol.RateLimited:
		kind = "rate_limit_error"
	}
	return object{"error": object{"message": failure.Message, "type": kind, "param": nil, "code": failure.Type}}
}

type modelList struct {
	Object string       `json:"object"`
	Data   []agentModel `json:"data"`
}

type agentModel struct {
	ID      protocol.AgentID `json:"id"`
	Object  string           `json:"object"`
	Created int64            `json:"created"`
	OwnedBy string           `json:"owned_by"`
}

func listModels(c *routes.Call) (modelList, error) {
	ids, err := c.Scope.Addressable(c.Ctx)
	list := modelList{Object: "list", Data: make([]agentModel, len(ids))}
	for i, id := range ids {
		list.Data[i] = agentModel{ID: id, Object: "model", OwnedBy: id.Owner()}
	}
	return list, err
}

// completion is one request on its way to an answer.
type completion struct {
	*routes.Call
	request completionRequest
	target  protocol.Target
	ask     protocol.Ask
	created int64
}

func complete(c *routes.Call, request completionRequest) error {
	ask, history, err := request.translate()
	if err != nil {
		return err
	}
	key := c.Header("Idempotency-Key")
	ask.ID = cmp.Or(key, newID("chatcmpl-"))
	target := protocol.Target{Agent: request.Model, Conversation: c.Header(conversationHeader)}
	if target.Conversation == "" {
		target.Conversation = conversationFor(c, "chat", ask.ID)
		c.Scope = c.Scope.Seeding(history, seededLife)
	}
	if err := target.Validate(); err != nil {
		return err
	}
	header := c.HTTP.Response().Header()
	header.Set(conversationHeader, target.Conversation)

	p := completion{Call: c, request: request, target: target, ask: ask, created: time.Now().Unix()}
	if request.Stream {
		err = c.StreamChunks(p.stream, openAIError)
	} else {
		err = p.answer()
	}
	// OpenAI's clients repeat a request that failed. With no key that would be a second run, with its tool calls.
	if err != nil && key == "" && protocol.TypeOf(err) != protocol.RateLimited {
		header.Set("X-Should-Retry", "false")
	}
	return err
}

func (p completion) answer() error {
	reply, err := p.Scope.Reply(p.Ctx, p.target, protocol.ReplyRequest{Ask: p.ask})
	if err != nil {
		return err
	}
	if reply.Error != nil {
		p.HTTP.Response().Header().Set("X-Should-Retry", "false")
		return p.SendJSON(http.StatusBadGateway, openAIError(reply.Error))
	}
	body := p.envelope("chat.completion", object{
		"index": 0, "finish_reason": finishReason(reply), "logprobs": nil,
		"message": object{"role": "assistant", "content": content(reply), "refusal": nil},
	})
	body["wardrik"] = p.extension(reply)
	if usage := p.usage(reply.Run); usage != nil {
		body["usage"] = usage
	}
	return p.SendJSON(http.StatusOK, body)
}

func (p completion) stream() (routes.Chunks, error) {
	events, err := p.Scope.ReplyEvents(p.Ctx, p.target, protocol.ReplyRequest{Ask: p.ask})
	return func(send func(any) error) error {
		if err := send(p.chunk(object{"role": "assistant", "content": ""}, nil)); err != nil {
			return err
		}
		// A delta cannot be taken back, so each model call's text is a paragraph of its own.
		var writing string
		write := func(message, text string) error {
			if writing != "" && writing != message {
				text = "\n\n" + text
			}
			writing = message
			return send(p.chunk(object{"content": text}, nil))
		}
		err := eachEvent(events, func(event protocol.Event, data protocol.EventData) error {
			// An output is sent whole once it has been checked, since a first try may be wrong.
			if event.Type != protocol.EventMessageDelta || p.ask.Output != nil {
				return nil
			}
			return write(data.Message.ID, data.Delta)
		})
		if err != nil {
			return err
		}
		reply, err := p.Scope.Answer(p.Ctx, p.target, p.ask.ID)
		switch {
		case err != nil:
			return err
		case reply.Error != nil:
			return send(openAIError(reply.Error))
		case writing == "" || reply.Status != protocol.RunCompleted:
			err = write("the end", content(reply))
		}
		return cmp.Or(err, p.endStream(reply, send))
	}, err
}

func (p completion) endStream(reply protocol.Reply, send func(any) error) error {
	last := p.chunk(object{}, finishReason(reply))
	last["wardrik"] = p.extension(reply)
	if err := send(last); err != nil || !p.request.StreamOptions.IncludeUsage {
		return err
	}
	counted := p.envelope("chat.completion.chunk")
	counted["usage"] = p.usage(reply.Run)
	return send(counted)
}

func (p completion) chunk(delta object, finish any) object {
	return p.envelope("chat.completion.chunk", object{"index": 0, "delta": delta, "finish_reason": finish})
}

func (p completion) envelope(kind string, choices ...object) object {
	return object{
		"id": p.ask.ID, "object": kind, "created": p.created, "model": p.request.Model,
		"choices": append([]object{}, choices...),
	}
}

// extension tells a program what the words tell a person.
func (p completion) extension(reply protocol.Reply) object {
	return object{"status": reply.Status, "conversation": p.target.Conversation, "run": reply.Run}
}

// usage sums the run's model calls. It is nil for a caller who may not read what a run cost.
func (p completion) usage(run string) object {
	runs, _ := p.Scope.Runs(p.Ctx, p.target, protocol.PageBack{}) // an answer is not withheld for want of its count
	for _, r := range runs.Runs {
		if r.ID == run {
			return object{
				"prompt_tokens": r.InputTokens, "completion_tokens": r.OutputTokens,
				"total_tokens": r.InputTokens + r.OutputTokens,
			}
		}
	}
	return nil
}

// content prefers the checked output, since the text may have a code fence around it.
func content(reply protocol.Reply) string {
	return cmp.Or(standing(reply), string(reply.Output), reply.Text)
}

func finishReason(reply protocol.Reply) string {
	switch reply.FinishReason {
	case protocol.FinishLength:
		return "length"
	case protocol.FinishRefused:
		return "content_filter"
	}
	return "stop"
}
