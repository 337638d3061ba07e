package check

import (
	"strings"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
	"github.com/wardrikd/wardrik/protocol"
)

// clocks: each due time was asked, busy or missed exactly once, and each firing that asked sent one message.
func clocks(h *history.History, fail report) {
	for _, agent := range h.Agents {
		asked, sent := 0, 0
		for _, e := range agent.Log {
			switch {
			case e.Type == protocol.EventTriggerFired && e.Status == "asked":
				asked++
			case e.Type == protocol.EventMessageCreated && strings.HasPrefix(e.ID, "msg_"):
				sent++
			}
		}
		if asked != sent {
			fail("the triggers of %s asked %d times, and sent %d messages", agent.ID, asked, sent)
		}
		for _, clock := range h.Clocks {
			if clock.Agent != agent.ID {
				continue
			}
			if due, used := int(clock.To.Sub(clock.From)/time.Second), timesUsed(agent.Log, clock); used != due {
				fail("%s came due %d times, and its log accounts for %d", agent.ID, due, used)
			}
		}
	}
}

func timesUsed(log []history.Event, clock history.Clock) (used int) {
	for _, e := range log {
		if e.Type == protocol.EventTriggerFired && clock.First <= e.Sequence && e.Sequence <= clock.Last {
			used += max(e.Missed, 1)
		}
	}
	return used
}

// spend: the events, the runs, their totals and the meter agree, and no model call starts on a spent budget.
func spend(h *history.History, fail report) {
	sharedSpend(h, fail)
	for _, agent := range h.Agents {
		var ofEvents, ofRuns history.Spend
		allowed, gates := agent.Budget, map[string]bool{}
		// An approval lets its run make one billed call, even if the last one overshot by more than it grants.
		var approvedRun string
		for _, e := range agent.Log {
			for interrupt, call := range e.Interrupts {
				gates[interrupt] = call == ""
			}
			if e.Type == protocol.EventInterruptResolved && gates[e.ID] && e.Status == string(protocol.Approved) {
				allowed, approvedRun = allowed+agent.Budget, e.Run
			}
			approved := approvedRun != "" && approvedRun == e.Run
			if e.Type == protocol.EventMessageStarted && agent.Budget > 0 && ofEvents.Tokens >= allowed && !approved {
				fail("event %d of %s calls the model with %d of %d tokens spent",
					e.Sequence, agent.ID, ofEvents.Tokens, allowed)
			}
			if e.Type == protocol.EventMessageCompleted && e.Spend.Tokens > 0 {
				approvedRun = ""
			}
			ofEvents = ofEvents.Plus(e.Spend)
		}
		for _, run := range agent.Runs {
			ofRuns = ofRuns.Plus(run)
		}
		metered := ofRuns
		for _, other := range h.Agents {
			if id, conversation := history.Split(other.ID); id == agent.ID && conversation != "" {
				metered = metered.Plus(other.Totals)
			}
		}
		if ofRuns != ofEvents || agent.Totals != ofRuns || agent.Meter != nil && *agent.Meter != metered {
			fail("%s spent %v by its runs, %v by its events, %v by its totals and %v by its meter",
				agent.ID, ofRuns, ofEvents, agent.Totals, agent.Meter)
		}
	}
}
