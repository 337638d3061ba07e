package check

import (
	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
	"github.com/wardrikd/wardrik/protocol"
)

// handover is what the two logs say of one call of a subagent.
type handover struct {
	result   string // the status of the parent's call
	messages int    // that the child got
	ending   protocol.EventType
	// withdrawn means that the child was cancelled by its parent.
	withdrawn bool
	spent     history.Spend
}

// delegation: each call of a subagent gives its child one message. The call's result agrees with how the child ended,
// and a child is withdrawn only from a call that was given up. A parent's runs include each result's cost once.
func delegation(h *history.History, fail report) {
	for _, parent := range h.Agents {
		var least, most history.Spend
		for id, c := range handovers(h, parent) {
			taken, completed := c.result == "ok" || c.result == "tool_error", c.ending == protocol.EventRunCompleted
			switch {
			case c.messages != 1:
				fail("%s of %s reached its child %d times", id, parent.ID, c.messages)
			case taken && (c.withdrawn || completed != (c.result == "ok")), c.ending == "":
				fail("%s of %s ended as %q, and its child with %q", id, parent.ID, c.result, c.ending)
			}
			most = most.Plus(c.spent)
			if taken {
				least = least.Plus(c.spent)
			}
		}
		if got := parent.Delegated; got.Tokens < least.Tokens || got.Tokens > most.Tokens ||
			got.MicroUSD < least.MicroUSD || got.MicroUSD > most.MicroUSD {
			fail("the runs of %s include %v of subagents, who used from %v to %v", parent.ID, got, least, most)
		}
	}
}

func handovers(h *history.History, parent history.Agent) map[string]*handover {
	all := map[string]*handover{}
	for _, e := range parent.Log {
		if e.Type == protocol.EventToolCallDeferred && e.Delegates {
			all[e.ID] = &handover{}
		} else if e.Type == protocol.EventToolCallCompleted && all[e.ID] != nil {
			all[e.ID].result = e.Status
		}
	}
	for _, child := range h.Agents {
		_, call := history.Split(child.ID)
		c := all[call]
		if child.Parent != parent.ID || c == nil {
			continue
		}
		c.spent = child.Totals
		for _, e := range child.Log {
			switch e.Type {
			case protocol.EventMessageCreated:
				c.messages++
			case protocol.EventRunCompleted, protocol.EventRunFailed, protocol.EventRunCancelled:
				c.ending, c.withdrawn = e.Type, e.Status == "withdrawn"
			}
		}
	}
	return all
}

// results: a deferred call has a result if one was acknowledged, and only if one was sent.
func results(h *history.History, fail report) {
	effects := map[subject]int{}
	for _, agent := range h.Agents {
		for _, e := range agent.Log {
			if e.Type == protocol.EventToolCallCompleted && e.Tool == history.DeferredTool && e.Status == "ok" {
				effects[subject{agent: agent.ID, key: e.ID}]++
			}
		}
	}
	once("result", intents(h, history.Finish), effects, fail)
}
