//go:build linux

package work

import (
	"context"
	"math/rand/v2"
	"net/http"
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
				Agent: history.Name(string(call.Target.Agent), call.Target.Conversation),
				Call:  call.IdempotencyKey, Tool: name, Once: len(hints) == 0, At: a.recorder.Now(),
			}
			if !a.soaking {
				a.recorder.With(func(h *history.History) { h.Executions = append(h.Executions, ran) })
			}
			call.SetCost(0.000007)
			lab.Sleep(ctx, rand.N(40*time.Millisecond))
			if "workers/"+name == history.DeferredTool {
				a.spawn(&a.servants, "finisher", func(a *actor) { a.finish(ran) })
				return "", client.ErrDeferred
			}
			return "done", nil
		}, hints...)
	}
	err := a.connect(first).Serve(a.ctx, tool("refund"), tool("lookup", client.ReadOnly),
		tool("reserve", client.Idempotent), tool("export", client.Idempotent))
	a.gaveUp(err)
}

// finish posts a deferred call's result through any node, at times before the deferral has been committed.
func (a *actor) finish(ran history.Execution) {
	lab.Sleep(a.ctx, rand.N[time.Duration](2)*rand.N(500*time.Millisecond))
	a.sendUntilAnswered(write(history.Op{Kind: history.Finish, Agent: ran.Agent, Key: ran.Call}, http.MethodPost,
		agentPath(ran.Agent, "/calls/"+ran.Call+"/result"), client.ResultOf("done", nil)))
}

// gaveUp records that the Go client stopped trying, which no fault should make it do.
func (a *actor) gaveUp(err error) {
	if err != nil && a.ctx.Err() == nil {
		a.record(history.Op{
			Kind: history.GiveUp, Key: a.name, Call: a.recorder.Now(), Outcome: history.Refused, Error: err.Error(),
		})
	}
}
