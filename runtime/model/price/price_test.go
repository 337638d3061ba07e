package price

import (
	"testing"
	"time"

	"github.com/wardrikd/wardrik/runtime/model"
)

// The list keeps past periods, so what it says of this day outlasts a refresh.
var day = time.Date(2026, 12, 29, 0, 0, 0, 0, time.UTC)

func TestLookup(t *testing.T) {
	haiku := Rates{1, 5, 0.1, 1.25}
	for id, want := range map[key]Rates{
		{"anthropic", "claude-haiku-4-5"}:          haiku,
		{"anthropic", "claude-haiku-4-5-20251001"}: haiku,
		{"anthropic", "claude-sonnet-4-20250514"}:  {3, 15, 0.3, 3.75},
		{"anthropic", "claude-opus-5-5"}:           {4, 20, 0.2, 5},
		{"anthropic", "claude-opus-5-99"}:          {}, // no later model is taken for claude-opus-5
		{"openai", "gpt-4o-2024-08-06"}:            {2.5, 10, 1.25, 0},
		{"openai", "gpt-4o-2024-05-13"}:            {5, 15, 0, 0}, // a date with a price of its own
		{"openai", "gpt-6.1-sol"}:                  {2, 10, 0.1, 2.5},
		{"google", "gemini-3.5-flash"}:             {1.5, 9, 0.15, 0},
		{"google", "gemini-2.0-flash-001"}:         {0.1, 0.4, 0.025, 0},
		{"test", "other"}:                          {},
		{"local", "gpt-5"}:                         {},
		{"openai", "gpt-5-unheard-of"}:             {},
		{"openai", "gpt-oss-20b"}:                  {}, // only other people's servers have it
		{"openai", "claude-haiku-4-5"}:             {},
	} {
		if got, ok := lookupAt(day, id.endpoint, id.model); got.Rates != want || ok != (want != Rates{}) {
			t.Errorf("%v: got %+v, %v", id, got, ok)
		}
	}
	if got, ok := Lookup("test", "echo"); !ok || got != (Price{Window: echoWindow}) {
		t.Errorf("test:echo: got %+v, %v", got, ok)
	}
}

func TestAnAnnouncedPriceBeginsOnItsDay(t *testing.T) {
	change := time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC)
	before, _ := lookupAt(change.Add(-time.Second), "google", "gemini-4-argon")
	after, _ := lookupAt(change, "google", "gemini-4-argon")
	if before.Input != 2 || after.Input != 4 || after.Window != 1_048_576 {
		t.Errorf("got %+v, and then %+v", before, after)
	}
}

// A fault in a refreshed list could make a model free, and so lift its budgets.
func TestEveryListedModelAlwaysCostsSomething(t *testing.T) {
	for id, row := range list() {
		if !row.Periods[0].From.IsZero() {
			t.Errorf("%v has no price before %v", id, row.Periods[0].From)
		}
		for _, period := range row.Periods {
			if period.Input <= 0 || period.Long.Above > 0 && period.Long.Input < period.Input {
				t.Errorf("%v: %+v", id, period)
			}
		}
	}
}

func TestALongPromptRaisesTheWholeCall(t *testing.T) {
	price, _ := lookupAt(day, "openai", "gpt-6.1-sol")
	if got := price.MicroUSD(model.Usage{Input: 272_000, Output: 100}); got != 272_000*2+100*10 {
		t.Errorf("at the threshold got %d", got)
	}
	if got := price.MicroUSD(model.Usage{Input: 272_001, CacheRead: 272_000, Output: 100}); got != 4+54_400+100*15 {
		t.Errorf("past it, mostly from the cache, got %d", got)
	}
}

func TestMicroUSD(t *testing.T) {
	usage := model.Usage{Input: 1000, Output: 10, CacheRead: 700, CacheWrite: 200}
	for rates, want := range map[Rates]int64{
		{Input: 3, Output: 15, CacheRead: 0.3, CacheWrite: 3.75}: 300 + 150 + 210 + 750,
		{Input: 3, Output: 15}: 3000 + 150,
		{Output: 1e30}:         maxMicroUSD,
	} {
		if got := (Price{Rates: rates}).MicroUSD(usage); got != want {
			t.Errorf("%+v: got %d", rates, got)
		}
	}
}
