// Package price knows what the makers' models cost and how much they can hold.
//
// It is internal to Wardrik and may change in any release.
package price

import (
	"cmp"
	"math"
	"strings"
	"sync"
	"time"

	"charm.land/catwalk/pkg/catwalk"
	"charm.land/catwalk/pkg/embedded"

	"github.com/wardrikd/wardrik/runtime/model"
)

// Price is a model's rates, in USD for a million tokens, and its limits in
// tokens. A cache rate of zero means the rate for input.
type Price struct {
	Input, Output, CacheRead, CacheWrite float64
	Window, MaxOutput                    int
}

// echoWindow gives test:echo the window of an ordinary model.
const echoWindow = 200_000

// maxMicroUSD leaves room to add costs up, whatever a server claims to have used.
const maxMicroUSD = 1e15

// MicroUSD is what a call cost, to the nearest millionth of a dollar.
func (p Price) MicroUSD(u model.Usage) int64 {
	uncached := max(u.Input-u.CacheRead-u.CacheWrite, 0)
	cost := float64(uncached)*p.Input +
		float64(u.CacheRead)*cmp.Or(p.CacheRead, p.Input) +
		float64(u.CacheWrite)*cmp.Or(p.CacheWrite, p.Input) +
		float64(u.Output)*p.Output
	return int64(math.Round(min(cost, maxMicroUSD)))
}

// Lookup finds a model of the anthropic, openai or test endpoint. An ID finds
// its model with or without a date at its end.
func Lookup(endpoint, model string) (Price, bool) {
	switch {
	case endpoint == "test" && model == "echo":
		return Price{Window: echoWindow}, true
	case !listed(endpoint):
		return Price{}, false
	}
	p, ok := list()[key{endpoint, undated(model)}]
	return p, ok
}

func listed(endpoint string) bool { return endpoint == "anthropic" || endpoint == "openai" }

type key struct{ endpoint, model string }

// list is read on first use, and keeps the rows of two providers among dozens.
var list = sync.OnceValue(func() map[key]Price {
	prices := map[key]Price{}
	for _, provider := range embedded.GetAll() {
		if endpoint := string(provider.ID); listed(endpoint) {
			for _, row := range provider.Models {
				prices[key{endpoint, undated(row.ID)}] = fromRow(row)
			}
		}
	}
	return prices
})

// fromRow reads the two cached columns by their size, because their meaning
// varies by row: a read is in either or both and costs less than input, and a
// write, where it is priced at all, costs more.
func fromRow(row catwalk.Model) Price {
	p := Price{
		Input: row.CostPer1MIn, Output: row.CostPer1MOut,
		CacheRead: row.CostPer1MIn, CacheWrite: row.CostPer1MIn,
		Window: int(row.ContextWindow), MaxOutput: int(row.DefaultMaxTokens),
	}
	for _, rate := range []float64{row.CostPer1MInCached, row.CostPer1MOutCached} {
		if rate > 0 {
			p.CacheRead, p.CacheWrite = min(p.CacheRead, rate), max(p.CacheWrite, rate)
		}
	}
	return p
}

// undated drops either maker's form of date, and the aliases that stand for one.
func undated(id string) string {
	for _, layout := range []string{"-20060102", "-2006-01-02"} {
		if cut := len(id) - len(layout); cut > 0 && strings.HasPrefix(id[cut:], "-20") {
			if _, err := time.Parse(layout, id[cut:]); err == nil {
				return id[:cut]
			}
		}
	}
	return strings.TrimSuffix(strings.TrimSuffix(id, "-latest"), "-0")
}
