package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/plan/zone"
)

// The periods of a budget.
const (
	PerTurn  = "turn"
	PerDay   = "day"
	PerWeek  = "week"
	PerMonth = "month"
	PerTotal = "total"
)

// NoLimit is the amount of a kind that a budget does not cap.
const NoLimit = -1

// maxUSD keeps an amount in millionths within an int64.
const maxUSD = 1e12

// Budget caps what an agent spends in a period.
type Budget struct {
	MicroUSD, Tokens int64 // or NoLimit
	Per              string
	Deny             bool // once spent it refuses, where otherwise it asks
	// Imposed means that Settings imposes it. Pool, if set, names the agents that all draw on it.
	Imposed bool
	Pool    string
	zone    *time.Location
}

func compileBudget(in protocol.Budget, path string, problems *protocol.Problems) Budget {
	b := Budget{MicroUSD: NoLimit, Tokens: NoLimit, Per: cmp.Or(in.Per, PerDay), Deny: in.OnExhausted == "deny"}
	checkAmount := func(field string, amount, most float64) {
		switch {
		case amount == 0 && !b.Deny:
			problems.Addf(path+field,
				"must be more than 0, or approving would grant nothing; to stop all spending, add on_exhausted: deny")
		case amount < 0 || math.IsNaN(amount):
			problems.Addf(path+field, "must not be negative")
		case amount > most:
			problems.Addf(path+field, "must be at most %.0f", most)
		}
	}
	if in.USD == nil && in.Tokens == nil {
		problems.Addf(path, "needs usd, tokens or both")
	}
	if in.USD != nil {
		checkAmount(".usd", *in.USD, maxUSD)
		b.MicroUSD = int64(math.Round(*in.USD * 1e6))
		if *in.USD > 0 {
			b.MicroUSD = max(b.MicroUSD, 1)
		}
	}
	if in.Tokens != nil {
		checkAmount(".tokens", float64(*in.Tokens), math.MaxInt64)
		b.Tokens = *in.Tokens
	}
	if periodWords(b.Per) == "" {
		problems.Addf(path+".per", "must be turn, day, week, month or total, not %.64q", in.Per)
	}
	var err error
	if b.zone, err = zone.Load(in.Timezone); err != nil {
		problems.Addf(path+".timezone", "%v", err)
	}
	if !b.Deny && cmp.Or(in.OnExhausted, "ask") != "ask" {
		problems.Addf(path+".on_exhausted", "must be ask or deny, not %.64q", in.OnExhausted)
	}
	return b
}

// PeriodStart returns the first instant, in UTC, of the period that holds now.
// Weeks start on Monday. For a turn and for the total it is the zero time.
func (b Budget) PeriodStart(now time.Time) time.Time {
	wall := zone.Wall(now, b.location())
	year, month, day := wall.Date()
	switch b.Per {
	case PerDay:
	case PerWeek:
		day -= (int(wall.Weekday()) + 6) % 7
	case PerMonth:
		day = 1
	default:
		return time.Time{}
	}
	return zone.Reach(time.Date(year, month, day, 0, 0, 0, 0, time.UTC), b.location())
}

func (b Budget) location() *time.Location { return cmp.Or(b.zone, time.UTC) }

// Spent reports whether either amount is used up, after being granted that many more times.
func (b Budget) Spent(tokens, microUSD, grants int64) bool {
	// Dividing cannot overflow, as limit × (grants+1) could.
	reached := func(used, limit int64) bool { return limit == 0 || limit > 0 && used/limit > grants }
	return reached(tokens, b.Tokens) || reached(microUSD, b.MicroUSD)
}

// Key is a short name that equal budgets share. Stored rows are named by it, so
// what goes into it can never change.
func (b Budget) Key() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %d %s %t %s", b.MicroUSD, b.Tokens, b.Per, b.Deny, b.location()))
	return hex.EncodeToString(sum[:8]) + b.Pool
}

// String describes the budget to people: "$5.00 a day".
func (b Budget) String() string {
	var amounts []string
	if b.MicroUSD >= 0 {
		fraction := fmt.Sprintf("%06d", b.MicroUSD%1e6)
		cents, rest := fraction[:2], strings.TrimRight(fraction[2:], "0")
		amounts = append(amounts, fmt.Sprintf("$%d.%s%s", b.MicroUSD/1e6, cents, rest))
	}
	if b.Tokens == 1 {
		amounts = append(amounts, "1 token")
	} else if b.Tokens >= 0 {
		amounts = append(amounts, fmt.Sprintf("%d tokens", b.Tokens))
	}
	words := strings.Join(amounts, " or ") + " " + periodWords(b.Per)
	if b.Pool != "" {
		words += " (shared with other agents)"
	}
	return words
}

func periodWords(per string) string {
	switch per {
	case PerTurn, PerDay, PerWeek, PerMonth:
		return "a " + per
	case PerTotal:
		return "in total"
	}
	return ""
}
