package turn

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// Wait is the state of a call that has arrived, and whose result comes later. It needs nothing in
// flight, so the conversation can sleep, move and fail over without putting the call in doubt.
//
// A source enters it with an outcome whose fate is tool.Awaiting. Resolved ends it, and so does the outcome of a check.
type Wait struct {
	// Since is when the call was sent. At Until it is settled by its hints, as a lost call is.
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// Handle is the source's own name for the work.
	Handle string `json:"handle,omitempty"`
	// Running means that the tool has not answered at all: a node holds the call open.
	Running bool `json:"running,omitempty"`
	// CheckAt is when to ask the source how the work stands. It is zero if the result will be brought.
	CheckAt time.Time `json:"check_at,omitzero"`
	// Checks numbers each asking. While one is in flight, the call's Sent is set.
	Checks int `json:"checks,omitempty"`
}

// await makes a call wait for its result. A first wait counts from since.
func (m *machine) await(call *Call, since time.Time, outcome tool.Outcome) {
	if m.Level < capability.Level2 {
		m.doubt(call, "it deferred its result, which needs every node of the cluster to be upgraded", 0)
		return
	}
	var wait Wait
	if call.Wait != nil {
		wait = *call.Wait
	} else {
		limit := cmp.Or(m.Plan.ToolOptions.Timeout(call.Name), outcome.Within, tool.DefaultTimeout)
		wait = Wait{Since: since, Until: since.Add(limit)}
	}
	wait.Handle, wait.Running, wait.CheckAt = outcome.Handle, outcome.Running, time.Time{}
	if outcome.CheckAfter != nil {
		wait.CheckAt = m.Now.Add(*outcome.CheckAfter)
	}
	if !wait.Running && (call.Wait == nil || call.Wait.Running) {
		data := protocol.EventData{Tool: call.tool(), Until: wait.Until}
		if outcome.CostMicroUSD != nil {
			data.Cost = &protocol.Cost{MicroUSD: *outcome.CostMicroUSD, Source: "tool"}
			m.charge(model.Usage{}, data.Cost)
		}
		m.emit(protocol.EventToolCallDeferred, call.subject(), data)
	}
	call.Wait, call.Receiver = &wait, cmp.Or(outcome.Receiver, call.Receiver)
	call.Hints.Outside = call.Hints.Outside || outcome.Outside
}

// Resolved brings the result of a call that was sent out. It may come before the outcome that
// would have made the call wait. It does nothing unless the call TakesResult.
type Resolved struct {
	ID      string
	Outcome tool.Outcome
}

func (in Resolved) apply(m *machine) error {
	if m.Run == nil {
		return nil
	}
	call := m.Run.call(in.ID)
	if call == nil || !call.TakesResult(m.Now) {
		return nil
	}
	if q := call.Question; q != nil && !q.Asked.IsZero() {
		m.recordDecision(protocol.Decision{
			ID: q.ID, Decision: protocol.Rejected, Reason: "its result has come, so it need not run again",
		}, "result")
	}
	if !call.Open { // it was in doubt. The run parks again if it has other questions.
		m.unpark()
		m.open(call)
	}
	m.takeAnswer(call, in.Outcome)
	return nil
}

// TakesResult reports whether a call was sent out, and its result would not be late. One whose
// answer was lost takes it too: the result removes the doubt.
func (c *Call) TakesResult(now time.Time) bool {
	if c.Wait != nil {
		return c.Child == nil && !reached(c.Wait.Until, now)
	}
	return c.inFlight() || c.Doubtful && c.Sends > 0 && !c.Overdue
}

// tendWaits settles the calls whose result is overdue, and starts the checks that are due.
func (m *machine) tendWaits() {
	for _, id := range m.Run.callIDs() {
		switch call := m.Run.call(id); {
		case call.Wait == nil:
		case call.Child != nil && reached(call.Wait.Until, m.Now):
			limit := call.Wait.Until.Sub(call.Wait.Since)
			m.abort(call, DeadlineExceeded, fmt.Sprintf("the subagent gave no answer within %s", limit))
		case reached(call.Wait.Until, m.Now):
			call.Overdue = true
			why := fmt.Sprintf("no result came within %s", call.Wait.Until.Sub(call.Wait.Since))
			m.doubt(call, why, m.backoff(call.Sends))
		case !call.inFlight() && reached(call.Wait.CheckAt, m.Now):
			call.Sent, call.Wait = m.Now, new(*call.Wait)
			call.Wait.Checks++
		}
	}
}

// Awaiting reports whether the run has calls that wait for their results, and nothing to do until one comes.
func (r *Run) Awaiting() bool {
	hasWork := func(c Call) bool { return c.inFlight() || c.Wait == nil && c.Question == nil }
	return slices.ContainsFunc(r.Calls, Call.awaits) && !slices.ContainsFunc(r.Calls, hasWork)
}

// onlyWaits is Awaiting, but for checks in flight, which can be given up.
func (r *Run) onlyWaits() bool {
	return len(r.Calls) > 0 && !slices.ContainsFunc(r.Calls, func(c Call) bool { return !c.awaits() })
}

// dropChecks gives up the checks in flight. They stay due.
func (r *Run) dropChecks() {
	for i := range r.Calls {
		if r.Calls[i].awaits() {
			r.Calls[i].Sent = time.Time{}
		}
	}
}

// keepsDeadline reports whether a step enforces the run's timeout. One that puts an awaiting run to sleep
// leaves that to the step that wakes it, or the messages behind the run would have nothing to start them.
func (r *Run) keepsDeadline(holding bool) bool { return !holding || !r.Awaiting() }

// Awaited lists the calls that wait for their results.
func (s State) Awaited() (calls []Call) {
	if s.Run == nil {
		return nil
	}
	for _, call := range s.Run.Calls {
		if call.awaits() {
			calls = append(calls, call)
		}
	}
	return calls
}

// Deferred lists those of them that their tools have deferred.
func (s State) Deferred() []Call {
	return slices.DeleteFunc(s.Awaited(), func(c Call) bool { return c.Wait.Running })
}

// Call returns the current run's call with that ID, if it has no result yet.
func (s State) Call(id string) (Call, bool) {
	if s.Run == nil || s.Run.call(id) == nil {
		return Call{}, false
	}
	return *s.Run.call(id), true
}

func (c Call) awaits() bool { return c.Wait != nil }

func (c Call) checking() bool { return c.awaits() && c.inFlight() }

// staysParked reports whether a parked run still has a question, and nothing else that it could do or ask.
func (r *Run) staysParked() bool {
	unasked := func(c Call) bool { return c.Question != nil && c.Question.Asked.IsZero() }
	return r.onlyPeopleCanHelp() && !slices.ContainsFunc(r.Calls, unasked)
}

// waitTimes are the times at which the calls that wait need a step, even if the conversation sleeps.
func (s State) waitTimes() (times []time.Time) {
	for _, call := range s.Awaited() {
		times = append(times, call.Wait.Until)
		if !call.inFlight() {
			times = append(times, call.Wait.CheckAt)
		}
	}
	if len(times) > 0 {
		times = append(times, s.Run.Deadline)
	}
	return times
}

// ShowCalls adds to the current run's steps on the timeline what only the state knows of its calls.
func (s State) ShowCalls(steps []protocol.Step) {
	for i := range steps {
		call, _ := s.Call(steps[i].ID)
		if call.awaits() && !call.Wait.Running {
			steps[i].Until = call.Wait.Until
		}
		if call.Amended != nil {
			steps[i].Arguments = call.Amended
		}
	}
}
