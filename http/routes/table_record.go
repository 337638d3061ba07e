package routes

import (
	"io"
	"net/http"

	"github.com/wardrikd/wardrik/http/shape"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/store/archive"
)

func init() {
	register(copyOperations)
	register(recordOperations)
}

func copyOperations() []*Operation {
	return []*Operation{{
		ID: "agent.fork", Route: "POST A/fork", Conversation: true,
		Role: protocol.Definer, Status: http.StatusOK, Once: true, Slow: true,
		GoDoc:   "Fork copies a conversation, as it stood at a cursor, into a new conversation or a new agent.",
		Summary: "Fork a conversation",
		Description: "Takes reader on the source, and definer on the copy. The copy has the history, and no waiting " +
			"message, pending call or approval. A new agent also gets the files and the definition, without triggers.",
		Example: Example{`{"to": {"conversation": "what-if"}}`, exampleSnapshot},
		Handler: Handle(func(c *Call, fork protocol.Fork) (protocol.Snapshot, error) {
			return c.Scope.Fork(c.Ctx, c.Target, fork)
		}),
	}, {
		ID: "agent.export", Route: "GET A/export",
		Role: protocol.Reader, Status: http.StatusOK,
		Summary: "Export an agent",
		Description: "Streams a tar file of its definition, files and conversations, as of one moment and with no " +
			"secrets. If it fails midway, the connection is broken off.",
		Handler: Handler{Gives: archive.MediaType, Serve: func(c *Call) error {
			return serveDownload(c, archive.MediaType, "agent.tar", func(to io.Writer) error {
				return c.Scope.Export(c.Ctx, c.Target.Agent, to)
			})
		}},
	}, {
		ID: "agent.import", Route: "PUT A/export",
		Role: protocol.Definer, Status: http.StatusOK, Once: true, Slow: true,
		Summary: "Import an agent",
		Description: "Makes an agent under an ID that is free, from an archive of up to 1 GB, or changes nothing. " +
			"Its triggers are left out, and its history counts as outside content.",
		Params:  []Param{{Name: "from", Doc: "The agent to take, if the archive holds several.", Example: "acme/triage"}},
		Example: Example{Response: exampleSnapshot},
		Handler: Handler{Takes: archive.MediaType, Response: shape.Of[protocol.Snapshot](), Serve: serveImport},
	}}
}

func serveImport(c *Call) error {
	request := c.HTTP.Request()
	if request.ContentLength > protocol.MaxArchiveBytes {
		return InvalidAs(http.StatusRequestEntityTooLarge, "%v", archive.TooLarge(protocol.MaxArchiveBytes))
	}
	body := &upload{Call: c}
	snapshot, err := c.Scope.Import(c.Ctx, c.Target.Agent, protocol.AgentID(c.Query.Get("from")), body)
	if err != nil {
		body.discard()
		return err
	}
	return c.answer(snapshot)
}

type recordedRuns struct {
	Runs []protocol.RecordedRun `json:"runs" doc:"The runs, newest first."`
}

const (
	exampleRecordedRun = `"agent": "acme/triage", "run": "4bf92f3577b34da6a3ce929d0e0e4736"`
	exampleTake        = `{"model": "test:echo", "calls": [], "answer": "Hello", "tokens": 12, "cost_micro_usd": 0}`
)

func recordOperations() []*Operation {
	run := Param{Name: "run", InPath: true, Example: "4bf92f3577b34da6a3ce929d0e0e4736", Doc: "The run's ID."}
	return []*Operation{{
		ID: "agent.requests", Route: "GET A/runs/{run}/requests", Conversation: true,
		Role: protocol.Reader, Status: http.StatusOK,
		GoDoc:       "Requests returns a page of what a run's model calls were given.",
		Summary:     "Read what a run's model calls were given",
		Description: "Gives each call's model, instructions, messages and tools, for as long as events are kept.",
		Params:      append([]Param{run}, pageParams()...),
		Example: Example{Response: `{"requests": [{"id": "msg_1", "purpose": "answer", "model": "test:echo",
			"instructions": "Be brief.", "tools": [], "messages": [{"id": "m1", "role": "user",
			"parts": [{"type": "text", "content": "Hello"}]}]}], "next": null}`},
		Handler: Give(func(c *Call) (protocol.Requests, error) {
			return c.Scope.Requests(c.Ctx, c.Target, c.Path("run"), c.page())
		}),
	}, {
		ID: "agent.replay", Route: "POST A/runs/{run}/replay", Conversation: true,
		Role: protocol.Definer, Status: http.StatusOK, Once: true, Slow: true,
		GoDoc:   "Replay takes a recorded turn again, on a template's version or another model. It calls no tool.",
		Summary: "Replay a run",
		Description: "Takes reader too. Tools answer from the record. The model is really called, and what that " +
			"costs counts against the agent's budgets. Nothing else is stored.",
		Params: []Param{run},
		Example: Example{`{"version": 2}`, `{` + exampleRecordedRun + `, "message": "Hello", "recorded": ` +
			exampleTake + `, "replayed": ` + exampleTake + `, "calls_differ": false, "answer_differs": false}`},
		Handler: Handle(func(c *Call, options protocol.ReplayOptions) (protocol.Replay, error) {
			return c.Scope.Replay(c.Ctx, c.Target, c.Path("run"), options)
		}),
	}, {
		ID: "templates.runs", Route: "GET /v1/templates/{owner}/{name}/runs",
		Role: protocol.Reader, Status: http.StatusOK,
		GoDoc:       "TemplateRuns lists the newest completed runs of a template's agents, newest first.",
		Summary:     "List the latest runs of a template's agents",
		Description: "Gives completed runs of the agents that the token reaches, among the last million steps.",
		Params:      templateParams(limitParam()),
		Example:     Example{Response: `{"runs": [{` + exampleRecordedRun + `}]}`},
		Handler: Give(func(c *Call) (recordedRuns, error) {
			runs, err := c.Scope.TemplateRuns(c.Ctx, c.template(), c.page().Limit)
			return recordedRuns{runs}, err
		}),
	}}
}
