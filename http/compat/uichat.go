package compat

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/wardrikd/wardrik/http/routes"
	"github.com/wardrikd/wardrik/protocol"
)

func uiChatOperations() []*routes.Operation {
	return []*routes.Operation{{
		ID: "uichat.send", Route: "POST /v1/ui-chat/{agent}",
		Role: protocol.Messenger, Status: http.StatusOK, Urgency: routes.Message, Handler: takes(sendToChat),
	}, {
		ID: "uichat.resume", Route: "GET /v1/ui-chat/{agent}/{conversation}/stream",
		Role: protocol.Reader, Status: http.StatusOK, Handler: routes.Handler{Serve: resumeChat},
	}}
}

// chatRequest is what useChat posts. Only its last message is read: the conversation has the others.
type chatRequest struct {
	ID        string      `json:"id"`
	Messages  []uiMessage `json:"messages"`
	Trigger   string      `json:"trigger"`
	MessageID string      `json:"messageId"`
}

type uiMessage struct {
	ID    string `json:"id"`
	Role  string `json:"role"`
	Parts []struct {
		Type     string `json:"type"`
		Text     string `json:"text"`
		URL      string `json:"url"`
		Filename string `json:"filename"`
		State    string `json:"state"`
		Approval struct {
			ID       string `json:"id"`
			Approved bool   `json:"approved"`
			Reason   string `json:"reason"`
		} `json:"approval"`
	} `json:"parts"`
}

func sendToChat(c *routes.Call, request chatRequest) error {
	if request.ID == "" || len(request.Messages) == 0 {
		return invalid("id, messages: give the chat's ID and its messages, as useChat does")
	}
	c.Target.Conversation = request.ID
	// An approval may be answered in an earlier message, which messageId then names.
	last := request.Messages[len(request.Messages)-1]
	for _, message := range request.Messages {
		if message.ID == request.MessageID && len(message.decisions()) > 0 {
			last = message
		}
	}
	if last.Role != "user" {
		return streamChat(c, func() (*uiStream, error) { return decideInChat(c, last.decisions()) })
	}
	ask, err := last.ask()
	if err != nil {
		return err
	}
	return streamChat(c, func() (*uiStream, error) {
		if ask.ID == "" || request.asksAnew(c, ask.ID) {
			ask.ID = newID("msg_")
		}
		events, err := c.Scope.ReplyEvents(c.Ctx, c.Target, protocol.ReplyRequest{Ask: ask})
		return &uiStream{message: ask.ID, events: events}, err
	})
}

// asksAnew reports whether a message that was sent before is to get another run: it was edited, or its answer is
// regenerated. Regenerating one that is still being answered only shows that run again.
func (r chatRequest) asksAnew(c *routes.Call, message string) bool {
	if r.Trigger != "regenerate-message" {
		return r.MessageID == message
	}
	earlier, err := c.Scope.Answer(c.Ctx, c.Target, message)
	ended := []protocol.RunStatus{protocol.RunCompleted, protocol.RunFailed, protocol.RunCancelled}
	return err == nil && slices.Contains(ended, earlier.Status)
}

func (m uiMessage) ask() (protocol.Ask, error) {
	ask := protocol.Ask{ID: m.ID}
	for i, part := range m.Parts {
		switch {
		case part.Type == "text" && part.Text != "":
			ask.Parts = append(ask.Parts, textPart(part.Text))
		case part.Type == "file":
			file, err := attachment(fmt.Sprintf("parts[%d].url", i), part.Filename, part.URL)
			if err != nil {
				return ask, err
			}
			ask.Parts = append(ask.Parts, file)
		}
	}
	return ask, nil
}

func (m uiMessage) decisions() (decisions []protocol.Decision) {
	for _, part := range m.Parts {
		switch answer := part.Approval; {
		case part.State != "approval-responded":
		case answer.Approved:
			decisions = append(decisions, protocol.Decision{
				ID: answer.ID, Decision: protocol.Approve, Note: answer.Reason,
			})
		default:
			decisions = append(decisions, protocol.Decision{
				ID: answer.ID, Decision: protocol.Reject, Reason: answer.Reason,
			})
		}
	}
	return decisions
}

// decideInChat goes on with the answer from the point of the decisions, since the page keeps what it has of it.
func decideInChat(c *routes.Call, decisions []protocol.Decision) (*uiStream, error) {
	if len(decisions) == 0 {
		return nil, invalid("messages: must end with a user's message, or with a response to an approval")
	}
	message, err := c.Scope.Answering(c.Ctx, c.Target)
	if err != nil {
		return nil, err
	}
	if _, err := c.Scope.Decide(c.Ctx, c.Target, decisions); err != nil {
		return nil, err
	}
	if message == "" {
		return nil, protocol.Errorf(protocol.Conflict, "this was decided already, and its run has ended")
	}
	events, err := c.Scope.AnswerEvents(c.Ctx, c.Target, message)
	return &uiStream{message: message, events: events, skipsUntil: decisions}, err
}

// resumeChat sends the answer in progress again from its beginning, on whichever node is asked.
func resumeChat(c *routes.Call) error {
	if _, err := c.Body(); err != nil {
		return err
	}
	message, err := c.Scope.Answering(c.Ctx, c.Target)
	if err != nil {
		return err
	}
	if message == "" {
		c.Send(http.StatusNoContent, nil)
		return nil
	}
	return streamChat(c, func() (*uiStream, error) {
		events, err := c.Scope.AnswerEvents(c.Ctx, c.Target, message)
		return &uiStream{message: message, events: events}, err
	})
}

func streamChat(c *routes.Call, open func() (*uiStream, error)) error {
	return c.StreamChunks(func() (routes.Chunks, error) {
		stream, err := open()
		if err != nil {
			return nil, err
		}
		c.HTTP.Response().Header().Set("X-Vercel-AI-UI-Message-Stream", "v1")
		stream.call, stream.decides = c, c.Scope.Has(protocol.Approver)
		return stream.run, nil
	}, uiError)
}

func uiError(failure *protocol.Error) any {
	return object{"type": "error", "errorText": failure.Message}
}
