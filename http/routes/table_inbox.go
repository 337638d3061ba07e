package routes

import (
	"net/http"

	"github.com/wardrikd/wardrik/protocol"
)

func init() { register(inboxOperations) }

// inboxOperations are for people, who act on what they saw a moment ago.
func inboxOperations() []*Operation {
	return []*Operation{{
		ID: "interrupts.inbox", Route: "GET /v1/inbox",
		Role: protocol.Reader, Status: http.StatusOK,
		GoDoc:       "Inbox returns a page of what waits for people, oldest first, and counts all that match search.",
		Summary:     "Search what waits for people, oldest first",
		Description: "Gives 100 at a time, with who asked, when, the deadline and a total. It reads all that wait.",
		Params: append(pageParams(), Param{
			Name: "search", Example: "refund",
			Doc: "Text in the agent's ID, the conversation, the sender, the tool, the question or the arguments.",
		}),
		Example: Example{Response: `{"waiting": [{"agent": {"id": "acme/triage"}, "interrupt": ` + exampleInterrupt + `,
			"sender": {"id": "acme/@maria"}, "asked_at": ` + exampleTime + `}], "total": 1, "next": null}`},
		Handler: Give(func(c *Call) (protocol.Inbox, error) {
			return c.Scope.Inbox(c.Ctx, c.Query.Get("search"), c.page())
		}),
	}, {
		ID: "interrupts.count", Route: "GET /v1/inbox/count",
		Role: protocol.Reader, Status: http.StatusOK,
		GoDoc:       "CountInbox counts what waits for people, up to 99.",
		Summary:     "Count what waits for people",
		Description: "Stops at 99 and reads no arguments, so it is cheap enough to poll. The inbox has the whole total.",
		Example:     Example{Response: `{"waiting": 3, "more": false}`},
		Handler:     Give(func(c *Call) (protocol.InboxCount, error) { return c.Scope.CountInbox(c.Ctx) }),
	}, {
		ID: "agent.cancel_run", Route: "POST A/runs/{run}/cancel", Conversation: true,
		Role: protocol.Messenger, Status: http.StatusAccepted, Urgency: Vital,
		GoDoc:       "CancelRun ends a run if it is the running or parked one. Unlike Cancel, it is safe to repeat.",
		Summary:     "Cancel one run",
		Description: "Does nothing unless that run is running or parked, so a repeat never ends the next one.",
		Params:      []Param{{Name: "run", InPath: true, Doc: "The run's ID."}},
		Handler:     Act(func(c *Call) error { return c.Scope.CancelRun(c.Ctx, c.Target, c.Path("run")) }),
	}}
}
