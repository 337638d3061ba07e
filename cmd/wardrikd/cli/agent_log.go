package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

const typePrefix = "wardrik."

func shortType(kind protocol.EventType) string { return strings.TrimPrefix(string(kind), typePrefix) }

type agentEventsCommand struct {
	targetArgs
	Follow bool     `short:"f" help:"Go on printing events as they happen."`
	After  string   `placeholder:"CURSOR" help:"Start after this cursor, or with 'now' at the next event (default: at the oldest)."`
	Type   []string `placeholder:"TYPE" help:"Only events of these types, such as run.failed."`
	clientFlags
}

func (agentEventsCommand) Help() string {
	return `With --json, each event is a line of its own.

	wardrikd agent events acme/triage --type run.failed,run.interrupted
	wardrikd agent events acme/triage --follow --after now --json`
}

func (c *agentEventsCommand) Run(ctx context.Context, term console, api *client.Client) (err error) {
	query := protocol.EventQuery{After: protocol.Cursor(c.After)}
	for _, name := range c.Type {
		query.Types = append(query.Types, protocol.EventType(typePrefix+strings.TrimPrefix(name, typePrefix)))
	}
	if c.After == "now" {
		now, err := api.Read(ctx, c.target())
		if err != nil {
			return err
		}
		query.After = now.Cursor
	}
	for more := true; more && term.out.err == nil; {
		page, err := api.Events(ctx, c.target(), query)
		if err != nil {
			return err
		}
		for _, event := range page.Events {
			showEvent(term, event)
		}
		query.After, more = page.Next, len(page.Events) > 0
	}
	if !c.Follow {
		return nil
	}
	events, err := api.Follow(ctx, c.target(), query)
	if err != nil {
		return err
	}
	for event, err := range events {
		if ctx.Err() != nil { // Ctrl-C is how following ends
			break
		}
		if err := cmp.Or(err, term.out.err); err != nil {
			return err
		}
		// Deltas and their kin come only to those who name them.
		if event.Sequence != "" || event.Type == protocol.EventEventsDropped || len(c.Type) > 0 {
			showEvent(term, event)
		}
	}
	return nil
}

func showEvent(term console, event protocol.Event) {
	if term.json {
		line, _ := json.Marshal(event) // it came as JSON
		fmt.Fprintln(term.out, safeJSON(line))
		return
	}
	data, _ := event.Decode() // without its details, an event still shows
	term.say("%s",
		strings.TrimSpace(fmt.Sprintf("%s  %-22s  %s", moment(event.Time), shortType(event.Type), eventSummary(data))))
}

// eventSummary is what a person looks for in an event.
func eventSummary(data protocol.EventData) string {
	tool := orZero(data.Tool)
	words := []string{
		orZero(data.Run).ID, orZero(data.Trigger).Name, orZero(data.Request).Model, orZero(data.Interrupt).ID,
		tool.Name,
		data.Node, data.Status, string(data.Decision), data.Reason, orZero(data.Error).Message, data.Delta,
		clip(orZero(data.Message).Text(), 100), clip(string(tool.Call.Arguments), 100),
		clip(string(tool.Call.Result), 100),
	}
	for _, interrupt := range data.Interrupts {
		words = append(words, interrupt.ID, cmp.Or(interrupt.Name, string(interrupt.Reason)))
	}
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), "  ")
}

type agentRunsCommand struct {
	targetArgs
	Limit  int    `default:"20" help:"How many to list, up to 500."`
	Before string `placeholder:"PLACE" help:"List older ones, from where an earlier list stopped."`
	clientFlags
}

func (agentRunsCommand) Help() string {
	return `For example:

	wardrikd agent runs acme/triage --limit 100 --json`
}

func (c *agentRunsCommand) Run(ctx context.Context, term console, api *client.Client) error {
	page, err := api.Runs(ctx, c.target(), protocol.PageBack{Before: c.Before, Limit: c.Limit})
	if err != nil {
		return err
	}
	return term.result(page, func() {
		list(term, page.Runs, "There are no runs.",
			row{"RUN", "STATUS", "STARTED", "TOOK", "TOOLS", "TOKENS", "COST", "ERROR"}, func(r protocol.Run) row {
				took := ""
				if r.DurationMS != nil {
					took = (time.Duration(*r.DurationMS) * time.Millisecond).String()
				}
				return row{
					r.ID, r.Status, moment(r.StartedAt), took, r.ToolCalls, r.InputTokens + r.OutputTokens,
					dollars(float64(r.CostMicroUSD) / 1e6), orZero(r.Error).Message,
				}
			})
		noteDelegation(term, page.Runs)
		if all := page.Totals; all.Runs > 0 {
			term.note("In all: %s, %d failed, %s, %s.", count(all.Runs, "run"), all.Failed,
				count(all.InputTokens+all.OutputTokens, "token"), dollars(float64(all.CostMicroUSD)/1e6))
		}
		if page.Next != nil {
			term.note("For older ones, add --before %s", shellWord(*page.Next))
		}
	})
}
