//go:build linux

package work

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/lab"
	"github.com/wardrikd/wardrik/protocol"
)

const (
	sharers = 4
	// sharedBudget lasts for long enough that faults strike while it is being spent.
	sharedBudget = 150 * (inputTokens + outputTokens)
)

func sharer(i int) string { return fmt.Sprint("pool", i) }

// sharedCap is imposed on the sharers. It denies, so that nobody grants more.
func sharedCap() []protocol.Imposed {
	limit := &protocol.Budget{Tokens: new(int64(sharedBudget)), Per: "total", OnExhausted: "deny"}
	return []protocol.Imposed{{
		Policy: protocol.Policy{Budget: limit}, Resources: []string{"deployment/agent/pool*"}, Shared: true,
	}}
}

// share keeps an agent drawing on the shared budget.
func (a *actor) share(agent string) {
	d := talker(true)
	d.Policy.Budget, d.ModelOptions.MaxTokens = nil, new(inputTokens+outputTokens)
	a.establish(agent, d)
	for lab.Sleep(a.ctx, 200*time.Millisecond) {
		a.ask(agent)
		a.seeThrough(agent)
	}
}

func (w *Work) collectShared(ctx context.Context) error {
	var got struct{ Budgets []protocol.SharedBudget }
	if err := w.patiently(ctx, w.lab.Members()[0], "/v1/budgets", &got); err != nil {
		return err
	}
	for _, use := range got.Budgets {
		budget := history.SharedBudget{
			Tokens: sharedBudget, Reserved: use.Reserved.Tokens,
			Spent: history.Spend{Tokens: use.Spent.Tokens, MicroUSD: int64(math.Round(use.Spent.USD * 1e6))},
		}
		for i := range sharers {
			budget.Agents = append(budget.Agents, sharer(i))
		}
		w.recorder.With(func(h *history.History) { h.Shared = append(h.Shared, budget) })
	}
	return nil
}
