package cli

import (
	"context"
	"errors"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

type finishCommand struct {
	Agent        protocol.AgentID `arg:"" help:"The agent that made the call."`
	Call         string           `arg:"" help:"The call's ID, which is its idempotencyKey."`
	Conversation string           `short:"c" placeholder:"NAME" help:"Its conversation, unless that is the main one."`
	Text         string           `xor:"result" required:"" placeholder:"TEXT" help:"The result, as text."`
	Error        string           `xor:"result" required:"" placeholder:"TEXT" help:"Why the tool failed."`
	File         string           `xor:"result" required:"" short:"f" placeholder:"FILE" help:"An MCP tool result in YAML or JSON, or - for standard input."`
	clientFlags
}

func (finishCommand) Help() string {
	return `The token must be an owner's, or have the principal of the worker that got the call.

	wardrikd finish acme/shop call_7Hq2 --text "Exported 1,204 rows."`
}

func (c *finishCommand) Run(ctx context.Context, term console, api *client.Client) (err error) {
	result := client.ResultOf(c.Text, nil)
	if c.Error != "" {
		result = client.ResultOf(nil, errors.New(c.Error))
	} else if c.File != "" {
		result, _, err = readDocument[protocol.CallResult](ctx, term, c.File)
	}
	if err != nil {
		return err
	}
	target := protocol.Target{Agent: c.Agent, Conversation: c.Conversation}
	if err := api.Finish(ctx, target, c.Call, result); err != nil {
		return err
	}
	return term.done(fields{"call": c.Call}, "Finished %s of %s.", c.Call, c.Agent)
}
