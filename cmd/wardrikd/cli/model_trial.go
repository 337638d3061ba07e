package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

// modelTrial tries a model through an agent, so that it meets the endpoints, keys and adapters that any agent would.
// Each check says what it saw, or why the model failed it.
type modelTrial struct {
	api        *client.Client
	agent      protocol.AgentID
	definition protocol.Definition
	timeout    time.Duration
	answers    []protocol.EventData // of the model calls that were answered
}

// quoted is how much of an answer a finding shows.
const quoted = 80

func (t *modelTrial) text(ctx context.Context) (string, error) {
	began := time.Now()
	reply, _, err := t.ask(ctx, "text", protocol.Ask{Content: "Say hello."})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("answered %q in %s", clip(reply.Text, quoted), time.Since(began).Round(time.Millisecond)), nil
}

// tools has the model fetch a number that it cannot guess, which shows that both the call and its result get through.
func (t *modelTrial) tools(ctx context.Context) (string, error) {
	number := strconv.Itoa(100 + rand.IntN(900))
	definition := t.definition
	definition.Tools = []string{"files/read_file"}
	if _, err := t.api.Define(ctx, t.agent, definition); err != nil {
		return "", err
	}
	if err := t.api.WriteFile(ctx, t.agent, "code.txt", "The code is "+number+"."); err != nil {
		return "", err
	}
	reply, run, err := t.ask(ctx, "tools", protocol.Ask{Content: "Call read_file with the path code.txt, and tell me the code."})
	switch {
	case err != nil && run.ToolCalls > 0:
		return "", fmt.Errorf("after its call of the tool: %w", err)
	case err != nil:
		return "", err
	case run.ToolCalls == 0:
		return "", fmt.Errorf("it made no call, and answered %q: the model, or its server's chat template, may not know tools",
			clip(reply.Text, quoted))
	case run.ToolErrors == run.ToolCalls:
		return "", errors.New("it made a call, but not with the name and arguments that it was given")
	case !strings.Contains(reply.Text, number):
		return "", fmt.Errorf("it called the tool, but its answer %q lacks the result, %s", clip(reply.Text, quoted), number)
	}
	return "called a tool, and answered from its result", nil
}

func (t *modelTrial) output(ctx context.Context) (string, error) {
	const schema = `{"type": "object", "properties": {"even": {"type": "boolean"}},
		"required": ["even"], "additionalProperties": false}`
	if _, err := t.api.Define(ctx, t.agent, t.definition); err != nil { // with no tools, which may be what fails
		return "", err
	}
	before := len(t.answers)
	ask := protocol.Ask{Content: "Is 4 even?", Output: &protocol.Output{Schema: json.RawMessage(schema)}}
	reply, _, err := t.ask(ctx, "output", ask)
	if err != nil {
		return "", err
	}
	if len(reply.Output) == 0 {
		return "", errors.New("the run gave no checked value: a node may be of an older release")
	}
	return fmt.Sprintf("%s fitted the schema, in %s", reply.Output, count(len(t.answers)-before, "call")), nil
}

func (t *modelTrial) metering(context.Context) (string, error) {
	var input, output, microUSD int64
	source := ""
	for _, answer := range t.answers {
		if answer.Usage == nil || answer.Usage.Estimated || answer.Usage.InputTokens == 0 {
			return "", errors.New("the server did not report the tokens of every call, so budgets would count estimates")
		}
		input, output = input+answer.Usage.InputTokens, output+answer.Usage.OutputTokens
		if answer.Cost != nil {
			microUSD, source = microUSD+answer.Cost.MicroUSD, answer.Cost.Source
		}
	}
	tokens := fmt.Sprintf("%d tokens in and %d out over %s", input, output, count(len(t.answers), "call"))
	if source == "" {
		return tokens + "; unpriced, so a budget in dollars needs its rates under prices in Settings", nil
	}
	return fmt.Sprintf("%s; $%.6f, priced by the %s", tokens, float64(microUSD)/1e6, source), nil
}

// ask sends a message to a new conversation. Anything short of a completed run is an error.
func (t *modelTrial) ask(ctx context.Context, conversation string, ask protocol.Ask) (protocol.Reply, protocol.Run, error) {
	target := protocol.Target{Agent: t.agent, Conversation: conversation}
	limited, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	reply, runErr := t.api.Reply(limited, target, protocol.ReplyRequest{Ask: ask})
	switch {
	case runErr != nil && limited.Err() != nil:
		return reply, protocol.Run{}, fmt.Errorf("no whole answer came within %s: --timeout gives it longer", t.timeout)
	case runErr == nil && reply.Status != protocol.RunCompleted:
		runErr = errors.New("the run waits for a person, because of a policy or budget that Settings imposes")
	case reply.Error != nil:
		runErr = fmt.Errorf("%s: %s", reply.Error.Type, reply.Error.Message)
	}
	run, err := t.review(ctx, target)
	return reply, run, cmp.Or(runErr, err)
}

// review notes the answers in a conversation, and returns its one run.
func (t *modelTrial) review(ctx context.Context, target protocol.Target) (protocol.Run, error) {
	log, err := t.api.Events(ctx, target, protocol.EventQuery{})
	if err != nil {
		return protocol.Run{}, err
	}
	for _, event := range log.Events {
		data, err := event.Decode()
		if err != nil {
			return protocol.Run{}, err
		}
		reported := data.Usage != nil && !data.Usage.Estimated // as of an answer that did not fit its schema
		if event.Type == protocol.EventMessageCompleted && (data.Status == "ok" || reported) {
			t.answers = append(t.answers, data)
		}
	}
	runs, err := t.api.Runs(ctx, target, protocol.PageBack{})
	if err != nil || len(runs.Runs) == 0 {
		return protocol.Run{}, err
	}
	return runs.Runs[0], nil
}
