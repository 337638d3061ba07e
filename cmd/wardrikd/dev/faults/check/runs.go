package check

import (
	"fmt"
	"maps"
	"slices"

	"github.com/wardrikd/wardrik/cmd/wardrikd/dev/faults/history"
	"github.com/wardrikd/wardrik/protocol"
)

// runs: each message gets one run, in order and one at a time. Each run ends
// once, having completed all that it started, and none is left when all is quiet.
func runs(h *history.History, fail report) {
	for _, agent := range h.Agents {
		c := conversation{open: map[string]bool{}}
		var err error
		for _, e := range agent.Log {
			if err = c.take(e); err != nil {
				fail("event %d of %s, %s: %v", e.Sequence, agent.ID, e.Type, err)
				break
			}
		}
		if err == nil && (c.run != "" || len(c.queue) > 0 || agent.Busy) {
			fail("%s is stuck: its run is %q, and %d messages wait", agent.ID, c.run, len(c.queue))
		}
	}
}

// conversation is what a log has said so far.
type conversation struct {
	queue []string
	run   string
	open  map[string]bool // answers and calls
}

func (c *conversation) take(e history.Event) error {
	switch e.Type {
	case protocol.EventMessageCreated:
		c.queue = append(c.queue, e.ID)
	case protocol.EventRunStarted:
		if c.run != "" {
			return fmt.Errorf("run %s has not ended", c.run)
		}
		if len(c.queue) == 0 || !slices.Equal(e.Messages, c.queue[:1]) {
			return fmt.Errorf("it answers %v, and the queue is %v", e.Messages, c.queue)
		}
		c.run, c.queue = e.ID, c.queue[1:]
	case protocol.EventMessageStarted, protocol.EventToolCallStarted:
		if e.Run != c.run || c.open[e.ID] {
			return fmt.Errorf("%s is outside its run, or has started already", e.ID)
		}
		c.open[e.ID] = true
	case protocol.EventMessageCompleted, protocol.EventToolCallCompleted:
		if !c.open[e.ID] {
			return fmt.Errorf("%s is not under way", e.ID)
		}
		delete(c.open, e.ID)
	case protocol.EventRunCompleted, protocol.EventRunFailed, protocol.EventRunCancelled:
		if e.ID != c.run {
			return fmt.Errorf("run %s is not under way", e.ID)
		}
		if len(c.open) > 0 {
			return fmt.Errorf("%v never completed", slices.Sorted(maps.Keys(c.open)))
		}
		c.run = ""
	}
	return nil
}
