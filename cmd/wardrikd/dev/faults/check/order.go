package check

import (
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
	"github.com/wardrikd/wardrik/protocol"
)

// order: a decision is logged after every decision and message that was acknowledged before it was sent, and before
// every one that was sent after it was acknowledged.
func order(h *history.History, fail report) {
	asked, decided := intents(h, history.Ask), intents(h, history.Decide)
	for _, agent := range h.Agents {
		var latest string // of those so far, the last to be sent
		var latestSent time.Duration
		for _, e := range agent.Log {
			var i intent
			switch e.Type {
			case protocol.EventMessageCreated:
				i = asked[subject{agent: agent.ID, key: e.ID}]
			case protocol.EventInterruptResolved:
				i = decided[subject{agent.ID, e.ID, e.Status}]
			}
			if i.acknowledged != 0 && i.acknowledged < latestSent {
				fail("%s has %s after %s, which was sent once it had been acknowledged", agent.ID, e.ID, latest)
			}
			if i.sent > latestSent {
				latest, latestSent = e.ID, i.sent
			}
		}
	}
}

// cancels: an acknowledged cancel has ended the run that its client saw parked. So the interrupt that it waited on is
// never settled by a decision that was sent afterwards.
func cancels(h *history.History, fail report) {
	cancelled, decided := intents(h, history.Cancel), intents(h, history.Decide)
	for _, agent := range h.Agents {
		for _, e := range agent.Log {
			if e.Type != protocol.EventInterruptResolved {
				continue
			}
			at := cancelled[subject{agent: agent.ID, key: e.ID}].acknowledged
			if sent := decided[subject{agent.ID, e.ID, e.Status}].sent; at != 0 && sent > at {
				fail("%s of %s was %s at %v, though its run was cancelled at %v", e.ID, agent.ID, e.Status, sent, at)
			}
		}
	}
}
