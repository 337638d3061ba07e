package cli

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

type agentRequestsCommand struct {
	targetArgs
	RunID string `arg:"" optional:"" name:"run" help:"The run's ID (default: the newest)."`
	clientFlags
}

func (*agentRequestsCommand) Help() string {
	return `With --json it also has each tool's description and schema. For example:

	wardrikd agent requests acme/triage`
}

func (c *agentRequestsCommand) Run(ctx context.Context, term console, api *client.Client) error {
	if c.RunID == "" {
		newest, err := api.Runs(ctx, c.target(), protocol.PageBack{Limit: 1})
		if err != nil {
			return err
		}
		if len(newest.Runs) == 0 {
			return failure(exitNotFound, "the conversation has no runs")
		}
		c.RunID = newest.Runs[0].ID
	}
	requests, err := allPages(func(page protocol.Page) ([]protocol.Request, *string, error) {
		got, err := api.Requests(ctx, c.target(), c.RunID, page)
		return got.Requests, got.Next, err
	})
	if err != nil {
		return err
	}
	return term.result(fields{"requests": requests}, func() {
		if len(requests) == 0 {
			term.note("The run has made no model call.")
		}
		for i, request := range requests {
			term.say("# Call %d of %d, to %s, for its %s", i+1, len(requests), request.Model, request.Purpose)
			showRequest(term, request)
			term.say("")
		}
	})
}

func showRequest(term console, request protocol.Request) {
	var tools []string
	for _, offered := range request.Tools {
		tools = append(tools, offered.Name)
	}
	term.labelled("instructions:", request.Instructions)
	term.labelled("tools:", strings.Join(tools, ", "))
	term.labelled("output:", string(request.Output))
	for _, message := range request.Messages {
		for _, part := range message.Parts {
			switch part.Type {
			case protocol.ToolCallPart:
				term.labelled("assistant calls", part.Name+" "+string(part.Arguments))
			case protocol.ToolResponsePart:
				var text string
				_ = json.Unmarshal(part.Response, &text) // a request has each result as a string
				term.labelled("result:", text)
			case protocol.BlobPart:
				term.labelled(message.Role+" attaches", part.Name+" ("+part.MIMEType+")")
			case protocol.ReasoningPart:
				term.labelled("reasoning:", part.Content)
			default:
				term.labelled(message.Role+":", part.Content)
			}
		}
	}
}

// labelled prints text, unless it is empty. Its further lines are indented, so that none can pass for a label.
func (c console) labelled(label, text string) {
	for line := range strings.Lines(text) {
		c.say("%s %s", label, strings.TrimRight(line, "\r\n"))
		label = strings.Repeat(" ", len(label))
	}
}
