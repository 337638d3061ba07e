package check

import (
	"testing"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
	"github.com/wardrikd/wardrik/protocol"
)

// delegating adds to a history a parent whose child makes a deferred call, and returns the two.
func delegating(h *history.History) (parent, child *history.Agent) {
	paid := history.Spend{Tokens: 100, MicroUSD: 5}
	h.Agents = append(h.Agents, history.Agent{ID: "p", Delegated: paid, Log: []history.Event{
		{Type: protocol.EventMessageCreated, ID: "m9"},
		{Type: protocol.EventRunStarted, ID: "r8", Messages: []string{"m9"}},
		{Type: protocol.EventToolCallStarted, ID: "call_1", Run: "r8", Delegates: true},
		{Type: protocol.EventToolCallDeferred, ID: "call_1", Delegates: true},
		{Type: protocol.EventToolCallCompleted, ID: "call_1", Status: "ok", Delegates: true},
		{Type: protocol.EventRunCompleted, ID: "r8"},
	}}, history.Agent{ID: "c#call_1", Parent: "p", Runs: []history.Spend{paid}, Totals: paid, Log: []history.Event{
		{Type: protocol.EventMessageCreated, ID: "call_1"},
		{Type: protocol.EventRunStarted, ID: "r9", Messages: []string{"call_1"}},
		{Type: protocol.EventToolCallStarted, ID: "c2", Run: "r9"},
		{Type: protocol.EventToolCallCompleted, ID: "c2", Status: "ok", Tool: history.DeferredTool, Spend: paid},
		{Type: protocol.EventRunCompleted, ID: "r9"},
	}})
	h.Ops = append(h.Ops,
		history.Op{Kind: history.Ask, Agent: "p", Key: "m9", Call: 1, Return: 2, Outcome: history.OK},
		history.Op{Kind: history.Finish, Agent: "c#call_1", Key: "c2", Call: 3, Return: 4, Outcome: history.OK})
	h.Executions = append(h.Executions, history.Execution{Agent: "c#call_1", Call: "c2"})
	parent, child = &h.Agents[len(h.Agents)-2], &h.Agents[len(h.Agents)-1]
	for _, log := range [][]history.Event{parent.Log, child.Log} {
		for i := range log {
			log[i].Sequence = i + 1
		}
	}
	return parent, child
}

// inTree spoils the history that delegating makes.
func inTree(spoil func(h *history.History, parent, child *history.Agent)) func(*history.History) {
	return func(h *history.History) {
		parent, child := delegating(h)
		spoil(h, parent, child)
	}
}

func TestASoundTreePasses(t *testing.T) {
	h := sound()
	delegating(h)
	if found := All(h); len(found) > 0 {
		t.Fatal(found)
	}
}
