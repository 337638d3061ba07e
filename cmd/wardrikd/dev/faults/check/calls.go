package check

import (
	"slices"
	"time"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
	"github.com/wardrikd/wardrik/protocol"
)

// call is what a log says of one tool call.
type call struct {
	approvals []string // the interrupts that were approved, in order
	unspent   bool     // whether no start has used the last of them
	approved  int      // starts that had an approval of their own
	sends     int      // starts and retries
	answered  bool
	disowned  int // sends that are said not to have left
}

// calls: no tool runs unless its start is committed. One that changes things runs
// only after an approval, and once for each. What the log says ran, did.
func calls(h *history.History, fail report) {
	logged := map[subject]*call{}
	for _, agent := range h.Agents {
		readCalls(agent, logged)
	}
	ran := map[subject][]history.Execution{}
	for _, x := range h.Executions {
		s := subject{agent: x.Agent, key: x.Call}
		ran[s] = append(ran[s], x)
	}
	for s, c := range logged {
		if c.answered && len(ran[s]) == 0 {
			fail("%s of %s has a result, and never ran", s.key, s.agent)
		}
	}
	decided := intents(h, history.Decide)
	for s, executions := range ran {
		c, first := logged[s], executions[0]
		switch {
		case c == nil || len(executions) > c.sends-c.disowned:
			fail("%s %s of %s ran %d times, which is more than its log admits",
				first.Tool, s.key, s.agent, len(executions))
		case first.Once && len(executions) > c.approved:
			fail("%s %s of %s ran %d times on %d approvals", first.Tool, s.key, s.agent, len(executions), c.approved)
		case first.Once:
			for i, at := range times(executions) {
				approval := decided[subject{s.agent, c.approvals[i], string(protocol.Approved)}]
				if at < approval.sent {
					fail("%s %s of %s ran at %v, and was approved at %v", first.Tool, s.key, s.agent, at, approval.sent)
				}
			}
		}
	}
}

func times(executions []history.Execution) (at []time.Duration) {
	for _, x := range executions {
		at = append(at, x.At)
	}
	slices.Sort(at)
	return at
}

func readCalls(agent history.Agent, into map[subject]*call) {
	of := func(id string) *call {
		s := subject{agent: agent.ID, key: id}
		if into[s] == nil {
			into[s] = &call{}
		}
		return into[s]
	}
	about := map[string]string{} // by interrupt, its call
	for _, e := range agent.Log {
		if e.Delegates { // no worker runs it
			continue
		}
		switch e.Type {
		case protocol.EventRunInterrupted:
			for interrupt, id := range e.Interrupts {
				about[interrupt] = id
			}
		case protocol.EventInterruptResolved:
			if id := about[e.ID]; id != "" && e.Status == string(protocol.Approved) {
				c := of(id)
				c.approvals, c.unspent = append(c.approvals, e.ID), true
			}
		case protocol.EventToolCallStarted:
			c := of(e.ID)
			c.sends++
			if c.unspent {
				c.approved, c.unspent = c.approved+1, false
			}
		case protocol.EventToolCallRetrying:
			of(e.ID).sends++
		case protocol.EventToolCallCompleted:
			if c := of(e.ID); e.Status == "ok" {
				c.answered = true
			} else if e.Status == "not_run" || e.Status == "invalid_call" {
				c.disowned++
			}
		}
	}
}
