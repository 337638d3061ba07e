package turn_test

import (
	"time"

	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// awaiting is the outcome of a call that is deferred, has become a task, or is held.
func (s *simulation) awaiting() tool.Outcome {
	return pick(s,
		tool.Outcome{Fate: tool.Awaiting, Receiver: "acme"},
		tool.Outcome{Fate: tool.Awaiting, Handle: "task", CheckAfter: new(20 * time.Second)},
		tool.Outcome{Fate: tool.Awaiting, Handle: "held", Running: true, CheckAfter: new(time.Duration)},
	)
}

// postResult brings the result of any open call, whether it is early, in time, late or was never sent.
func (s *simulation) postResult() {
	if s.isDue() && s.oneIn(2) { // else the result overtakes the alarm
		s.ring()
		return
	}
	call := pick(s, s.head.Run.Calls...)
	result := turn.Resolved{ID: call.ID, Outcome: tool.Outcome{Fate: tool.Answered, Text: s.text()}}
	if !call.TakesResult(s.store.Time) {
		if !s.isDue() { // the alarm might send it again, and then it would take the result
			s.ignore(result)
		}
		return
	}
	s.ledger.require(s.calls[call.ID] != nil, "only a call that was sent out takes a result", call)
	s.feed(result)
	s.ledger.require(s.ledger.finished[call.ID], "a result in time ends its call", call)
	s.stale = append(s.stale, result)
}

// noteStale leaves out the outcomes of a sending that now awaits its result, since those of its checks count.
func (s *simulation) noteStale(input turn.Input) {
	if ended, ok := input.(turn.CallEnded); ok {
		if call, _ := s.head.Call(ended.ID); call.Wait != nil {
			return
		}
	}
	s.stale = append(s.stale, input)
}
