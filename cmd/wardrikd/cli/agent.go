package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/cmd/wardrikd/cli/document"
	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

type agentCommands struct {
	List          agentListCommand          `cmd:"" help:"List conversations."`
	Show          agentShowCommand          `cmd:"" help:"Show what an agent is doing and waiting for, and its definition."`
	Define        agentDefineCommand        `cmd:"" help:"Create an agent, or replace its whole definition."`
	Patch         agentPatchCommand         `cmd:"" help:"Change some keys of a definition."`
	Versions      agentVersionsCommand      `cmd:"" help:"List the last 20 versions of a definition."`
	Restore       agentRestoreCommand       `cmd:"" help:"Go back to an earlier version of a definition."`
	Conversations agentConversationsCommand `cmd:"" help:"List one agent's conversations."`
	Ask           agentAskCommand           `cmd:"" help:"Send a message, and print the answer."`
	Events        agentEventsCommand        `cmd:"" help:"Print or follow the event log."`
	Runs          agentRunsCommand          `cmd:"" help:"List a conversation's runs, newest first, with what they cost."`
	Requests      agentRequestsCommand      `cmd:"" help:"Show what each model call of a run was given."`
	Fork          agentForkCommand          `cmd:"" help:"Copy a conversation into a new conversation or agent."`
	Export        agentExportCommand        `cmd:"" help:"Write an agent to a tar file, with its files and conversations."`
	Import        agentImportCommand        `cmd:"" help:"Make an agent from an exported one, without its triggers."`
	Move          agentMoveCommand          `cmd:"" help:"Move an agent to another node."`
	Cancel        agentCancelCommand        `cmd:"" help:"End the running or parked turn."`
	Stop          agentStopCommand          `cmd:"" help:"Cancel a running turn, and put the agent to sleep."`
	Forget        agentForgetCommand        `cmd:"" help:"Delete an agent, with its history and logs."`
}

func (agentCommands) Help() string {
	return `For example:

	wardrikd agent define hello --model test:echo
	wardrikd agent ask hello "Is anyone there?"
	wardrikd agent runs hello`
}

type agentArg struct {
	Agent protocol.AgentID `arg:"" help:"The agent's ID, such as acme/triage."`
}

type targetArgs struct {
	agentArg
	Conversation string `short:"c" placeholder:"NAME" help:"One of the agent's named conversations."`
}

func (a targetArgs) target() protocol.Target {
	return protocol.Target{Agent: a.Agent, Conversation: a.Conversation}
}

// allPages gathers a list, given how to read the page after a place.
func allPages[T any](read func(protocol.Page) ([]T, *string, error)) ([]T, error) {
	all := []T{}
	for page := (protocol.Page{Limit: 500}); ; {
		items, next, err := read(page)
		all = append(all, items...)
		if err != nil || next == nil {
			return all, err
		}
		page.After = *next
	}
}

func allAgents(ctx context.Context, api *client.Client, query protocol.AgentQuery) ([]protocol.Summary, error) {
	return allPages(func(page protocol.Page) ([]protocol.Summary, *string, error) {
		query.Page = page
		got, err := api.Agents(ctx, query)
		return got.Agents, got.Next, err
	})
}

func orZero[T any](p *T) T { return *cmp.Or(p, new(T)) }

func dollars(usd float64) string { return fmt.Sprintf("$%.4f", usd) }

type agentListCommand struct {
	Resource []string `placeholder:"PATTERN" help:"Only the agents that match, such as 'acme/*'."`
	Node     string   `placeholder:"NAME" help:"Only those awake on this node."`
	Status   *string  `enum:"idle,running,parked,asleep" placeholder:"STATUS" help:"Only those that are ${enum}."`
	clientFlags
}

func (agentListCommand) Help() string {
	return `For example:

	wardrikd agent list --resource 'acme/*' --status parked`
}

func (c *agentListCommand) Run(ctx context.Context, term console, api *client.Client) error {
	agents, err := allAgents(ctx, api, protocol.AgentQuery{
		Selection: protocol.Selection{Resources: c.Resource}, Node: c.Node, Status: protocol.Status(orZero(c.Status)),
	})
	if err != nil {
		return err
	}
	return term.result(fields{"agents": agents}, func() {
		header := row{"AGENT", "CONVERSATION", "STATUS", "NODE", "PENDING", "TOKENS-TODAY", "COST-TODAY", "NEXT-RUN"}
		list(term, agents, "There are no such agents.", header, func(a protocol.Summary) row {
			return row{
				a.ID, a.Conversation, a.Status, orZero(a.Node), a.Pending, a.SpentToday.Tokens,
				dollars(a.SpentToday.USD), moment(orZero(a.NextRun)),
			}
		})
	})
}

type agentShowCommand struct {
	targetArgs
	Definition bool `help:"Print only the definition, as a file for 'agent define'."`
	clientFlags
}

func (agentShowCommand) Help() string {
	return `To edit a definition:

	wardrikd agent show acme/triage --definition > triage.yaml
	wardrikd agent define acme/triage triage.yaml`
}

func (c *agentShowCommand) Run(ctx context.Context, term console, api *client.Client) error {
	view, err := api.Definition(ctx, c.Agent)
	switch {
	case err != nil:
		return err
	case c.Definition && term.json:
		return term.result(view.Definition, nil)
	case c.Definition:
		return term.yaml(view.Definition)
	}
	now, err := api.Read(ctx, c.target())
	if err != nil {
		return err
	}
	if term.json {
		return term.result(struct {
			protocol.Snapshot
			protocol.DefinitionView
		}{now, view}, nil)
	}
	term.table(describeAgent(now, view)...)
	for _, interrupt := range now.Interrupts {
		term.say("")
		describeInterrupt(term.say, interrupt)
	}
	term.say("")
	return term.yaml(view.Definition)
}

func describeAgent(now protocol.Snapshot, view protocol.DefinitionView) []row {
	rows := []row{
		{"Agent", now.ID}, {"Conversation", now.Conversation}, {"Status", now.Status}, {"Node", orZero(now.Node)},
		{"Pending", now.Pending},
		{"Spent today", dollars(now.SpentToday.USD) + ", " + count(now.SpentToday.Tokens, "token")},
	}
	if now.Parent != nil {
		rows = append(rows, row{"Parent", describeParent(*now.Parent)})
	}
	for _, doing := range now.Activity.Doing {
		what := strings.TrimSpace(shortType(doing.Type) + " " + orZero(doing.Tool).Name)
		if !doing.Since.IsZero() {
			what += ", since " + moment(doing.Since)
		}
		rows = append(rows, row{"Doing", what})
	}
	for _, name := range slices.Sorted(maps.Keys(view.NextRuns)) {
		rows = append(rows, row{"Next run", name + " at " + moment(view.NextRuns[name])})
	}
	for _, followUp := range view.FollowUps {
		rows = append(rows, row{"Follow-up", followUp.Name + ": " + clip(followUp.Prompt, 60)})
	}
	if len(view.Missing) > 0 {
		rows = append(rows, row{"Missing tools", strings.Join(view.Missing, ", ")})
	}
	for _, warning := range view.Warnings {
		rows = append(rows, row{"Warning", warning})
	}
	return rows
}

type agentDefineCommand struct {
	agentArg
	File         string `arg:"" optional:"" help:"The definition as YAML or JSON, or - for standard input."`
	Model        string `placeholder:"PROVIDER:MODEL" help:"The model, in place of the file's."`
	Instructions string `placeholder:"TEXT" help:"The system prompt, in place of the file's."`
	clientFlags
}

func (agentDefineCommand) Help() string {
	return `What is left out takes its default, whatever the agent had before.

	wardrikd agent define hello --model test:echo
	wardrikd agent define acme/triage triage.yaml`
}

func (c *agentDefineCommand) Run(ctx context.Context, term console, api *client.Client) error {
	if c.File == "" && c.Model == "" && c.Instructions == "" {
		return failure(exitUsage, "give the definition as a file, as - for standard input, or with --model")
	}
	var definition protocol.Definition
	var file *document.Document
	err := c.Agent.Validate()
	if err == nil && c.File != "" {
		definition, file, err = readDocument[protocol.Definition](ctx, term, c.File)
	}
	if err != nil {
		return err
	}
	definition.Model = cmp.Or(c.Model, definition.Model)
	definition.Instructions = cmp.Or(c.Instructions, definition.Instructions)
	defined, err := api.Define(ctx, c.Agent, definition)
	if err != nil {
		return file.Locate(err)
	}
	// The agent is defined even if this token may not read it.
	view, _ := api.Definition(ctx, c.Agent)
	for _, warning := range view.Warnings {
		term.note("Warning: %s.", warning)
	}
	if len(view.Missing) > 0 {
		term.note("No worker or server offers %s yet.", strings.Join(view.Missing, ", "))
	}
	return term.done(defined, "Defined %s.", c.Agent)
}
