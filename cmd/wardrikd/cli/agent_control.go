package cli

import (
	"context"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

type agentMoveCommand struct {
	targetArgs
	nodeArg
	Live bool `default:"true" negatable:"" help:"Carry the run and its approvals along. Without, they are cancelled."`
	clientFlags
}

func (agentMoveCommand) Help() string {
	return `All of its conversations move, unless one is named. They stay there until they next sleep.

	wardrikd agent move acme/triage b`
}

func (c *agentMoveCommand) Run(ctx context.Context, term console, api *client.Client) error {
	moved, err := api.Move(ctx, c.target(), protocol.Move{Node: c.Node, Live: c.Live})
	if err != nil {
		return err
	}
	return term.done(moved, "Moved %s to %s.", c.Agent, c.Node)
}

type agentCancelCommand struct {
	targetArgs
	DropQueue bool `help:"Cancel the messages that wait behind it too."`
	clientFlags
}

func (agentCancelCommand) Help() string {
	return `What the turn has done stays in the history.

	wardrikd agent cancel acme/triage -c order-A1 --drop-queue`
}

func (c *agentCancelCommand) Run(ctx context.Context, term console, api *client.Client) error {
	if err := api.Cancel(ctx, c.target(), c.DropQueue); err != nil {
		return err
	}
	return term.done(c.target(), "Cancelled the turn of %s, if it had one.", c.Agent)
}

type agentStopCommand struct {
	targetArgs
	clientFlags
}

func (agentStopCommand) Help() string {
	return `A parked turn and the queue are kept. All of its conversations stop, unless one is named.

	wardrikd agent stop acme/triage`
}

func (c *agentStopCommand) Run(ctx context.Context, term console, api *client.Client) error {
	stopped, err := api.Stop(ctx, c.target())
	if err != nil {
		return err
	}
	return term.done(stopped, "Stopped %s. A message, a decision or a trigger wakes it.", c.Agent)
}

type agentForgetCommand struct {
	agentArg
	Conversation string `placeholder:"NAME" help:"Forget only this conversation."`
	yesFlag
	clientFlags
}

func (agentForgetCommand) Help() string {
	return `This cannot be undone, so it asks first.

	wardrikd agent forget acme/triage --yes`
}

func (c *agentForgetCommand) forgetConversation(ctx context.Context, term console, api *client.Client) error {
	err := c.confirm(ctx, term, "Forget the conversation %s of %s? This cannot be undone.", c.Conversation, c.Agent)
	if err != nil {
		return err
	}
	return api.ForgetConversation(ctx, protocol.Target{Agent: c.Agent, Conversation: c.Conversation})
}

func (c *agentForgetCommand) Run(ctx context.Context, term console, api *client.Client) error {
	// Nobody should be asked about an agent that is not there. A definer need not be a reader.
	_, err := api.Read(ctx, protocol.Target{Agent: c.Agent})
	if err != nil && protocol.TypeOf(err) != protocol.Forbidden {
		return err
	}
	if c.Conversation != "" {
		return c.forgetConversation(ctx, term, api)
	}
	if err := c.confirm(ctx, term, "Forget %s, with all of its conversations, events and files? This cannot be undone.",
		c.Agent); err != nil {
		return err
	}
	if err := api.Forget(ctx, c.Agent); err != nil {
		return err
	}
	return term.done(fields{"forgotten": []protocol.AgentID{c.Agent}}, "Forgot %s.", c.Agent)
}
