package check

import (
	"slices"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
	"github.com/wardrikd/wardrik/protocol"
)

// sharedSpend: a shared budget's meter agrees with its agents' events, nothing stays reserved, and the calls that were
// answered pass the cap by less than one of them. Calls that were lost are metered late, so they are not held to it.
func sharedSpend(h *history.History, fail report) {
	for _, budget := range h.Shared {
		var ofEvents history.Spend
		var answered, largest int64
		for _, agent := range h.Agents {
			if !slices.Contains(budget.Agents, agent.ID) {
				continue
			}
			for _, e := range agent.Log {
				ofEvents = ofEvents.Plus(e.Spend)
				if e.Type == protocol.EventMessageCompleted && e.Status == "ok" {
					answered, largest = answered+e.Spend.Tokens, max(largest, e.Spend.Tokens)
				}
			}
		}
		if budget.Spent != ofEvents {
			fail("%v spent %v by their events, and %v by their shared meter", budget.Agents, ofEvents, budget.Spent)
		}
		if budget.Reserved != 0 {
			fail("%v have %d tokens reserved, with no call in flight", budget.Agents, budget.Reserved)
		}
		if answered-largest >= budget.Tokens {
			fail("%v were answered for %d tokens, on a shared budget of %d", budget.Agents, answered, budget.Tokens)
		}
	}
}
