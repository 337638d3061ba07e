package turn

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
	"github.com/wardrikd/wardrik/runtime/tool"
)

const (
	// MaxParallelCalls is how many calls of a conversation are in flight at once.
	MaxParallelCalls = 8
	// maxCalls is how many calls of one answer are run. It bounds the state's size.
	maxCalls = 128
	// maxResends is how often a repeatable call is sent again.
	maxResends = 5
)

// The types of error that a tool call ends with.
const (
	InvalidCall protocol.ErrorType = "invalid_call"
	ToolError   protocol.ErrorType = "tool_error"
	NotRun      protocol.ErrorType = "not_run"
	InDoubt     protocol.ErrorType = "in_doubt"
	Cancelled   protocol.ErrorType = "cancelled"
	Killed      protocol.ErrorType = "killed"
	Denied      protocol.ErrorType = "denied"
)

// nameCalls gives an answer's calls IDs of our own, since a provider's may repeat.
func (m *machine) nameCalls(answer *Entry) {
	for i := range answer.Parts {
		part := &answer.Parts[i]
		if part.Kind != model.ToolCall {
			continue
		}
		if answer.Tools == nil {
			answer.Tools = map[string]string{}
		}
		part.CallID = m.newID("call_", 12)
		answer.Tools[part.CallID] = part.Name
		if spec, ok := m.Plan.Tools.Lookup(part.Name); ok {
			answer.Tools[part.CallID] = spec.Name
		}
	}
}

func (m *machine) admitCalls(answer Entry) {
	for _, part := range answer.Parts {
		if part.Kind != model.ToolCall {
			continue
		}
		m.Run.ToolCalls++
		m.Totals.ToolCalls++
		spec, known := m.Plan.Tools.Lookup(part.Name)
		m.Run.Calls = append(m.Run.Calls, Call{
			ID: part.CallID, Name: answer.Tools[part.CallID], Arguments: part.Arguments, Hints: spec.Hints,
		})
		call := m.Run.call(part.CallID)
		if flaw := m.flaw(part, spec, known); flaw != "" {
			m.open(call)
			m.settle(call, tool.Outcome{Text: flaw}, InvalidCall)
		} else {
			m.judge(call)
		}
	}
}

// flaw says why a call cannot be run as the model made it, or "".
func (m *machine) flaw(part model.Part, spec tool.Spec, known bool) string {
	switch {
	case !known:
		return fmt.Sprintf("There is no tool named %q.", part.Name)
	case part.Malformed != "":
		return "The call did not run: " + part.Malformed
	case len(m.Run.Calls) > maxCalls:
		return fmt.Sprintf("The call did not run: make at most %d calls at a time.", maxCalls)
	}
	if err := m.Plan.Tools.Check(spec.Name, part.Arguments); err != nil {
		return "The call did not run: " + err.Error()
	}
	return ""
}

// judge puts a call to the pinned policy.
func (m *machine) judge(call *Call) {
	switch decision := m.Plan.Policy.Decide(m.forPolicy(call)); decision.Effect {
	case policy.Deny:
		m.deny(call, byPolicy, decision.Message)
	case policy.Ask:
		m.question(call, protocol.ToolApproval, brief(decision.Message), decision.Labels)
	}
}

func (m *machine) forPolicy(call *Call) policy.Call {
	changes := !call.Hints.ReadOnly && !call.traits().Harmless
	return policy.Call{Name: call.Name, Arguments: call.Arguments, Changes: changes, Outside: m.Outside}
}

// sendCalls puts in flight the calls that are cleared, as far as there is room.
func (m *machine) sendCalls() {
	for _, id := range m.Run.callIDs() {
		if m.Holding || m.Run.inFlight() >= MaxParallelCalls {
			return
		}
		call := m.Run.call(id)
		if !reached(m.Run.sendAt(call, m.Now), m.Now) {
			continue
		}
		if decision, forbidden := m.World.Forbids(m.forPolicy(call)); forbidden {
			m.deny(call, byPolicy, decision.Message)
			continue
		}
		if m.mayHaveRunElsewhere(call) {
			m.putInDoubt(call, "it is for a message from before the cluster was restored, "+
				"and the lost cluster may have gone further")
			continue
		}
		if call.Hints.Delegates {
			m.delegate(call)
			continue
		}
		m.open(call)
		call.Sent, call.Retry, call.Overdue = m.Now, nil, false
		call.Sends++
	}
}

// mayHaveRunElsewhere reports whether a cluster that went on from the restored state may have made the change already.
// Being idempotent is no excuse: that cluster's call may have had another key.
func (m *machine) mayHaveRunElsewhere(call *Call) bool {
	wanted := cmp.Or(m.Run.Wanted, m.Run.StartedAt)
	return !call.Hints.ReadOnly && wanted.Before(m.Rewound) && !call.ApprovedAfterRestore.Equal(m.Rewound)
}

// CallEnded is the outcome of one sending of a call.
type CallEnded struct {
	ID      string
	Send    int
	Outcome tool.Outcome
}

func (in CallEnded) apply(m *machine) error {
	if m.Run == nil {
		return nil
	}
	call := m.Run.call(in.ID)
	if call == nil || !call.inFlight() || call.Sends != in.Send {
		return nil
	}
	sent, outcome := call.Sent, in.Outcome
	call.Sent = time.Time{}
	if call.awaits() && (outcome.Fate == tool.NotSent || outcome.Fate == tool.Changed) {
		call.Wait = nil // it was held, and never arrived after all
	}
	switch outcome.Fate {
	case tool.Answered:
		m.takeAnswer(call, outcome)
	case tool.Awaiting:
		m.await(call, sent, outcome)
	case tool.Withheld: // it is cleared again, so sendCalls puts it to Settings
	case tool.NotSent:
		// While holding, it was called off for a move, and the next owner sends it.
		if outcome.SignIn != "" {
			m.awaitSignIn(call, outcome.SignIn)
		} else if !m.Holding {
			m.abort(call, NotRun, outcome.Text)
		}
	case tool.Changed:
		m.dropHints(call)
	default:
		m.doubt(call, outcome.Text, m.backoff(call.Sends))
	}
	return nil
}

// takeAnswer ends a call with what its tool said.
func (m *machine) takeAnswer(call *Call, outcome tool.Outcome) {
	m.Outside = m.Outside || outcome.Outside || call.Hints.Outside
	if outcome.IsError {
		m.settle(call, outcome, ToolError)
	} else {
		m.settle(call, outcome, "")
	}
}

// doubt handles a call that may have run. Only a repeatable one goes again without a person.
func (m *machine) doubt(call *Call, why string, wait time.Duration) {
	call.Sent, call.Wait, call.Doubtful = time.Time{}, nil, true
	why = brief(why)
	switch {
	case !call.Hints.Repeatable():
		m.putInDoubt(call, why)
	case call.Sends > maxResends:
		m.abort(call, InDoubt, why)
	default:
		call.Retry = m.newRetry(call.Sends, maxResends, wait)
		data := call.Retry.eventData(&protocol.Error{Type: InDoubt, Message: why})
		data.Tool = &protocol.Tool{Name: call.Name, Call: protocol.ToolCall{ID: call.ID}}
		m.emit(protocol.EventToolCallRetrying, call.subject(), data)
	}
}

// putInDoubt leaves a call that may have run to a person.
func (m *machine) putInDoubt(call *Call, why string) {
	m.close(call, call.tool(), &protocol.Error{Type: InDoubt, Message: why}, nil)
	call.Doubtful, call.Retry, call.Approved, call.Note = true, nil, false, ""
	m.question(call, protocol.InDoubt, fmt.Sprintf(
		"%s may or may not have run: %s Approve to run it again, or deny to go on without it.",
		call.Name, sentence(why)), nil)
}

// dropHints handles a call whose tool has withdrawn a promise: from now on it has made none.
func (m *machine) dropHints(call *Call) {
	const why = "the tool is no longer marked read-only or idempotent"
	hadHints := call.Hints.Repeatable()
	call.Hints = tool.Hints{Outside: call.Hints.Outside, Traits: call.Hints.Traits}
	switch {
	case !hadHints:
		m.abort(call, NotRun, why)
	case call.Doubtful:
		m.doubt(call, "no answer came, and "+why, 0)
	case !call.Approved:
		m.close(call, call.tool(), &protocol.Error{Type: NotRun, Message: why}, nil)
		m.judge(call)
	}
}

// Kill ends one call with an error result, and lets the run go on.
type Kill struct{ ID string }

func (in Kill) apply(m *machine) error {
	if m.Run != nil {
		if call := m.Run.call(in.ID); call != nil && call.Open {
			m.abort(call, Killed, "it was killed")
			return nil
		}
	}
	return protocol.Errorf(protocol.NotFound, "call: %q is not running", in.ID)
}

func (c *Call) traits() tool.Traits { return tool.TraitsOf(c.Name, c.Hints) }

func (c *Call) inFlight() bool { return !c.Sent.IsZero() }

func (c Call) holdsSerialTurn() bool { return c.inFlight() && c.traits().Serial }

// sendAt is when a call may go out, or zero while it is in flight or waits for a person or another call.
func (r *Run) sendAt(c *Call, now time.Time) time.Time {
	switch {
	case c.inFlight() || c.Question != nil || c.awaits():
		return time.Time{}
	case c.traits().Serial && slices.ContainsFunc(r.Calls, Call.holdsSerialTurn):
		return time.Time{}
	case c.Retry != nil:
		return c.Retry.due(now)
	}
	return now
}

// inFlight counts sendings, and not checks.
func (r *Run) inFlight() (count int) {
	for i := range r.Calls {
		if r.Calls[i].inFlight() && !r.Calls[i].awaits() {
			count++
		}
	}
	return count
}

// callIDs lets a loop visit calls that it may remove.
func (r *Run) callIDs() []string {
	ids := make([]string, len(r.Calls))
	for i := range r.Calls {
		ids[i] = r.Calls[i].ID
	}
	return ids
}

// onlyPeopleCanHelp does not count calls that await a result: a question must not wait days behind them.
func (r *Run) onlyPeopleCanHelp() bool {
	asks := func(c Call) bool { return c.Question != nil || c.childAsks() }
	needsNobody := func(c Call) bool { return c.Question == nil && !c.awaits() }
	return r.Gate != nil || slices.ContainsFunc(r.Calls, asks) && !slices.ContainsFunc(r.Calls, needsNobody)
}
