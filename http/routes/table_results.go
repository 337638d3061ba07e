package routes

import (
	"net/http"

	"github.com/wardrikd/wardrik/protocol"
)

func init() { register(resultOperations) }

// resultOperations are those that end a call which was deferred.
func resultOperations() []*Operation {
	return []*Operation{{
		ID: "agent.finish", Route: "POST A/calls/{call}/result", Conversation: true,
		Role: protocol.Worker, Status: http.StatusNoContent, Urgency: Vital,
		GoDoc:   "Finish gives a deferred call its result. call is its IdempotencyKey. A repeat changes nothing.",
		Summary: "Post the result of a deferred call",
		Description: "Takes an MCP tool result, from the principal of the worker that got the call or from an owner. " +
			"A repeat changes nothing. Another result, or one for a call that has ended otherwise, is a conflict.",
		Example: Example{Request: `{"content": [{"type": "text", "text": "Exported 1,204 rows."}]}`},
		Handler: Handle(func(c *Call, result protocol.CallResult) (none, error) {
			return none{}, c.Scope.Finish(c.Ctx, c.Target, c.Path("call"), result)
		}),
	}}
}
