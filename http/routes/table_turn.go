package routes

import (
	"encoding/json"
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
	Note      string           `json:"note,omitempty" doc:"Given to the model with the call's result."`
	Arguments *json.RawMessage `json:"arguments,omitempty" notnull:"true" doc:"Replaces a tool_approval's arguments."`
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

func follow(c *Call) (events, error) {
	if message := c.Header("Wardrik-Message"); message != "" {
		return c.Scope.FollowAnswer(c.Ctx, c.Target, message, c.followQuery())
	}
	return c.Scope.Follow(c.Ctx, c.Target, c.followQuery())
}

func init() { register(turnOperations) }

// turnOperations are those that start, steer and read a conversation's turns.
func turnOperations() []*Operation {
	idempotent := []Param{{Name: "Idempotency-Key", Doc: "The message's ID, if the body gives none.", Header: true}}
	return []*Operation{{
		ID: "agent.ask", Route: "POST A/messages", Conversation: true,
		Role: protocol.Messenger, Status: http.StatusAccepted,
		GoDoc:   "Ask sends a message, and returns once a quorum has it on disk.",
		Summary: "Send a message",
		Description: "Answers once the message is committed. Each message gets its own run, in order. A repeat of an " +
			"ID within 24 hours gives the first answer and queues nothing; with other content it is a conflict.",
		Params: idempotent,
		Example: Example{`{"id": "msg_Xq3f",
			"content": "What is on fire?"}`, `{"message": {"id": "msg_Xq3f", ` + atCursor + `}}`},
		Handler: Handle(ask),
	}, {
		ID: "agent.reply", Route: "POST A/reply", Conversation: true,
		Role: protocol.Messenger, Status: http.StatusOK, Urgency: Message,
		Summary: "Send a message and wait for the answer",
		Description: "Waits until the message's run ends or parks. With Accept: text/event-stream it streams the " +
			"run's events instead, which also needs reader. Hanging up cancels nothing, and a repeat of the ID " +
			"gives the same run.",
		Params: idempotent,
		Example: Example{`{"id": "msg_Xq3f", "content": "What is on fire?", "timeout": 120}`,
			`{"status": "completed", "message": "msg_Xq3f", "run": "` + exampleRun + `",
				"text": "Nothing is on fire.", ` + atCursor + `}`},
		Handler: handleOrFollow(reply, replyEvents),
	}, {
		ID: "agent.cancel", Route: "POST A/cancel", Conversation: true,
		Role: protocol.Messenger, Status: http.StatusAccepted, Urgency: Vital, Once: true,
		GoDoc:   "Cancel ends the running or parked turn. Queued messages stay unless dropQueue is set.",
		Summary: "Cancel the current turn",
		Description: "Ends the running or parked turn and its interrupts. What the turn did stays in the history. On " +
			"an idle agent it does nothing.",
		Params: []Param{{
			Name: "queue", Doc: "What becomes of queued messages: keep by default.",
			Enum: []string{"keep", "drop"},
		}},
		Handler: Act(func(c *Call) error {
			return c.Scope.Cancel(c.Ctx, c.Target, c.Query.Get("queue") == "drop")
		}),
	}, {
		ID: "agent.clear", Route: "DELETE A/conversation", Conversation: true,
		Role: protocol.Messenger, Status: http.StatusOK, Once: true,
		GoDoc:   "Clear empties a conversation's history and timeline. It is a Conflict while running or parked.",
		Summary: "Clear a conversation's history",
		Description: "Empties the history and timeline; the log, the runs and the budget's meter stay. It is a " +
			"conflict while running or parked.",
		Params: []Param{{
			Name: "forget", Enum: []string{"true", "false"},
			Doc: "With true, a named conversation is cancelled and removed, log included. " +
				"That takes definer, and gives 204.",
		}},
		OtherStatus: http.StatusNoContent,
		Example:     Example{Response: exampleSnapshot},
		Handler:     clearOrForget(),
	}, {
		ID: "agent.events", Route: "GET A/events", Conversation: true,
		Role: protocol.Reader, Status: http.StatusOK,
		GoDoc:   "Events returns a page of a conversation's stored events.",
		Summary: "Read or follow a conversation's events",
		Description: "Gives a page of stored events or, with Accept: text/event-stream, a stream that has live " +
			"events too and outlasts a move or failover.",
		Params: append(followParams(), Param{
			Name: "Wardrik-Message", Header: true,
			Doc: "A message's ID. A stream then has only its run, and ends as a reply's does.",
		}),
		Example: Example{Response: exampleEvents},
		Handler: giveEvents(
			func(c *Call) (protocol.Events, error) { return c.Scope.Events(c.Ctx, c.Target, c.eventQuery()) },
			follow,
		),
	}, {
		ID: "agent.timeline", Route: "GET A/timeline", Conversation: true,
		Role: protocol.Reader, Status: http.StatusOK,
		GoDoc:       "Timeline returns a page of a conversation as people read it.",
		Summary:     "Read a conversation as people do",
		Description: "Gives the newest 100 messages and runs, oldest first.",
		Params:      pageBackParams(),
		Example: Example{Response: `{"items": [
			{"id": "msg_Xq3f", "kind": "user", "text": "What is on fire?", "sender": {"id": "acme/@maria"},
			"at": ` + exampleTime + `},
			{"id": "` + exampleRun + `", "kind": "run", "status": "completed",
			"model": "anthropic:claude-haiku-4-5", "cost_micro_usd": 3100,
			 "started_at": ` + exampleTime + `, "finished_at": "2026-03-02T09:30:02Z", "steps": [
				{"id": "call_7Hq2", "type": "tool", "name": "workers/incidents", "status": "ok",
				"arguments": {"open": true}, "result": {"count": 0}},
				{"id": "msg_9bTe", "type": "text", "text": "Nothing is on fire.",
				"live": false}]}], ` + atCursor + `, "next": null}`},
		Handler: Give(func(c *Call) (protocol.Timeline, error) {
			return c.Scope.Timeline(c.Ctx, c.Target, c.pageBack())
		}),
	}, {
		ID: "agent.runs", Route: "GET A/runs", Conversation: true,
		Role: protocol.Reader, Status: http.StatusOK,
		GoDoc:       "Runs returns a page of a conversation's runs, and totals over all of them.",
		Summary:     "Read a conversation's runs and their cost",
		Description: "Gives the newest 100 runs, newest first, and totals over all of them.",
		Params:      pageBackParams(),
		Example: Example{Response: `{"runs": [{"id": "` + exampleRun + `", "status": "completed",
			"started_at": ` + exampleTime + `,
			"finished_at": "2026-03-02T09:30:02Z", "duration_ms": 2000, "model": "anthropic:claude-haiku-4-5",
			"tool_calls": 1, "tool_errors": 0, "input_tokens": 1525, "output_tokens": 315, "cost_micro_usd": 3100}],
			"totals": {"runs": 1, "failed": 0, "tool_calls": 1, "input_tokens": 1525, "output_tokens": 315,
			"cost_micro_usd": 3100,
			"last_at": ` + exampleTime + `}, ` + atCursor + `, "next": null}`},
		Handler: Give(func(c *Call) (protocol.Runs, error) { return c.Scope.Runs(c.Ctx, c.Target, c.pageBack()) }),
	}, {
		ID: "agent.decide", Route: "POST A/decisions", Conversation: true,
		Role: protocol.Approver, Status: http.StatusOK, Urgency: Vital,
		GoDoc:   "Decide answers interrupts: all of them, or none.",
		Summary: "Approve or reject interrupts",
		Description: "Applies all of the decisions or none. Repeating a recorded decision changes nothing; any other " +
			"ID that is not waiting is a conflict.",
		Example: Example{`{"decisions": [{"id": "call_7Hq2", "decision": "approve",
			"note": "Checked with the shop."}]}`, exampleApproved},
		Handler: Handle(func(c *Call, body decisions) (decisions, error) {
			return decided(c.Scope.Decide(c.Ctx, c.Target, body.Decisions))
		}),
	}, {
		ID: "agent.approve", Route: "POST A/interrupts/{interrupt}/approve", Conversation: true,
		Role: protocol.Approver, Status: http.StatusOK, Urgency: Vital,
		GoDoc:       "Approve answers one interrupt. The model is given the note with the call's result.",
		Summary:     "Approve an interrupt",
		Description: "Is decide with one approval. What runs is what the interrupt showed, or the arguments given.",
		Example:     Example{`{"note": "Checked with the shop."}`, exampleApproved},
		Handler: Handle(func(c *Call, body approval) (decisions, error) {
			if body.Arguments == nil {
				return decided(c.Scope.Approve(c.Ctx, c.Target, c.Path("interrupt"), body.Note))
			}
			return decided(c.Scope.Decide(c.Ctx, c.Target, []protocol.Decision{
				{ID: c.Path("interrupt"), Decision: protocol.Approve, Note: body.Note, Arguments: body.Arguments},
			}))
		}),
	}, {
		ID: "agent.deny", Route: "POST A/interrupts/{interrupt}/deny", Conversation: true,
		Role: protocol.Approver, Status: http.StatusOK, Urgency: Vital,
		GoDoc:       "Deny rejects one interrupt. The model is given the reason in place of the call's result.",
		Summary:     "Reject an interrupt",
		Description: "Is decide with one rejection. The run carries on, and the model is told the reason.",
		Example: Example{`{"reason": "It was refunded last week."}`, `{"decisions": [{"id": "call_7Hq2",
			"decision": "rejected"}]}`},
		Handler: Handle(func(c *Call, body denial) (decisions, error) {
			return decided(c.Scope.Deny(c.Ctx, c.Target, c.Path("interrupt"), body.Reason))
		}),
	}, {
		ID: "agent.authorization", Route: "GET A/interrupts/{interrupt}/authorization", Conversation: true,
		Role: protocol.Approver, Status: http.StatusOK,
		GoDoc:       "Authorization returns where to sign in for a call that waits on a sign-in.",
		Summary:     "Read the sign-in link of a waiting call",
		Description: "Gives the link only to the person whose sign-in it is, or to a root token.",
		Example:     Example{Response: `{"url": "https://agents.example.com/oauth/device/k3Vd", "code": "WDJB-MJHT"}`},
		Handler: Give(func(c *Call) (protocol.Authorization, error) {
			return c.Scope.Authorization(c.Ctx, c.Target, c.Path("interrupt"))
		}),
	}, {
		ID: "agent.calls", Route: "GET A/calls", Conversation: true,
		Role: protocol.Reader, Status: http.StatusOK,
		GoDoc: "Calls lists the tool calls in flight or deferred. " +
			"It is NotFound while the agent sleeps with none.",
		Summary:     "List running tool calls",
		Description: "Includes deferred calls. Is not_found while the agent sleeps with none.",
		Example: Example{Response: `{"calls": [{"id": "call_7Hq2", "name": "workers/refund",
			"elapsed_ms": 1200}]}`},
		Handler: Give(func(c *Call) (callList, error) {
			calls, err := c.Scope.Calls(c.Ctx, c.Target)
			return callList{list(calls)}, err
		}),
	}, {
		ID: "agent.kill", Route: "DELETE A/calls/{call}", Conversation: true,
		Role: protocol.Messenger, Status: http.StatusNoContent, Urgency: Vital, Once: true,
		GoDoc:       "Kill ends one tool call with an error result. The run goes on.",
		Summary:     "Stop a tool call",
		Description: "Ends one call with an error result. The run goes on.",
		Handler:     Act(func(c *Call) error { return c.Scope.Kill(c.Ctx, c.Target, c.Path("call")) }),
	}}
}

func ask(c *Call, message protocol.Ask) (askResponse, error) {
	if err := c.identify(&message); err != nil {
		return askResponse{}, err
	}
	accepted, err := c.Scope.Ask(c.Ctx, c.Target, message)
	return askResponse{accepted}, err
}

func reply(c *Call, request protocol.ReplyRequest) (protocol.Reply, error) {
	if err := c.identify(&request.Ask); err != nil {
		return protocol.Reply{}, err
	}
	return c.Scope.Reply(c.Ctx, c.Target, request)
}

func replyEvents(c *Call, request protocol.ReplyRequest) (events, error) {
	if err := c.identify(&request.Ask); err != nil {
		return nil, err
	}
	return c.Scope.ReplyEvents(c.Ctx, c.Target, request)
}
