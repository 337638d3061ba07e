package routes

import (
	"net/http"
	"slices"

	"github.com/wardrikd/wardrik/protocol"
)

func init() { register(answerOperations) }

func answerOperations() []*Operation {
	return []*Operation{{
		ID: "agent.answer", Route: "GET A/messages/{message}", Conversation: true,
		Role: protocol.Reader, Status: http.StatusOK,
		GoDoc:       "Answer says where the run of an earlier message stands, with its answer if it has one.",
		Summary:     "Read the answer to an earlier message",
		Description: "Gives what reply would give now, without waiting. A message is known for 24 hours.",
		Params:      []Param{{Name: "message", InPath: true, Doc: "The message's ID.", Example: "msg_Xq3f"}},
		Example: Example{Response: `{"status": "completed", "message": "msg_Xq3f", "run": "` + exampleRun + `",
			"text": "Nothing is on fire.", ` + atCursor + `}`},
		Handler: Give(func(c *Call) (protocol.Reply, error) {
			return c.Scope.Answer(c.Ctx, c.Target, c.Path("message"))
		}),
	}}
}

// OpenToChatters reports whether chatter stands in for the operation's role. Package api enforces it.
func (op *Operation) OpenToChatters() bool {
	return slices.Contains([]string{
		"agent.ask", "agent.reply", "agent.answer", "agent.cancel", "agent.events", "agent.timeline",
		"agent.attachment", "agent.cancel_run",
	}, op.ID)
}

// clearOrForget serves the route that empties a conversation or, with forget=true, removes it.
func clearOrForget() Handler {
	h := Give(func(c *Call) (protocol.Snapshot, error) { return c.Scope.Clear(c.Ctx, c.Target) })
	serveClear := h.Serve
	h.Serve = func(c *Call) error {
		if c.Query.Get("forget") != "true" {
			return serveClear(c)
		}
		if err := c.Scope.ForgetConversation(c.Ctx, c.Target); err != nil {
			return err
		}
		c.Send(http.StatusNoContent, nil)
		return nil
	}
	return h
}
