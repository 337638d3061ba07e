//go:build linux

package work

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/lab"
	"github.com/wardrikd/wardrik/protocol"
)

const (
	soakRetention = 30 * time.Second
	soakPace      = 3 * time.Second
)

// StartSoak starts clients that each keep one agent, and use it every few seconds. Now and then one also
// uses a new agent, and forgets it. Nothing is recorded.
func (w *Work) StartSoak(clients int) error {
	w.soaking = true
	if err := w.prepare(new(soakRetention.Hours() / 24)); err != nil {
		return err
	}
	for i := range clients {
		w.spawn(&w.clients, fmt.Sprint("t", i), func(a *actor) {
			kept := fmt.Sprint("kept", i)
			a.establish(kept, ticker(i%2 == 0))
			for a.pause(2 * soakPace) {
				a.use(kept)
				a.clear(kept) // a history stays until it is cleared
				if a.chance(10) {
					a.useAndForget("soak" + a.unique())
				}
			}
		})
	}
	return nil
}

func ticker(paid bool) protocol.Definition {
	d := talker(paid)
	d.Triggers = []protocol.Trigger{{Name: "tick", Every: "1s", Prompt: "tick", Overlap: "skip"}}
	return d
}

func (a *actor) use(agent string) {
	for range 3 {
		a.ask(agent)
	}
	a.seeThrough(agent)
}

func (a *actor) useAndForget(agent string) {
	a.establish(agent, ticker(a.chance(50)))
	// The stream ends when the agent is forgotten.
	events, err := a.connect(a.IntN(a.lab.Nodes)).Follow(a.ctx, protocol.Target{Agent: protocol.AgentID(agent)},
		protocol.EventQuery{})
	if err == nil {
		a.clients.running.Go(func() {
			for _, ended := range events {
				if ended != nil {
					return
				}
			}
		})
	}
	a.use(agent)
	a.sendUntilAnswered(write(history.Op{Kind: "forget", Agent: agent}, http.MethodDelete, agentPath(agent, ""), nil))
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.budgets, agent)
}

// Metrics returns a node's metrics, by name and labels.
func (w *Work) Metrics(ctx context.Context, node *lab.Machine) (map[string]float64, error) {
	var text string
	if err := w.patiently(ctx, node, "/metrics", &text); err != nil {
		return nil, err
	}
	metrics := map[string]float64{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if number, err := strconv.ParseFloat(value, 64); err == nil {
			metrics[name] = number
		}
	}
	return metrics, nil
}
