package price

import (
	"cmp"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
)

// Rate is a model's price and window under some Settings.
type Rate struct {
	Price
	source string // of the price: catalog, settings, or empty if there is none
}

// Of lays what Settings says of a provider:model over what the built-in list says.
func Of(s protocol.Settings, name string) (rate Rate) {
	provider, id, _ := settings.SplitModel(name)
	if listed, ok := Lookup(provider, id); ok && settings.Builtin(s, provider) {
		rate = Rate{Price: listed, source: "catalog"}
	}
	given := s.Prices[name]
	rate.Window = cmp.Or(given.Window, rate.Window)
	rate.Input = *cmp.Or(given.Input, &rate.Input)
	rate.Output = *cmp.Or(given.Output, &rate.Output)
	rate.CacheRead = *cmp.Or(given.CacheRead, &rate.CacheRead)
	rate.CacheWrite = *cmp.Or(given.CacheWrite, &rate.CacheWrite)
	if given.Input != nil || given.Output != nil {
		rate.source, rate.Long = "settings", Tier{} // the operator's rates hold for prompts of any length
	}
	return rate
}

// Priced reports whether the model's use can be counted in dollars.
func (r Rate) Priced() bool { return r.source != "" }

// Cost believes the operator first, then the provider's own bill, then the list. It is nil if none has a price.
func (r Rate) Cost(response model.Response) *protocol.Cost {
	switch {
	case r.source != "settings" && response.BilledMicroUSD != nil:
		return &protocol.Cost{MicroUSD: *response.BilledMicroUSD, Source: "provider"}
	case r.Priced():
		return &protocol.Cost{MicroUSD: r.MicroUSD(response.Usage), Source: r.source}
	}
	return nil
}
