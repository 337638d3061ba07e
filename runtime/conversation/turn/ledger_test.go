package turn_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
)

// ledger follows a conversation by what it commits, and fails the test as soon as a promise is broken.
type ledger struct {
	t *testing.T
	// waiting are the runs of admitted messages, oldest first, and run is the one in progress.
	waiting []string
	run     string
	parked  bool
	// open are the subjects that have started and not completed.
	open map[string]bool
	// asked are the interrupts that were shown, and resolved those that were decided.
	asked    map[string]protocol.Interrupt
	resolved map[string]bool
	// finished are the calls that have a result, and approvals counts each call's.
	finished  map[string]bool
	approvals map[string]int
	effects   map[string]bool
	events    []protocol.EventType
	// estimated is what was charged for calls whose outcome was never taken.
	estimated turn.Spend
}

func newLedger(t *testing.T) ledger {
	return ledger{
		t: t, open: map[string]bool{}, asked: map[string]protocol.Interrupt{}, resolved: map[string]bool{},
		finished: map[string]bool{}, approvals: map[string]int{}, effects: map[string]bool{},
	}
}

func (l *ledger) require(ok bool, promise string, about any) {
	if !ok {
		l.t.Helper()
		l.t.Fatalf("broken: %s (%+v)", promise, about)
	}
}

func (l *ledger) record(out turn.Output) {
	var shown turn.Spend
	for _, event := range out.Events {
		l.event(event)
		shown = plus(shown, event.Data)
		if usage := event.Data.Usage; usage != nil && usage.Estimated {
			l.estimated = plus(l.estimated, event.Data)
		}
	}
	l.require(shown == out.Spend, "the events show all that is charged", out.Spend)
	for _, entry := range out.Entries {
		if entry.Role == model.ToolRole {
			id := entry.Parts[0].CallID
			l.require(!l.finished[id], "a call has one result", id)
			l.finished[id] = true
		}
	}
	state := out.State
	l.require(state.Pending() == len(l.waiting) && state.Parked() == l.parked && (state.Run == nil) == (l.run == ""),
		"the status agrees with the log", state)
	isCheck := func(e turn.Effect) bool { return e.Call != nil && e.Call.Wait != nil }
	sent := slices.DeleteFunc(state.Effects(), isCheck)
	l.require(len(sent) <= turn.MaxParallelCalls, "at most 8 calls are in flight", len(sent))
	l.require(len(state.Effects()) == 0 || state.Busy(), "nothing is in flight in a conversation that may sleep", state.Run)
	l.require(state.Busy() || len(state.Awaited()) == 0 || !state.Expiry().IsZero(), "a wait has an alarm", state.Run)
	if l.parked {
		l.require(len(l.open) == len(state.Awaited()), "only calls that await are open while parked", l.open)
	}
	l.require(!l.parked || len(sent) == 0 && len(state.Interrupts()) > 0, "a parked run waits for people alone", state.Run)
}

// plus adds what an event says was used.
func plus(spend turn.Spend, data protocol.EventData) turn.Spend {
	if data.Usage != nil {
		spend.Tokens += data.Usage.InputTokens + data.Usage.OutputTokens
	}
	if data.Cost != nil {
		spend.MicroUSD += data.Cost.MicroUSD
	}
	return spend
}

func (l *ledger) event(e turn.Event) {
	if n := len(l.events); n > 0 && l.events[n-1] == protocol.EventRunDeadlineExceeded {
		l.require(e.Type == protocol.EventRunFailed, "run.failed follows run.deadline_exceeded", e)
	}
	l.events = append(l.events, e.Type)
	if e.Type != protocol.EventMessageCreated && e.Type != protocol.EventRunStarted {
		l.require(e.Run == l.run, "an event belongs to the run in progress", e)
	}
	switch e.Type {
	case protocol.EventMessageCreated:
		l.waiting = append(l.waiting, e.Run)
	case protocol.EventRunStarted:
		l.require(l.run == "" && len(l.waiting) > 0 && l.waiting[0] == e.Run, "each message gets one run, in order", e)
		l.run, l.waiting = e.Run, l.waiting[1:]
	case protocol.EventRunCompleted, protocol.EventRunFailed, protocol.EventRunCancelled:
		l.require(l.run != "", "a run ends once", e)
		l.require(len(l.open) == 0, "every started gets its completed", l.open)
		l.run, l.parked = "", false
	case protocol.EventMessageStarted, protocol.EventToolCallStarted:
		l.require(!l.open[e.Subject] && !l.parked, "nothing starts twice, or while parked", e)
		l.open[e.Subject] = true
	case protocol.EventMessageCompleted, protocol.EventToolCallCompleted:
		if e.Type == protocol.EventMessageCompleted && e.Data.Status == "cancelled" {
			usage := e.Data.Usage
			l.require(usage != nil && usage.Estimated && usage.InputTokens > 0, "an abandoned call is estimated", e)
		}
		l.require(l.open[e.Subject], "only what started completes", e)
		delete(l.open, e.Subject)
	case protocol.EventRunInterrupted, protocol.EventRunResumed:
		l.require(l.parked == (e.Type == protocol.EventRunResumed), "a run parks and resumes in turn", e)
		l.parked = !l.parked
		for _, interrupt := range e.Data.Interrupts {
			l.require(!l.resolved[interrupt.ID], "an interrupt's ID is never used again", interrupt)
			l.asked[interrupt.ID] = interrupt
		}
	case protocol.EventInterruptResolved:
		interrupt, asked := l.asked[e.Data.Interrupt.ID]
		l.require(asked && !l.resolved[interrupt.ID], "an interrupt is shown, and then decided once", e)
		l.require(interrupt.Reason != protocol.InDoubt || e.Data.ResolvedBy.ID != "approval_timeout", "no timer ends an in_doubt", e)
		l.resolved[interrupt.ID] = true
		if e.Data.Decision == protocol.Approved {
			l.approvals[interrupt.ToolCallID]++
		}
	}
}

func (l *ledger) start(effect turn.Effect, prompt func(*turn.ModelCall) []turn.Entry) {
	l.require(!l.effects[effect.Key], "an effect's key is never used again", effect.Key)
	l.effects[effect.Key] = true
	if call := effect.Call; call != nil {
		l.require(l.open["tool_calls/"+call.ID], "tool_call.started is committed before the call goes out", call)
		l.require(!l.finished[call.ID], "a finished call never goes out again", call)
		shown, asked := l.asked[call.ID]
		l.require(!asked || shown.Name == call.Name && string(shown.Arguments) == string(call.Arguments),
			"what runs is what the interrupt showed", call)
		return
	}
	l.checkPrompt(prompt(effect.ModelCall))
}

// checkPrompt is as strict as providers are.
func (l *ledger) checkPrompt(entries []turn.Entry) {
	l.require(len(entries) > 0, "a model is sent something", entries)
	unanswered := map[string]bool{}
	for _, entry := range entries {
		if entry.Role == model.ToolRole {
			l.require(unanswered[entry.Parts[0].CallID], "a result follows its call", entry)
			delete(unanswered, entry.Parts[0].CallID)
			continue
		}
		l.require(len(unanswered) == 0, "results come before any other message", entry)
		for _, part := range entry.Parts {
			if part.Kind == model.ToolCall {
				unanswered[part.CallID] = true
			}
		}
	}
	l.require(len(unanswered) == 0, "each call has a result", slices.Sorted(maps.Keys(unanswered)))
}
