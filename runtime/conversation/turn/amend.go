package turn

import (
	"crypto/sha256"
	"fmt"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
)

// checkAmendment refuses arguments that an approver may not give a call in place of the model's.
// Nobody is asked about them again, so even a deny that only may apply refuses them.
func (m *machine) checkAmendment(q Question, d protocol.Decision) error {
	if d.Arguments == nil {
		return nil
	}
	if q.Reason != protocol.ToolApproval {
		return protocol.Errorf(protocol.InvalidRequest,
			"arguments: only a tool_approval takes them, and interrupt %q is %s", q.ID, q.Reason)
	}
	amended := *m.Run.asking(q.ID)
	amended.Arguments = *d.Arguments
	if err := m.Plan.Tools.Check(amended.Name, amended.Arguments); err != nil {
		return protocol.Errorf(protocol.InvalidRequest, "arguments: %s", brief(err.Error()))
	}
	call := m.forPolicy(&amended)
	call.Final = true
	decision, refused := m.Plan.Policy.Denies(call)
	if !refused {
		decision, refused = m.World.Forbids(call)
	}
	if refused {
		return protocol.Errorf(protocol.InvalidRequest,
			"arguments: the policy refuses them. %s", brief(decision.Message))
	}
	return nil
}

// recordedVerdict is what is stored of a decision. It tells an approval's repeat from one with other arguments.
func recordedVerdict(d protocol.Decision) protocol.Verdict {
	if d.Arguments == nil {
		return d.Decision
	}
	digest := sha256.Sum256(*d.Arguments)
	return protocol.Verdict(fmt.Sprintf("%s with changed arguments (%x)", d.Decision, digest[:8]))
}

// amendment tells the model that a call's arguments were not its own, or is "".
func (c *Call) amendment() string {
	if c.Amended == nil {
		return ""
	}
	return "\n\nThe person who approved this call changed its arguments to: " + string(c.Amended)
}

// ForPolicy is a call of the current run as a policy sees it.
func (s State) ForPolicy(plan *Plan, call Call) policy.Call {
	m := machine{Env: Env{Plan: plan}, State: s}
	return m.forPolicy(&call)
}
