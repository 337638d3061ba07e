package httpapi

import (
	"net/http"

	"github.com/wardrikd/wardrik/protocol"
)

type askResponse struct {
	Message protocol.Accepted `json:"message" doc:"The message, now committed."`
}

type decisions struct {
	Decisions []protocol.Decision `json:"decisions" doc:"One for each interrupt that is answered."`
}

type approval struct {
	Note string `json:"note,omitempty" doc:"Given to the model with the call's result."`
}

type denial struct {
	Reason string `json:"reason,omitempty" doc:"Given to the model in place of the call's result."`
}

type callList struct {
	Calls []protocol.RunningCall `json:"calls" doc:"The tool calls in flight."`
}

func decided(recorded []protocol.Decision, err error) (decisions, error) {
	return decisions{list(recorded)}, err
}

// turnOperations are those that start, steer and read a conversation's turns.
func turnOperations() []*operation {
	idempotent := []param{{name: "Idempotency-Key", doc: "The message's ID, if the body gives none.", header: true}}
	return []*operation{{
		id: "agent.ask", route: "POST A/messages", conversation: true, role: protocol.Messenger, status: http.StatusAccepted,
		summary: "Send a message",
		description: "Answers once the message is committed. Each message gets its own run, in order. " +
			"A repeat of an ID within 24 hours gives the first answer and queues nothing; with other content it is a conflict.",
		params:  idempotent,
		example: example{`{"id": "msg_Xq3f", "content": "What is on fire?"}`, `{"message": {"id": "msg_Xq3f", ` + atCursor + `}}`},
		handler: handle(ask),
	}, {
		id: "agent.reply", route: "POST A/reply", conversation: true, role: protocol.Messenger, status: http.StatusOK,
		summary: "Send a message and wait for the answer",
		description: "Waits until the message's run ends or parks. With Accept: text/event-stream it streams the run's events instead, " +
			"which also needs reader. Hanging up cancels nothing, and a repeat of the ID gives the same run.",
		params: idempotent,
		example: example{`{"id": "msg_Xq3f", "content": "What is on fire?", "timeout": 120}`,
			`{"status": "completed", "message": "msg_Xq3f", "run": "` + exampleRun + `", "text": "Nothing is on fire.", ` + atCursor + `}`},
		handler: handleOrFollow(reply, replyEvents),
	}, {
		id: "agent.cancel", route: "POST A/cancel", conversation: true, role: protocol.Messenger, status: http.StatusAccepted,
		summary:     "Cancel the current turn",
		description: "Ends the running or parked turn and its interrupts. What the turn did stays in the history. On an idle agent it does nothing.",
		params:      []param{{name: "queue", doc: "What becomes of queued messages: keep by default.", enum: []string{"keep", "drop"}}},
		handler:     act(func(c *call) error { return c.scope.Cancel(c.ctx, c.target, c.query.Get("queue") == "drop") }),
	}, {
		id: "agent.clear", route: "DELETE A/conversation", conversation: true, role: protocol.Messenger, status: http.StatusOK,
		summary:     "Clear a conversation's history",
		description: "Empties the history and timeline; the log, the runs and the budget's meter stay. It is a conflict while running or parked.",
		example:     example{response: exampleSnapshot},
		handler:     give(func(c *call) (protocol.Snapshot, error) { return c.scope.Clear(c.ctx, c.target) }),
	}, {
		id: "agent.events", route: "GET A/events", conversation: true, role: protocol.Reader, status: http.StatusOK,
		summary:     "Read or follow a conversation's events",
		description: "Gives a page of stored events or, with Accept: text/event-stream, a stream that has live events too and outlasts a move or failover.",
		params:      followParams(),
		example:     example{response: exampleEvents},
		handler: giveEvents(
			func(c *call) (protocol.Events, error) { return c.scope.Events(c.ctx, c.target, c.eventQuery()) },
			func(c *call) (events, error) { return c.scope.Follow(c.ctx, c.target, c.followQuery()) },
		),
	}, {
		id: "agent.timeline", route: "GET A/timeline", conversation: true, role: protocol.Reader, status: http.StatusOK,
		summary:     "Read a conversation as people do",
		description: "Gives the newest 100 messages and runs, oldest first.",
		params:      pageBackParams(),
		example: example{response: `{"items": [
			{"id": "msg_Xq3f", "kind": "user", "text": "What is on fire?", "sender": {"id": "acme/@maria"}, "at": ` + exampleTime + `},
			{"id": "` + exampleRun + `", "kind": "run", "status": "completed", "model": "anthropic:claude-haiku-4-5", "cost_micro_usd": 3100,
			 "started_at": ` + exampleTime + `, "finished_at": "2026-03-02T09:30:02Z", "steps": [
				{"id": "call_7Hq2", "type": "tool", "name": "workers/incidents", "status": "ok", "arguments": {"open": true}, "result": {"count": 0}},
				{"id": "msg_9bTe", "type": "text", "text": "Nothing is on fire.", "live": false}]}], ` + atCursor + `, "next": null}`},
		handler: give(func(c *call) (protocol.Timeline, error) { return c.scope.Timeline(c.ctx, c.target, c.pageBack()) }),
	}, {
		id: "agent.runs", route: "GET A/runs", conversation: true, role: protocol.Reader, status: http.StatusOK,
		summary:     "Read a conversation's runs and their cost",
		description: "Gives the newest 100 runs, newest first, and totals over all of them.",
		params:      pageBackParams(),
		example: example{response: `{"runs": [{"id": "` + exampleRun + `", "status": "completed", "started_at": ` + exampleTime + `,
			"finished_at": "2026-03-02T09:30:02Z", "duration_ms": 2000, "model": "anthropic:claude-haiku-4-5",
			"tool_calls": 1, "tool_errors": 0, "input_tokens": 1525, "output_tokens": 315, "cost_micro_usd": 3100}],
			"totals": {"runs": 1, "failed": 0, "tool_calls": 1, "input_tokens": 1525, "output_tokens": 315, "cost_micro_usd": 3100,
			"last_at": ` + exampleTime + `}, ` + atCursor + `, "next": null}`},
		handler: give(func(c *call) (protocol.Runs, error) { return c.scope.Runs(c.ctx, c.target, c.pageBack()) }),
	}, {
		id: "agent.decide", route: "POST A/decisions", conversation: true, role: protocol.Approver, status: http.StatusOK,
		summary:     "Approve or reject interrupts",
		description: "Applies all of the decisions or none. Repeating a recorded decision changes nothing; any other ID that is not waiting is a conflict.",
		example:     example{`{"decisions": [{"id": "call_7Hq2", "decision": "approve", "note": "Checked with the shop."}]}`, exampleApproved},
		handler: handle(func(c *call, body decisions) (decisions, error) {
			return decided(c.scope.Decide(c.ctx, c.target, body.Decisions))
		}),
	}, {
		id: "agent.approve", route: "POST A/interrupts/{interrupt}/approve", conversation: true, role: protocol.Approver, status: http.StatusOK,
		summary:     "Approve an interrupt",
		description: "Is decide with one approval. What runs is exactly what the interrupt showed.",
		example:     example{`{"note": "Checked with the shop."}`, exampleApproved},
		handler: handle(func(c *call, body approval) (decisions, error) {
			return decided(c.scope.Approve(c.ctx, c.target, c.path("interrupt"), body.Note))
		}),
	}, {
		id: "agent.deny", route: "POST A/interrupts/{interrupt}/deny", conversation: true, role: protocol.Approver, status: http.StatusOK,
		summary:     "Reject an interrupt",
		description: "Is decide with one rejection. The run carries on, and the model is told the reason.",
		example:     example{`{"reason": "It was refunded last week."}`, `{"decisions": [{"id": "call_7Hq2", "decision": "rejected"}]}`},
		handler: handle(func(c *call, body denial) (decisions, error) {
			return decided(c.scope.Deny(c.ctx, c.target, c.path("interrupt"), body.Reason))
		}),
	}, {
		id: "agent.authorization", route: "GET A/interrupts/{interrupt}/authorization", conversation: true, role: protocol.Approver, status: http.StatusOK,
		summary:     "Read the sign-in link of a waiting call",
		description: "Gives the link only to the person whose sign-in it is, or to a root token.",
		example:     example{response: `{"url": "https://agents.example.com/oauth/device/k3Vd", "code": "WDJB-MJHT"}`},
		handler: give(func(c *call) (protocol.Authorization, error) {
			return c.scope.Authorization(c.ctx, c.target, c.path("interrupt"))
		}),
	}, {
		id: "agent.calls", route: "GET A/calls", conversation: true, role: protocol.Reader, status: http.StatusOK,
		summary:     "List running tool calls",
		description: "Is not_found while the agent sleeps.",
		example:     example{response: `{"calls": [{"id": "call_7Hq2", "name": "workers/refund", "elapsed_ms": 1200}]}`},
		handler: give(func(c *call) (callList, error) {
			calls, err := c.scope.Calls(c.ctx, c.target)
			return callList{list(calls)}, err
		}),
	}, {
		id: "agent.kill", route: "DELETE A/calls/{call}", conversation: true, role: protocol.Messenger, status: http.StatusNoContent,
		summary:     "Stop a tool call",
		description: "Ends one call with an error result. The run goes on.",
		handler:     act(func(c *call) error { return c.scope.Kill(c.ctx, c.target, c.path("call")) }),
	}}
}

func ask(c *call, message protocol.Ask) (askResponse, error) {
	if err := c.identify(&message); err != nil {
		return askResponse{}, err
	}
	accepted, err := c.scope.Ask(c.ctx, c.target, message)
	return askResponse{accepted}, err
}

func reply(c *call, request protocol.ReplyRequest) (protocol.Reply, error) {
	if err := c.identify(&request.Ask); err != nil {
		return protocol.Reply{}, err
	}
	return c.scope.Reply(c.ctx, c.target, request)
}

func replyEvents(c *call, request protocol.ReplyRequest) (events, error) {
	if err := c.identify(&request.Ask); err != nil {
		return nil, err
	}
	return c.scope.ReplyEvents(c.ctx, c.target, request)
}
