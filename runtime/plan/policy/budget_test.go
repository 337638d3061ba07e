package policy

import (
	"math"
	"testing"
	"time"
)

func budgetOf(t *testing.T, fields string) Budget {
	return stackOf(t, `{"budget": {`+fields+`}}`).Budgets()[0]
}

func TestPeriodStart(t *testing.T) {
	for _, c := range []struct{ per, zone, now, want string }{
		{"day", "", "2026-03-08T23:59:59Z", "2026-03-08T00:00:00Z"},
		{"day", "America/New_York", "2026-03-09T03:59:59Z", "2026-03-08T05:00:00Z"},
		{"day", "America/Havana", "2026-03-08T12:00:00Z", "2026-03-08T05:00:00Z"}, // midnight is skipped
		{"day", "America/Havana", "2026-11-01T12:00:00Z", "2026-11-01T04:00:00Z"}, // midnight comes twice
		{"week", "Europe/Berlin", "2026-03-29T21:59:59Z", "2026-03-22T23:00:00Z"},
		{"week", "Europe/Berlin", "2026-03-29T22:00:00Z", "2026-03-29T22:00:00Z"},
		{"week", "", "2027-01-01T00:00:00Z", "2026-12-28T00:00:00Z"},
		{"month", "Asia/Tokyo", "2026-12-31T15:00:00Z", "2026-12-31T15:00:00Z"},
		{"turn", "", "2026-03-08T12:00:00Z", "0001-01-01T00:00:00Z"},
		{"total", "Asia/Tokyo", "2026-03-08T12:00:00Z", "0001-01-01T00:00:00Z"},
	} {
		now, _ := time.Parse(time.RFC3339, c.now)
		b := budgetOf(t, `"usd": 1, "per": "`+c.per+`", "timezone": "`+c.zone+`"`)
		if got := b.PeriodStart(now).Format(time.RFC3339); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestSpent(t *testing.T) {
	for _, c := range []struct {
		budget                   string
		tokens, microUSD, grants int64
		want                     bool
	}{
		{`"usd": 0.07`, math.MaxInt64, 69_999, 0, false},
		{`"usd": 0.07`, 0, 70_000, 0, true},
		{`"usd": 0.07`, 0, 139_999, 1, false},
		{`"usd": 0.07`, 0, 140_000, 1, true},
		{`"usd": 1, "tokens": 10`, 10, 0, 0, true},
		{`"usd": 1e-9`, 0, 0, 0, false},
		{`"usd": 0, "on_exhausted": "deny"`, 0, 0, 0, true},
		{`"tokens": 9223372036854775807`, 5, 0, 3, false},
	} {
		if got := budgetOf(t, c.budget).Spent(c.tokens, c.microUSD, c.grants); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestBudgetNames(t *testing.T) {
	keys := map[string]bool{}
	for fields, want := range map[string]string{
		`"usd": 5`:                                "$5.00 a day",
		`"usd": 5, "timezone": "Asia/Tokyo"`:      "$5.00 a day",
		`"usd": 0.0015, "per": "turn"`:            "$0.0015 a turn",
		`"usd": 5, "tokens": 100, "per": "total"`: "$5.00 or 100 tokens in total",
	} {
		b := budgetOf(t, fields)
		if b.String() != want || keys[b.Key()] {
			t.Errorf("%s: got %q, with the key %s", fields, b, b.Key())
		}
		keys[b.Key()] = true
	}
	if key := budgetOf(t, `"usd": 5`).Key(); key != "a46020201f69dcd5" {
		t.Errorf("the key is now %s, which would lose stored grants", key)
	}
}
