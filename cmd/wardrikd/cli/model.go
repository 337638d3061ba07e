package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

type modelCommands struct {
	Check modelCheckCommand `cmd:"" help:"Say whether text, tools, output and metering work with a model, and why not."`
}

type modelCheckCommand struct {
	Model     string        `arg:"" help:"The model, as endpoint:model."`
	Owner     string        `help:"Use the keys and endpoints of this org's or person's agents: acme, or acme/@maria."`
	Effort    string        `help:"The reasoning_effort to ask for."`
	MaxTokens int           `default:"4096" help:"The most tokens in each answer, reasoning included."`
	Timeout   time.Duration `default:"2m" help:"How long each check may take."`
	clientFlags
}

func (modelCheckCommand) Help() string {
	return `It defines an agent, has it make about four short model calls, and forgets it. Exits with 1 if a check fails.

	wardrikd model check anthropic:claude-haiku-4-5
	wardrikd model check local:qwen3 --owner acme`
}

// finding is how one check went.
type finding struct {
	Check  string `json:"check"`
	Result string `json:"result"`
	Detail string `json:"detail"`
}

const (
	checkOK      = "ok"
	checkFailed  = "failed"
	checkSkipped = "skipped"
)

func (c *modelCheckCommand) Run(ctx context.Context, term console, api *client.Client) (err error) {
	if c.Timeout <= 0 {
		return failure(exitUsage, "--timeout must be above 0")
	}
	trial := modelTrial{
		api: api, timeout: c.Timeout,
		agent: protocol.AgentID(path.Join(c.Owner, "model-check-"+strings.ToLower(rand.Text()[:10]))),
		definition: protocol.Definition{
			Model: c.Model, Description: "Made by wardrikd model check, which removes it.",
			ModelOptions:  &protocol.ModelOptions{MaxTokens: &c.MaxTokens, ReasoningEffort: c.Effort},
			Retries:       &protocol.Retries{Attempts: new(0), OnExhausted: "fail"},
			MaxIterations: new(protocol.Limit(4)),
		},
	}
	// Once sent, the definition may be stored, so an interrupt waits for the answer and then removes the agent.
	if _, err := api.Define(context.WithoutCancel(ctx), trial.agent, trial.definition); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, trial.forget(ctx)) }()

	findings := trial.run(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	failed := slices.ContainsFunc(findings, func(f finding) bool { return f.Result == checkFailed })
	err = term.result(fields{"model": c.Model, "ok": !failed, "checks": findings}, func() {
		list(term, findings, "", row{"CHECK", "RESULT", "DETAIL"}, func(f finding) row {
			return row{f.Check, f.Result, f.Detail}
		})
	})
	if err == nil && failed {
		return failure(exitFailed, "%s did not pass every check", c.Model)
	}
	return err
}

func (t *modelTrial) run(ctx context.Context) (findings []finding) {
	for _, check := range []struct {
		name string
		try  func(context.Context) (string, error)
	}{{"text", t.text}, {"tools", t.tools}, {"output", t.output}, {"metering", t.metering}} {
		if len(findings) > 0 && findings[0].Result == checkFailed {
			findings = append(findings, finding{check.name, checkSkipped, "text must work first"})
		} else if detail, err := check.try(ctx); err != nil {
			findings = append(findings, finding{check.name, checkFailed, err.Error()})
		} else {
			findings = append(findings, finding{check.name, checkOK, detail})
		}
	}
	return findings
}

// forget removes the agent, even after an interrupt.
func (t *modelTrial) forget(ctx context.Context) error {
	if err := t.api.Forget(context.WithoutCancel(ctx), t.agent); err != nil {
		return fmt.Errorf("%w: remove what is left with `wardrikd agent forget %s`", err, shellWord(string(t.agent)))
	}
	return nil
}
