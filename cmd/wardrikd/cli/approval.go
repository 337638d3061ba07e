package cli

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

type approvalsCommand struct {
	Agent []protocol.AgentID `arg:"" optional:"" help:"Only these agents."`
	Full  bool               `help:"Show each one whole, in place of a table."`
	clientFlags
}

func (approvalsCommand) Help() string {
	return `For example:

	wardrikd approvals --full
	wardrikd approve ID --note "Checked with finance."
	wardrikd deny ID --reason "That order was refunded already."`
}

func (c *approvalsCommand) Run(ctx context.Context, term console, api *client.Client) error {
	waiting, err := allInterrupts(ctx, api, c.Agent)
	if err != nil {
		return err
	}
	return term.result(fields{"interrupts": waiting}, func() {
		if c.Full && len(waiting) > 0 {
			for _, w := range waiting {
				term.say("%s", strings.TrimSpace(w.Agent.ID+" "+w.Conversation))
				describeInterrupt(term.say, w.Interrupt)
				term.say("")
			}
			return
		}
		clipped := false
		list(term, waiting, "Nothing waits for a person.", row{"ID", "AGENT", "CONVERSATION", "REASON", "REQUEST"},
			func(w protocol.AgentInterrupt) row {
				request := w.Interrupt.Message
				if w.Interrupt.Name != "" {
					request = w.Interrupt.Name + " " + safeJSON(w.Interrupt.Arguments)
				}
				if chain := w.Interrupt.Chain; len(chain) > 0 {
					request += " for " + describeChain(chain)
				}
				short := clip(request, 80)
				clipped = clipped || short != request
				return row{w.Interrupt.ID, w.Agent.ID, w.Conversation, w.Interrupt.Reason, short}
			})
		if clipped {
			term.note("Some requests are cut short here. Read them with --full before you approve.")
		}
	})
}

func allInterrupts(
	ctx context.Context, api *client.Client, agents []protocol.AgentID,
) ([]protocol.AgentInterrupt, error) {
	return allPages(func(page protocol.Page) ([]protocol.AgentInterrupt, *string, error) {
		got, err := api.Interrupts(ctx, protocol.Selection{Agents: agents}, page)
		return got.Interrupts, got.Next, err
	})
}

// describeInterrupt leaves nothing out, since what it shows is what an approval runs.
func describeInterrupt(line func(string, ...any), interrupt protocol.Interrupt) {
	line("Waiting: %s (%s)",
		interrupt.ID, strings.Join(append([]string{string(interrupt.Reason)}, interrupt.Labels...), ", "))
	line("  %s", interrupt.Message)
	if interrupt.Agent != "" {
		line("  Asked by %s", nameOf(protocol.Target{Agent: interrupt.Agent, Conversation: interrupt.Conversation}))
	}
	if len(interrupt.Chain) > 0 {
		line("  For %s", describeChain(interrupt.Chain))
	}
	if interrupt.Name != "" {
		line("  %s %s", interrupt.Name, safeJSON(interrupt.Arguments))
	}
}

type decisionArgs struct {
	Interrupt    string           `arg:"" name:"id" help:"An ID from 'wardrikd approvals'."`
	Agent        protocol.AgentID `placeholder:"AGENT" help:"The agent that waits. Without it, the token must be a reader too."`
	Conversation string           `short:"c" placeholder:"NAME" help:"With --agent, its conversation."`
}

func (a decisionArgs) decide(
	ctx context.Context, term console, api *client.Client, decision protocol.Decision, done string,
) error {
	target := protocol.Target{Agent: a.Agent, Conversation: a.Conversation}
	if a.Agent == "" {
		waiting, err := allInterrupts(ctx, api, nil)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(waiting, func(w protocol.AgentInterrupt) bool { return w.Interrupt.ID == a.Interrupt })
		if i < 0 {
			return protocol.Errorf(protocol.NotFound,
				"nothing waits with the ID %q: it may be decided already, so see `wardrikd approvals`", a.Interrupt)
		}
		target = protocol.Target{Agent: protocol.AgentID(waiting[i].Agent.ID), Conversation: waiting[i].Conversation}
	}
	decision.ID = a.Interrupt
	decisions, err := api.Decide(ctx, target, []protocol.Decision{decision})
	if err != nil {
		return err
	}
	return term.done(fields{"decisions": decisions}, "%s %s of %s.", done, a.Interrupt, target.Agent)
}

type approveCommand struct {
	decisionArgs
	Note      string  `placeholder:"TEXT" help:"What the model is told with the result."`
	Arguments *string `placeholder:"JSON" help:"A JSON object to run the call with, in place of all of its arguments."`
	clientFlags
}

func (approveCommand) Help() string {
	return `It runs with exactly the arguments that 'approvals --full' shows, unless you give others.

	wardrikd approve ID --note "Checked with finance."
	wardrikd approve ID --arguments '{"order": "A1", "amount": 90}'`
}

func (c *approveCommand) Run(ctx context.Context, term console, api *client.Client) error {
	decision := protocol.Decision{Decision: protocol.Approve, Note: c.Note}
	if c.Arguments != nil {
		if !json.Valid([]byte(*c.Arguments)) {
			return failure(exitUsage, `--arguments: must be a JSON object, such as '{"amount": 90}'`)
		}
		decision.Arguments = new(json.RawMessage(*c.Arguments))
	}
	return c.decide(ctx, term, api, decision, "Approved")
}

type denyCommand struct {
	decisionArgs
	Reason string `placeholder:"TEXT" help:"What the model is told in place of a result."`
	clientFlags
}

func (denyCommand) Help() string {
	return `The run goes on without it.

	wardrikd deny ID --reason "That order was refunded already."`
}

func (c *denyCommand) Run(ctx context.Context, term console, api *client.Client) error {
	return c.decide(ctx, term, api, protocol.Decision{Decision: protocol.Reject, Reason: c.Reason}, "Denied")
}
