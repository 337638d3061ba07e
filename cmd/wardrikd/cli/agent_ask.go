package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/protocol/answer"
)

type agentAskCommand struct {
	targetArgs
	Message []string      `arg:"" optional:"" help:"What to say. Without it, or with -, standard input."`
	ID      string        `name:"id" help:"The message's ID. Asking again with it within a day gives the same answer, and runs nothing twice."`
	Timeout time.Duration `default:"10m" help:"How long the agent may be silent before the command gives up. The run goes on."`
	Attach  []string      `short:"a" sep:"none" placeholder:"FILE" help:"An image, PDF or text file to send with it. Repeat it for more."`
	NoWait  bool          `help:"Print the message's ID as soon as it is stored."`
	clientFlags
}

func (agentAskCommand) Help() string {
	return `Exits with 7 if the run waits for a person, and with 1 if it fails.

	wardrikd agent ask acme/triage "Where is order A1?"
	wardrikd agent ask acme/triage "What is wrong here?" --attach screen.png
	git diff | wardrikd agent ask acme/review -c pr-12`
}

func (c *agentAskCommand) Run(ctx context.Context, term console, api *client.Client) (err error) {
	content := strings.Join(c.Message, " ")
	if len(c.Message)+len(c.Attach) == 0 || content == "-" {
		if content, err = term.readAll(ctx); err != nil {
			return err
		}
		content = withoutLineEnd(content)
	}
	ask, err := withFiles(ctx, term, protocol.Ask{ID: c.ID, Content: content}, c.Attach)
	if err != nil {
		return err
	}
	request := protocol.ReplyRequest{
		Ask:     answer.Identify(ask),
		Timeout: new(protocol.Seconds(c.Timeout.Seconds())),
	}
	if c.NoWait {
		accepted, err := api.Ask(ctx, c.target(), request.Ask)
		if err != nil {
			return err
		}
		return term.done(accepted, "%s", accepted.ID)
	}
	reply, err := c.await(ctx, term, api, request)
	if term.json && reply.Status != "" {
		if err := term.result(reply, nil); err != nil {
			return err
		}
	}
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("%w, but a run that has begun goes on: ask again with --id %s for its answer",
			ctx.Err(), shellWord(request.ID))
	case reply.Status == protocol.RunFailed: // whatever the provider's reason, it is not this command's
		return failure(exitFailed, "the run failed: %w", err)
	case err != nil:
		return err
	case reply.Status == protocol.RunCompleted:
		for _, left := range reply.LeftOut {
			term.note("[the model went without %s: %s]", left.Name, left.Reason)
		}
		if caveat := caveatOf(reply.FinishReason); caveat != "" {
			term.note("[%s]", caveat)
		}
		return nil
	}
	for _, interrupt := range reply.Interrupts {
		describeInterrupt(term.note, interrupt)
	}
	if reply.Status == protocol.RunQueued {
		return failure(exitWaiting,
			"the message is queued behind a run that waits for a person: see `wardrikd approvals`")
	}
	return failure(exitWaiting, "the run waits for a person: answer with `wardrikd approve ID` or `wardrikd deny ID`")
}

// caveatOf is what a reader must know of an answer that ended this way, or "".
func caveatOf(reason protocol.FinishReason) string {
	switch reason {
	case protocol.FinishLength:
		return "the answer was cut off at its limit of tokens; raise model_options.max_tokens, or ask for the rest"
	case protocol.FinishRefused:
		return "the model refused to go on, so the answer may not be whole"
	}
	return ""
}

// await prints the answer as it comes, unless JSON is wanted, and returns how the run stands.
func (c *agentAskCommand) await(
	ctx context.Context, term console, api *client.Client, request protocol.ReplyRequest,
) (protocol.Reply, error) {
	if term.json {
		return api.Reply(ctx, c.target(), request)
	}
	printer := answerPrinter{term: term}
	defer printer.endLine()
	var broke error
	for text, err := range api.Stream(ctx, c.target(), request) {
		printer.say(text)
		broke = err
	}
	if protocol.TypeOf(broke) == protocol.Forbidden { // only a reader may stream
		reply, err := api.Reply(ctx, c.target(), request)
		printer.say(reply.Text)
		return reply, err
	}
	if broke == nil {
		return api.Reply(ctx, c.target(), request)
	}
	// One look tells the run's own failure from the cluster's.
	glance, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if reply, err := api.Reply(glance, c.target(), request); reply.Status == protocol.RunFailed {
		return reply, err
	}
	return protocol.Reply{}, broke
}

// answerPrinter prints an agent's text piece by piece.
type answerPrinter struct {
	term    console
	midLine bool
}

func (s *answerPrinter) say(text string) {
	text = safeText(strings.TrimSuffix(text, "\r")) // the rest of a Windows line end is in the next piece
	if text != "" {
		fmt.Fprint(s.term.out, text)
		s.midLine = !strings.HasSuffix(text, "\n")
	}
}

func (s *answerPrinter) endLine() {
	if s.midLine {
		s.say("\n")
	}
}
