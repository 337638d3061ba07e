package rows

import (
	"math"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
)

// Two kinds of meter belong to no one life of an agent: a shared budget's, and what forgotten agents spent of the
// budgets imposed on their IDs. Each is a row of counters for one period, under the time from which it can be swept.
// The amount is no part of the key, so changing a cap keeps its meter.
const (
	sharedScope    = "s"
	forgottenScope = "a"
)

func periodKey(budget policy.Budget, now time.Time, scope string) string {
	start, sweepAt := budget.PeriodStart(now), int64(math.MaxInt64)
	if days := map[string]int{policy.PerDay: 1, policy.PerWeek: 7, policy.PerMonth: 31}[budget.Per]; days != 0 {
		sweepAt = start.AddDate(0, 0, days+2).Unix()
	}
	return budgetPeriods + number(uint64(sweepAt)) + number(uint64(start.Unix())) + scope
}

func sharedMeter(budget policy.Budget, now time.Time) string {
	return periodKey(budget, now, sharedScope+budget.Pool)
}

func sharedGrants(budget policy.Budget, now time.Time) string {
	return sharedMeter(budget, now) + budget.Key()
}

func (a Agent) forgottenMeter(budget policy.Budget, now time.Time) string {
	return periodKey(budget, now, forgottenScope+string(a.ID)+"\x00")
}

func (a Agent) forgottenGrants(budget policy.Budget, now time.Time) string {
	return a.forgottenMeter(budget, now) + budget.Key()
}

// ChargeShared adds to the meters of the shared budgets among these. calls is how many model calls the spend is for.
func (tx *Tx) ChargeShared(budgets []policy.Budget, now time.Time, spend turn.Spend, calls int64) {
	var charged []string
	for _, budget := range budgets {
		if budget.Pool == "" {
			continue
		}
		// Two caps on the same agents and period have one meter.
		if key := sharedMeter(budget, now); !slices.Contains(charged, key) {
			tx.Add(key, spend.Tokens, spend.MicroUSD, calls)
			charged = append(charged, key)
		}
	}
}

// SharedUse is a shared budget in its current period.
type SharedUse struct {
	turn.Spend
	Calls, Grants int64
}

// SharedUse reads a shared budget's meter.
func (r *Reader) SharedUse(budget policy.Budget, now time.Time) SharedUse {
	n := fsm.Counters(r.Get(sharedMeter(budget, now)).Value, 3)
	grants := fsm.Counters(r.Get(sharedGrants(budget, now)).Value, 1)[0]
	return SharedUse{Spend: turn.Spend{Tokens: n[0], MicroUSD: n[1]}, Calls: n[2], Grants: grants}
}

// CarryOver keeps what an agent that is being forgotten has used of the budgets imposed on it, for whichever agent
// takes its ID. It adds no checks, so that a busy agent cannot put off being forgotten.
func (tx *Tx) CarryOver(a Agent, now time.Time, budgets []policy.Budget) {
	r := NewReader(tx.from)
	var carried []string
	for _, budget := range budgets {
		if !budget.Imposed || budget.Pool != "" || budget.Per == policy.PerTurn {
			continue
		}
		spend, grants := r.usedInLife(a, now, budget)
		if key := a.forgottenMeter(budget, now); spend != (turn.Spend{}) && !slices.Contains(carried, key) {
			tx.Add(key, spend.Tokens, spend.MicroUSD)
			carried = append(carried, key)
		}
		if grants > 0 {
			tx.Add(a.forgottenGrants(budget, now), grants)
		}
	}
	tx.Fail(r.Err())
}

// Used returns the spend in a budget's current period, and how often its amount was granted again.
func (r *Reader) Used(a Agent, now time.Time, budget policy.Budget) (spend turn.Spend, grants int64) {
	if budget.Pool != "" {
		use := r.SharedUse(budget, now)
		return use.Spend, use.Grants
	}
	spend, grants = r.usedInLife(a, now, budget)
	if budget.Imposed {
		addTo(&spend, r.Get(a.forgottenMeter(budget, now)))
		grants += fsm.Counters(r.Get(a.forgottenGrants(budget, now)).Value, 1)[0]
	}
	return spend, grants
}
