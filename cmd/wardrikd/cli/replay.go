package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

type replayCommand struct {
	Agent        protocol.AgentID    `arg:"" optional:"" help:"The agent whose runs to replay."`
	Conversation string              `short:"c" placeholder:"NAME" help:"One of the agent's named conversations."`
	Template     protocol.TemplateID `env:"-" placeholder:"ID" help:"Replay runs of all this template's agents, in place of one agent's."`
	RunID        string              `name:"run" env:"-" placeholder:"ID" help:"Only this run of the agent."`
	Last         int                 `default:"50" env:"-" help:"How many of the newest completed runs, up to 500."`
	Version      int                 `env:"-" placeholder:"N" help:"The version of the template to try, which may be a draft."`
	Model        string              `env:"-" placeholder:"MODEL" help:"The model to try, as provider:model."`
	FailOn       string              `default:"any" enum:"any,calls,errors" env:"-" help:"What gives exit code 8: any difference, different calls, or only errors, which always do."`
	clientFlags
}

func (*replayCommand) Help() string {
	return `Each turn starts from the history that it really had. Tools answer from the record, and none is called.
The model is, and its cost counts against the agent's budgets. For example:

	wardrikd replay --template acme/triage --version 2 --fail-on calls
	wardrikd replay acme/birch --model test:echo --last 5`
}

// replayReport sums up the replays.
type replayReport struct {
	Replays          []protocol.Replay `json:"replays"`
	Skipped          int               `json:"skipped"`
	CallsDiffer      int               `json:"calls_differ"`
	AnswersDiffer    int               `json:"answers_differ"`
	NewlyFailed      int               `json:"newly_failed"`
	RecordedMicroUSD int64             `json:"recorded_micro_usd"`
	ReplayedMicroUSD int64             `json:"replayed_micro_usd"`
}

func (r *replayReport) add(replay protocol.Replay) {
	r.Replays = append(r.Replays, replay)
	r.RecordedMicroUSD += replay.Recorded.CostMicroUSD
	r.ReplayedMicroUSD += replay.Replayed.CostMicroUSD
	if replay.CallsDiffer {
		r.CallsDiffer++
	}
	if replay.AnswerDiffers {
		r.AnswersDiffer++
	}
	if replay.Replayed.Error != nil && replay.Recorded.Error == nil {
		r.NewlyFailed++
	}
}

func (c *replayCommand) Run(ctx context.Context, term console, api *client.Client) error {
	runs, err := c.choose(ctx, api)
	if err != nil {
		return err
	}
	report := replayReport{Replays: []protocol.Replay{}}
	for _, run := range slices.Backward(runs) {
		replay, err := api.Replay(ctx, run.Target(), run.Run, protocol.ReplayOptions{Version: c.Version, Model: c.Model})
		switch {
		case protocol.TypeOf(err) == protocol.NotFound && c.RunID == "":
			term.note("Skipped run %s of %s: %v", run.Run, run.Agent, err)
			report.Skipped++
			continue
		case err != nil:
			return fmt.Errorf("run %s of %s: %w", run.Run, run.Agent, err)
		case !term.json:
			showReplay(term, replay)
		}
		report.add(replay)
	}
	if len(report.Replays) == 0 { // trying nothing must not pass in CI
		return failure(exitNotFound, "there is no completed run on record to replay")
	}
	err = term.done(report, "Replayed %s: %d with other calls, %d with another answer, %d newly failed. "+
		"They cost %s then, and %s now.", count(len(report.Replays), "turn"), report.CallsDiffer, report.AnswersDiffer,
		report.NewlyFailed, microDollars(report.RecordedMicroUSD), microDollars(report.ReplayedMicroUSD))
	differs := report.NewlyFailed > 0 || report.CallsDiffer > 0 && c.FailOn != "errors" ||
		report.AnswersDiffer > 0 && c.FailOn == "any"
	if err == nil && differs {
		return failure(exitDiffers, "the replay differs from the record")
	}
	return err
}

// choose returns the runs to replay, newest first.
func (c *replayCommand) choose(ctx context.Context, api *client.Client) (runs []protocol.RecordedRun, _ error) {
	run := protocol.RecordedRun{Agent: c.Agent, Conversation: c.Conversation, Run: c.RunID}
	switch {
	case (c.Agent == "") == (c.Template == ""), c.Template != "" && run != protocol.RecordedRun{}:
		return nil, failure(exitUsage, "give an agent, or else --template with no --run or --conversation")
	case c.Last < 1 || c.Last > protocol.MaxPageSize:
		return nil, failure(exitUsage, "--last must be from 1 to %d", protocol.MaxPageSize)
	case c.Template != "":
		return api.TemplateRuns(ctx, c.Template, c.Last)
	case c.RunID != "":
		return append(runs, run), nil
	}
	for page := (protocol.PageBack{}); ; {
		got, err := api.Runs(ctx, run.Target(), page)
		for _, each := range got.Runs {
			if each.Status == protocol.RunCompleted && len(runs) < c.Last {
				run.Run = each.ID
				runs = append(runs, run)
			}
		}
		if err != nil || got.Next == nil || len(runs) == c.Last {
			return runs, err
		}
		page.Before = *got.Next
	}
}

func microDollars(micro int64) string { return dollars(float64(micro) / 1e6) }

func showReplay(term console, r protocol.Replay) {
	verdict, where := "same", string(r.Agent)
	if r.CallsDiffer || r.AnswerDiffers {
		verdict = "DIFFERS"
	}
	if r.Conversation != "" {
		where += " -c " + r.Conversation
	}
	term.say("%-7s %s, run %s, %s then and %s now: %s", verdict, where, r.Run, microDollars(r.Recorded.CostMicroUSD),
		microDollars(r.Replayed.CostMicroUSD), clip(r.Message, 60))
	showTake(term, "  -", r.Recorded, r.AnswerDiffers)
	showTake(term, "  +", r.Replayed, r.AnswerDiffers)
}

// showTake prints what the other take does not have.
func showTake(term console, mark string, take protocol.Take, answerDiffers bool) {
	for _, call := range take.Calls {
		if call.Differs {
			term.say("%s step %d calls %s %s", mark, call.Step, call.Name, call.Arguments)
		}
	}
	switch {
	case !answerDiffers:
	case take.Error != nil:
		term.labelled(mark+" fails:", take.Error.Message)
	default:
		term.labelled(mark+" answers:", take.Answer)
	}
}
