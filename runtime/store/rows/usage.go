package rows

import (
	"strings"
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
)

// usageLife is how long a day's usage is kept.
const usageLife = 1100 * day

// Usage is what one agent's ID used in one day, with one model and template. Its row is counters, under the day and
// then the ID: so a report reads only its own days and org, and the row outlives the agent.
type Usage struct {
	Day      time.Time
	Agent    protocol.AgentID
	Model    string
	Template protocol.TemplateID
	turn.Spend
	Runs int64
}

func usageDay(at time.Time) string { return usage + number(uint64(max(at.Truncate(day).Unix(), 0))) }

// CountUsage adds to the counters of the day that holds u.Day.
func (tx *Tx) CountUsage(u Usage) {
	if u.Spend != (turn.Spend{}) || u.Runs != 0 {
		key := usageDay(u.Day) + string(u.Agent) + "\x00" + u.Model + "\x00" + string(u.Template)
		tx.Add(key, u.Tokens, u.MicroUSD, u.Runs)
	}
}

// UsageDays lists the days that have usage, from first to last. A zero last means no end.
func (r *Reader) UsageDays(first, last time.Time) (days []time.Time) {
	keys := fsm.Prefix(usage)
	if !last.IsZero() {
		keys.To = usageDay(last.Add(day))
	}
	for found := true; found; {
		found, keys.From = false, usageDay(first)
		r.Scan(keys, func(key string, _ fsm.Row) bool {
			at := time.Unix(int64(fsm.PositionOf(key[:len(usage)+numberSize])), 0).UTC()
			days, first, found = append(days, at), at.Add(day), true
			return false
		})
	}
	return days
}

// UsageOn visits a day's usage in the order of the agents' IDs, until visit returns false.
// It takes the IDs that start with prefix, from that ID on.
func (r *Reader) UsageOn(at time.Time, prefix string, from protocol.AgentID, visit func(Usage) bool) {
	start := usageDay(at)
	keys := fsm.Prefix(start + prefix)
	keys.From = max(keys.From, start+string(from))
	r.Scan(keys, func(key string, row fsm.Row) bool {
		agent, rest, _ := strings.Cut(key[len(start):], "\x00")
		model, template, _ := strings.Cut(rest, "\x00")
		n := fsm.Counters(row.Value, 3)
		return visit(Usage{
			Day: at, Agent: protocol.AgentID(agent), Model: model, Template: protocol.TemplateID(template),
			Spend: turn.Spend{Tokens: n[0], MicroUSD: n[1]}, Runs: n[2],
		})
	})
}

// EraseUsage removes the counters that name an org's or a person's agents, and that forgetting them leaves.
func (tx *Tx) EraseUsage(owner string) {
	for _, at := range tx.UsageDays(time.Time{}, time.Time{}) {
		tx.deleteIfAny(fsm.Prefix(usageDay(at) + owner + "/"))
	}
	tx.Scan(fsm.Prefix(budgetPeriods), func(key string, _ fsm.Row) bool {
		if strings.HasPrefix(key[len(budgetPeriods)+2*numberSize:], forgottenScope+owner+"/") {
			tx.Delete(key)
		}
		return true
	})
}

// SweepUsage removes old usage, and the meters of budgets' periods that are over.
func (tx *Tx) SweepUsage(now time.Time) {
	tx.deleteIfAny(fsm.Range{From: usage, To: usageDay(now.Add(-usageLife))})
	tx.deleteIfAny(fsm.Range{From: budgetPeriods, To: budgetPeriods + number(uint64(now.Unix()))})
}

// deleteIfAny looks first, because each deleted range slows the store's reads.
func (tx *Tx) deleteIfAny(keys fsm.Range) {
	tx.Scan(keys, func(string, fsm.Row) bool {
		tx.DeleteRange(keys.From, keys.To)
		return false
	})
}

// DaySpend is what one conversation used on the last day, in UTC, on which it used anything.
type DaySpend struct {
	Day      int64 `json:"day"`
	Tokens   int64 `json:"tokens"`
	MicroUSD int64 `json:"micro_usd,omitempty"`
}

// On returns the spend of the day that holds now.
func (d DaySpend) On(now time.Time) turn.Spend {
	if d.Day != now.Truncate(day).Unix() {
		return turn.Spend{}
	}
	return turn.Spend{Tokens: d.Tokens, MicroUSD: d.MicroUSD}
}

// Plus adds what was spent now.
func (d DaySpend) Plus(now time.Time, more turn.Spend) DaySpend {
	sum := d.On(now).Plus(more)
	return DaySpend{Day: now.Truncate(day).Unix(), Tokens: sum.Tokens, MicroUSD: sum.MicroUSD}
}
