package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/protocol/answer"
)

type chatCommand struct {
	targetArgs
	clientFlags
}

func (chatCommand) Help() string {
	return `Each line is a message; end one with \ to go on in the next. Ctrl-C cancels the answer in progress, and Ctrl-D leaves. The conversation stays, with whatever waits for approval.

	wardrikd chat acme/triage -c order-A1`
}

// chat shows a conversation from cursor on, and takes the person's part in it.
type chat struct {
	api     *client.Client
	target  protocol.Target
	term    console
	printer answerPrinter

	cursor  protocol.Cursor
	owed    string // the ID of the person's message, until its run starts
	running bool   // whether a run has started and not ended
	parked  bool   // whether that run may be waiting for a person

	cancelled bool // whether Ctrl-C has been spent on that run
}

func (c *chatCommand) Run(ctx context.Context, term console, api *client.Client) error {
	if term.json {
		return failure(exitUsage, "chat is for people: for JSON, use `wardrikd agent ask --json`")
	}
	now, err := api.Read(ctx, c.target())
	if err != nil {
		return err
	}
	if term.keyboard != nil {
		term.note("Chatting with %s. Ctrl-C cancels an answer, and Ctrl-D leaves.", c.Agent)
		signal.Reset(os.Interrupt) // from here on, it ends a step and not the command
	}
	parked := len(now.Interrupts) > 0
	ch := chat{
		api: api, target: c.target(), term: term, printer: answerPrinter{term: term}, cursor: now.Cursor,
		parked: parked, running: parked || now.Status == protocol.Running,
	}
	for err == nil {
		err = ch.step(ctx)
	}
	switch {
	case !errors.Is(err, io.EOF):
		return err
	case ch.parked:
		return failure(exitWaiting, "the run still waits for a person: chat again, or see `wardrikd approvals`")
	}
	return nil
}

func (c *chat) step(ctx context.Context) error {
	step, stop := ctx, func() {}
	if c.term.keyboard != nil {
		step, stop = signal.NotifyContext(ctx, os.Interrupt)
	}
	defer stop()
	switch {
	case c.parked:
		return c.takeDecisions(step)
	case !c.running && c.owed == "":
		return c.takeMessage(step)
	}
	err := c.watch(step)
	if err != nil && step.Err() != nil && ctx.Err() == nil && c.running && !c.cancelled {
		stop() // so that another Ctrl-C leaves
		c.cancelled = true
		return c.api.Cancel(ctx, c.target, false)
	}
	return err
}

func (c *chat) takeMessage(ctx context.Context) error {
	line, err := c.term.prompt(ctx, "> ")
	for err == nil && strings.HasSuffix(line, `\`) {
		var next string
		if next, err = c.term.prompt(ctx, "… "); errors.Is(err, io.EOF) {
			err = nil // what was typed is still a message
		}
		line = strings.TrimSuffix(line, `\`) + "\n" + next
	}
	if err != nil || strings.TrimSpace(line) == "" {
		return err
	}
	accepted, err := c.api.Ask(ctx, c.target, protocol.Ask{Content: line})
	if err != nil {
		return err
	}
	c.cursor, c.owed = accepted.Cursor, accepted.ID
	// Someone else's run may have parked while the person typed, and then no event would say so.
	now, err := c.api.Read(ctx, c.target)
	c.parked = len(now.Interrupts) > 0 && now.Pending > 0
	return err
}

// watch shows what happens until a run ends or parks.
func (c *chat) watch(ctx context.Context) error {
	defer c.printer.endLine()
	events, broke := c.api.Follow(ctx, c.target, protocol.EventQuery{After: c.cursor})
	if broke != nil {
		return broke
	}
	shown := func(yield func(protocol.Event, error) bool) {
		for event, err := range events {
			broke = err
			if err != nil || c.take(event) || !yield(event, nil) {
				return
			}
		}
	}
	for text, err := range answer.Text(shown) {
		if err != nil {
			return err
		}
		c.printer.say(text)
	}
	return broke
}

// take keeps track of the run, shows what is not the agent's text, and reports whether the watch is over.
func (c *chat) take(event protocol.Event) (over bool) {
	c.cursor = event.Cursor
	data, _ := event.Decode() // answer.Text reports an event that cannot be read
	tool, cause := orZero(data.Tool), orZero(data.Error).Message
	switch event.Type {
	case protocol.EventRunStarted:
		c.running, c.cancelled = true, false
		if slices.Contains(orZero(data.Run).MessageIDs, c.owed) {
			c.owed = ""
		}
	case protocol.EventRunInterrupted:
		c.parked = true
	case protocol.EventToolCallStarted:
		c.remark("[calling %s %s]", tool.Name, clip(safeJSON(tool.Call.Arguments), 100))
	case protocol.EventToolCallDenied:
		c.remark("[%s was denied]", tool.Name)
	case protocol.EventToolCallCompleted:
		if data.Error != nil {
			c.remark("[%s failed: %s]", tool.Name, clip(cause, 200))
		}
	case protocol.EventMessageRetrying, protocol.EventToolCallRetrying:
		c.remark("[%s: %s]", nextTry(data), clip(cause, 200))
	case protocol.EventRunCompleted:
		if caveat := caveatOf(data.FinishReason); caveat != "" {
			c.remark("[%s]", caveat)
		}
	case protocol.EventRunFailed:
		c.remark("[the run failed: %s]", cause)
	case protocol.EventRunCancelled:
		c.remark("[cancelled]")
	}
	c.running = c.running && !answer.Ends(event)
	return c.parked || answer.Ends(event)
}

// nextTry says what follows a retrying event.
func nextTry(data protocol.EventData) string {
	switch {
	case data.Request != nil:
		return "falling back to " + data.Request.Model
	case data.Attempts == 0:
		return "waiting to try again"
	}
	return fmt.Sprintf("trying again, %d of %d", data.Attempt, data.Attempts)
}

func (c *chat) remark(format string, args ...any) {
	c.printer.endLine()
	c.term.note(format, args...)
}
