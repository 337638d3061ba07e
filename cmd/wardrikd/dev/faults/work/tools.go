//go:build linux

package work

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/lab"
	"github.com/wardrikd/wardrik/http/client"
)

// connect returns the Go client, set to begin with the machine at an index.
func (a *actor) connect(first int) *client.Client {
	var urls []string
	for _, m := range a.lab.Machines {
		urls = append(urls, m.URL())
	}
	first %= len(urls)
	c, err := client.New(client.Options{
		URLs: slices.Concat(urls[first:], urls[:first]), Token: a.token, HTTPClient: a.http, RetryFor: time.Hour,
	})
	if err != nil {
		panic(err) // the options are the suite's own
	}
	return c
}

// serveTools is a worker whose tools record each time that they run.
func (a *actor) serveTools(first int) {
	tool := func(name string, hints ...client.Hint) client.Tool {
		return client.NewTool(name, "Counts its executions.", func(ctx context.Context, _ struct{}) (string, error) {
			call := client.CallOf(ctx)
			ran := history.Execution{
				Agent: string(call.Target.Agent), Call: call.IdempotencyKey, Tool: name, Once: len(hints) == 0,
				At: a.recorder.Now(),
			}
			if !a.soaking {
				a.recorder.With(func(h *history.History) { h.Executions = append(h.Executions, ran) })
			}
			call.SetCost(0.000007)
			lab.Sleep(ctx, rand.N(40*time.Millisecond))
			return "done", nil
		}, hints...)
	}
	err := a.connect(first).Serve(a.ctx, tool("refund"), tool("lookup", client.ReadOnly),
		tool("reserve", client.Idempotent))
	a.gaveUp(err)
}

// gaveUp records that the Go client stopped trying, which no fault should make it do.
func (a *actor) gaveUp(err error) {
	if err != nil && a.ctx.Err() == nil {
		a.record(history.Op{
			Kind: history.GiveUp, Key: a.name, Call: a.recorder.Now(), Outcome: history.Refused, Error: err.Error(),
		})
	}
}
