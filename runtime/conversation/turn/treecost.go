package turn

import (
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
)

// This file is how the cost of subagents reaches the runs above them, and how those runs' budgets bound it.

// Ancestor is a run that a subagent works for. Its JSON is a stored format.
type Ancestor struct {
	Address
	Run    string `json:"run"`
	Number uint64 `json:"number,omitempty"`
}

// Late is what a subagent used below a run that ended before it heard of that.
type Late struct {
	Ancestor
	Used protocol.Delegated
}

// Ceiling is what was left, when a call was made, of the budgets above it that deny. Its JSON is a stored format.
type Ceiling struct {
	Tokens   int64 `json:"tokens"` // or policy.NoLimit
	MicroUSD int64 `json:"micro_usd"`
}

func (r *Run) above() []Ancestor {
	if r.Caller == nil {
		return nil
	}
	return r.Caller.Above
}

// Used is what the run and its subagents have used.
func (r *Record) Used() protocol.Delegated {
	return protocol.Delegated{InputTokens: r.InputTokens, OutputTokens: r.OutputTokens, CostMicroUSD: r.CostMicroUSD}
}

// Include adds a child's use to the run's, but not to the conversation's totals: those of the child have it.
func (r *Record) Include(used protocol.Delegated) {
	r.InputTokens += used.InputTokens
	r.OutputTokens += used.OutputTokens
	r.CostMicroUSD += used.CostMicroUSD
	r.Delegated.InputTokens += used.InputTokens
	r.Delegated.OutputTokens += used.OutputTokens
	r.Delegated.CostMicroUSD += used.CostMicroUSD
}

// passOn takes a report for a run that has ended. That run's own report went without it, so its parent is told too.
func (m *machine) passOn(report Report) {
	if report.Used == (protocol.Delegated{}) {
		return
	}
	last := len(report.Above) - 1
	m.out.Late = append(m.out.Late, Late{Ancestor: report.Above[last], Used: report.Used})
	if last > 0 {
		m.post(Post{To: report.Above[last-1].Address, Report: &Report{Above: report.Above[:last], Used: report.Used}})
	}
}

func (r *Run) spend() Spend {
	return Spend{Tokens: r.InputTokens + r.OutputTokens, MicroUSD: r.CostMicroUSD}
}

// ceiling is that of a child which starts now. A budget that asks sets none: its person is asked when the child ends.
func (m *machine) ceiling() *Ceiling {
	left := Ceiling{Tokens: policy.NoLimit, MicroUSD: policy.NoLimit}
	if caller := m.Run.Caller; caller != nil && caller.Ceiling != nil {
		left.lower(*caller.Ceiling, m.Run.spend())
	}
	for _, budget := range m.Plan.Policy.Budgets() {
		switch limit := (Ceiling{Tokens: budget.Tokens, MicroUSD: budget.MicroUSD}); {
		case !budget.Deny:
		case budget.Per == policy.PerTurn:
			left.lower(limit, m.Run.spend())
		default:
			left.lower(limit, m.Directory.Drawn(budget).Plus(m.out.Spend))
		}
	}
	if left.Tokens == policy.NoLimit && left.MicroUSD == policy.NoLimit {
		return nil
	}
	return &left
}

// lower brings the ceiling down to what is left of a limit.
func (c *Ceiling) lower(limit Ceiling, used Spend) {
	least := func(current, limit, used int64) int64 {
		if left := max(limit-used, 0); limit != policy.NoLimit && (current == policy.NoLimit || left < current) {
			return left
		}
		return current
	}
	c.Tokens, c.MicroUSD = least(c.Tokens, limit.Tokens, used.Tokens), least(c.MicroUSD, limit.MicroUSD, used.MicroUSD)
}

func (r *Run) atCeiling() bool {
	if r.Caller == nil || r.Caller.Ceiling == nil {
		return false
	}
	limit, used := policy.Budget{Tokens: r.Caller.Ceiling.Tokens, MicroUSD: r.Caller.Ceiling.MicroUSD}, r.spend()
	return limit.Spent(used.Tokens, used.MicroUSD, 0)
}
