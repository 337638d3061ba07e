// Package price knows what the makers' models cost and how much they can hold.
//
// It is internal to Wardrik and may change in any release.
package price

import (
	"cmp"
	"math"

	"github.com/wardrikd/wardrik/runtime/model"
)

// Rates are in USD for a million tokens. A cache rate of zero means the rate for input.
type Rates struct {
	Input      float64 `json:"input"`
	Output     float64 `json:"output"`
	CacheRead  float64 `json:"cache_read"`
	CacheWrite float64 `json:"cache_write"`
}

// Tier has the rates for the whole of a call whose prompt has more than Above tokens.
type Tier struct {
	Above int64 `json:"above"`
	Rates
}

// Price is a model's rates, and its window in tokens. Long is zero if long prompts cost no more.
type Price struct {
	Rates
	Long   Tier `json:"long"`
	Window int  `json:"-"`
}

// maxMicroUSD leaves room to add costs up, whatever a server claims to have used.
const maxMicroUSD = 1e15

// MicroUSD is what a call cost, to the nearest millionth of a dollar.
func (p Price) MicroUSD(u model.Usage) int64 {
	rates := p.Rates
	if p.Long.Above > 0 && u.Input > p.Long.Above {
		rates = p.Long.Rates
	}
	uncached := max(u.Input-u.CacheRead-u.CacheWrite, 0)
	cost := float64(uncached)*rates.Input +
		float64(u.CacheRead)*cmp.Or(rates.CacheRead, rates.Input) +
		float64(u.CacheWrite)*cmp.Or(rates.CacheWrite, rates.Input) +
		float64(u.Output)*rates.Output
	return int64(math.Round(min(cost, maxMicroUSD)))
}
