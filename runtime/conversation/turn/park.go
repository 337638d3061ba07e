package turn

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
)

// question makes a call wait for a person. Only its first interrupt has the
// call's own ID, so that an approval sent twice can never run it twice.
func (m *machine) question(call *Call, reason protocol.InterruptReason, message string, labels []string) {
	id := call.ID
	if call.Questions > 0 {
		id = m.newID("int_", 12)
	}
	call.Questions++
	call.Question = &Question{ID: id, Reason: reason, Message: message, Labels: labels}
}

func (m *machine) raiseGate(message, budget string, failure *protocol.Error) {
	m.Run.Gate = &Gate{
		Question: Question{ID: m.newID("int_", 12), Reason: protocol.ModelApproval, Message: message},
		Budget:   budget,
		Failure:  *failure,
	}
}

// park stops the run's clock, and puts its questions to people.
func (m *machine) park() {
	run := m.Run
	if run.Gate != nil {
		run.Gate = new(*run.Gate)
		run.Gate.Question = m.asked(run.Gate.Question)
	}
	for i := range run.Calls {
		if q := run.Calls[i].Question; q != nil {
			run.Calls[i].Question = new(m.asked(*q))
		}
	}
	run.Parked, run.Status = true, protocol.RunWaiting
	if !run.Deadline.IsZero() {
		run.Remaining, run.Deadline = run.Deadline.Sub(m.Now), time.Time{}
	}
	m.emitRun(protocol.EventRunInterrupted, protocol.EventData{Interrupts: m.Interrupts()})
}

func (m *machine) asked(q Question) Question {
	if q.Asked.IsZero() {
		q.Asked = m.Now
		if timeout := m.Plan.Policy.ApprovalTimeout(); timeout > 0 && q.Reason != protocol.InDoubt {
			q.Expires = m.Now.Add(timeout)
		}
	}
	return q
}

func (m *machine) unpark() {
	run := m.Run
	if !run.Parked {
		return
	}
	run.Parked, run.Status = false, protocol.RunRunning
	if run.Remaining > 0 {
		run.Deadline, run.Remaining = m.Now.Add(run.Remaining), 0
	}
	m.emitRun(protocol.EventRunResumed, protocol.EventData{})
}

// questions lists those that people can see and decide.
func (s State) questions() (asked []Question) {
	if s.Run == nil {
		return nil
	}
	if gate := s.Run.Gate; gate != nil && !gate.Asked.IsZero() {
		asked = append(asked, gate.Question)
	}
	for _, call := range s.Run.Calls {
		if call.Question != nil && !call.Question.Asked.IsZero() {
			asked = append(asked, *call.Question)
		}
	}
	return asked
}

// Decide answers interrupts: all of them, or none. Each verdict is Approved or Rejected.
type Decide struct {
	Decisions []protocol.Decision
	By        string
}

func (in Decide) apply(m *machine) error {
	waiting := m.questions()
	var fresh []protocol.Decision
	for _, decision := range in.Decisions {
		i := slices.IndexFunc(waiting, func(q Question) bool { return q.ID == decision.ID })
		if i >= 0 && !reached(waiting[i].Expires, m.Now) {
			if waiting[i].Reason == protocol.NeedsSignIn && decision.Decision == protocol.Approved {
				return protocol.Errorf(protocol.Conflict,
					"interrupt %q waits for a sign-in, which no approval replaces; "+
						"get the link from its authorization route, or deny it", decision.ID)
			}
			if err := m.checkAmendment(waiting[i], decision); err != nil {
				return err
			}
			waiting = slices.Delete(waiting, i, i+1)
			fresh = append(fresh, decision)
			continue
		}
		switch recorded := m.World.Decided(decision.ID); recorded {
		case recordedVerdict(decision):
		case "":
			return protocol.Errorf(protocol.Conflict, "interrupt %q is not waiting for a decision", decision.ID)
		default:
			return protocol.Errorf(protocol.Conflict, "interrupt %q was already %s", decision.ID, recorded)
		}
	}
	m.resolve(fresh, in.By, byPerson)
	return nil
}

func (m *machine) expireInterrupts() {
	var expired []protocol.Decision
	for _, q := range m.questions() {
		if reached(q.Expires, m.Now) {
			reason := fmt.Sprintf("nobody decided within %s", q.Expires.Sub(q.Asked))
			expired = append(expired, protocol.Decision{ID: q.ID, Decision: protocol.Rejected, Reason: reason})
		}
	}
	m.resolve(expired, "approval_timeout", byPolicy)
}

// resolve records the decisions, resumes the run, and then acts on each.
func (m *machine) resolve(decisions []protocol.Decision, principal, by string) {
	if len(decisions) == 0 {
		return
	}
	for _, d := range decisions {
		m.recordDecision(d, principal)
	}
	m.unpark()
	if m.Run.Gate != nil {
		m.passGate(decisions[0])
		return
	}
	for _, d := range decisions {
		call := m.Run.asking(d.ID)
		reason := call.Question.Reason
		call.Question = nil
		if d.Decision != protocol.Approved {
			m.deny(call, by, d.Reason)
		} else if reason != protocol.NeedsSignIn {
			if reason == protocol.InDoubt {
				call.ApprovedAfterRestore = m.Rewound
			}
			call.Approved, call.Note = true, d.Note
			if d.Arguments != nil {
				call.Arguments, call.Amended = *d.Arguments, *d.Arguments
			}
		}
	}
}

func (m *machine) recordDecision(d protocol.Decision, principal string) {
	m.emit(protocol.EventInterruptResolved, "interrupts/"+d.ID, protocol.EventData{
		Interrupt: &protocol.Ref{ID: d.ID}, Decision: d.Decision, Reason: d.Reason, Note: d.Note,
		ResolvedBy: &protocol.Ref{ID: principal}, Arguments: d.Arguments,
	})
	d.Decision = recordedVerdict(d)
	m.out.Verdicts = append(m.out.Verdicts, d)
}

// asking returns the call that an interrupt is about, or nil.
func (r *Run) asking(interrupt string) *Call {
	for i := range r.Calls {
		if q := r.Calls[i].Question; q != nil && q.ID == interrupt {
			return &r.Calls[i]
		}
	}
	return nil
}

func (m *machine) passGate(d protocol.Decision) {
	run, gate := m.Run, m.Run.Gate
	run.Gate = nil
	if d.Decision != protocol.Approved {
		m.fail(new(gate.Failure))
		return
	}
	m.startOver()
	for _, budget := range m.Plan.Policy.Budgets() {
		if budget.Key() != gate.Budget {
			continue
		}
		run.Waived = append(slices.Clip(run.Waived), gate.Budget)
		switch {
		case budget.Per == policy.PerTurn:
			grants := map[string]int64{}
			maps.Copy(grants, run.Grants)
			grants[gate.Budget]++
			run.Grants = grants
		// The question was about one period: a late answer must not double the next.
		case budget.PeriodStart(gate.Asked).Equal(budget.PeriodStart(m.Now)):
			m.out.Granted = append(m.out.Granted, budget)
		}
		return
	}
}
