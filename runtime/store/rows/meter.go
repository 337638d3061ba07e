package rows

import (
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
)

// An agent's meter counts spend in total, by UTC day and by quarter of an hour.
// Every time zone's days begin on such a quarter, so any budget's period can be
// summed from a few rows, including what was spent before the budget was set.
const (
	day     = 24 * time.Hour
	quarter = 15 * time.Minute
)

func (a Agent) meterTotal() string { return a.Prefix() + "mt" }

func (a Agent) meterDay(at time.Time) string {
	return a.Prefix() + "md" + number(uint64(at.Truncate(day).Unix()))
}

func (a Agent) meterQuarter(at time.Time) string {
	return a.Prefix() + "mq" + number(uint64(at.Truncate(quarter).Unix()))
}

func (a Agent) grants(budget policy.Budget, now time.Time) string {
	return a.Prefix() + "mg" + budget.Key() + number(uint64(budget.PeriodStart(now).Unix()))
}

// Charge adds to an agent's meter.
func (tx *Tx) Charge(a Agent, now time.Time, spend turn.Spend) {
	if spend != (turn.Spend{}) {
		tx.meter(a, now, spend.Tokens, spend.MicroUSD)
	}
}

// ChargeDelegated adds what an agent's subagents used to two further counters, which only budgets read.
func (tx *Tx) ChargeDelegated(a Agent, now time.Time, spend turn.Spend) {
	if spend != (turn.Spend{}) {
		tx.meter(a, now, 0, 0, spend.Tokens, spend.MicroUSD)
	}
}

func (tx *Tx) meter(a Agent, now time.Time, counters ...int64) {
	for _, key := range [...]string{a.meterTotal(), a.meterDay(now), a.meterQuarter(now)} {
		tx.Add(key, counters...)
	}
}

// RequireMeter has the command check that the agent has spent nothing since this call.
func (tx *Tx) RequireMeter(a Agent) { tx.Revision(a.meterTotal()) }

// Grant adds a budget's amount again, for its current period.
func (tx *Tx) Grant(a Agent, now time.Time, budget policy.Budget) {
	if budget.Pool != "" {
		tx.Add(sharedGrants(budget, now), 1)
	} else {
		tx.Add(a.grants(budget, now), 1)
	}
}

// SpentToday is an agent's spend since midnight UTC.
func (r *Reader) SpentToday(a Agent, now time.Time) (spend turn.Spend) {
	addTo(&spend, r.Get(a.meterDay(now)))
	return spend
}

// SpentInAll is an agent's spend since it was created.
func (r *Reader) SpentInAll(a Agent) (spend turn.Spend) {
	addTo(&spend, r.Get(a.meterTotal()))
	return spend
}

// Spent reports whether a budget that outlasts a turn is used up, once unsaved is added.
func (r *Reader) Spent(a Agent, now time.Time, budget policy.Budget, unsaved turn.Spend) bool {
	spend, grants := r.Used(a, now, budget)
	return budget.Spent(spend.Tokens+unsaved.Tokens, spend.MicroUSD+unsaved.MicroUSD, grants)
}

// usedInLife is Used by the agent's own meter, which begins when the agent is created.
func (r *Reader) usedInLife(a Agent, now time.Time, budget policy.Budget) (spend turn.Spend, grants int64) {
	sum := func(_ string, row fsm.Row) bool {
		counters := fsm.Counters(row.Value, 4)
		spend.Tokens += counters[0] + counters[2]
		spend.MicroUSD += counters[1] + counters[3]
		return true
	}
	if start := budget.PeriodStart(now); start.IsZero() {
		sum("", r.Get(a.meterTotal()))
	} else {
		firstWholeDay := start.Add(day - 1).Truncate(day)
		r.Scan(fsm.Range{From: a.meterQuarter(start), To: a.meterQuarter(firstWholeDay)}, sum)
		r.Scan(fsm.Range{From: a.meterDay(firstWholeDay), To: a.meterDay(now.Add(2 * day))}, sum)
	}
	return spend, fsm.Counters(r.Get(a.grants(budget, now)).Value, 1)[0]
}

func addTo(spend *turn.Spend, row fsm.Row) {
	counters := fsm.Counters(row.Value, 2)
	spend.Tokens += counters[0]
	spend.MicroUSD += counters[1]
}

// Counts are the counters under Agent.Counts and AllCounts.
type Counts struct {
	Conversations, Parked int64
}

// Counts reads such a row.
func (r *Reader) Counts(key string) Counts {
	counters := fsm.Counters(r.Get(key).Value, 2)
	return Counts{Conversations: counters[0], Parked: counters[1]}
}

// Count adds to the agent's counts and the cluster's.
func (tx *Tx) Count(a Agent, change Counts) {
	if change != (Counts{}) {
		tx.Add(a.Counts(), change.Conversations, change.Parked)
		tx.Add(AllCounts, change.Conversations, change.Parked)
	}
}
