package plan

import (
	"cmp"
	"math"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/plan/settings"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// What a definition gets where it says nothing.
const (
	defaultIdleTimeout       = 900
	defaultMaxIterations     = 25
	defaultRetries           = 6
	defaultMaxWait           = 60
	defaultStreamIdleTimeout = 300
	defaultCompactAt         = 0.6
	defaultCompactKeep       = 0.25
)

// IdleAfter is how long an agent stays awake with nothing to do.
func IdleAfter(d *protocol.Definition) time.Duration {
	return protocol.Seconds(valueOr(d.IdleTimeout, defaultIdleTimeout)).Duration()
}

// ModelOptions are the pinned definition's, with their defaults.
func (p *Plan) ModelOptions() model.Options {
	given := valueOr(p.Pin.Definition.ModelOptions, protocol.ModelOptions{})
	return model.Options{
		Temperature: given.Temperature, TopP: given.TopP, MaxTokens: valueOr(given.MaxTokens, 0),
		ReasoningEffort: given.ReasoningEffort,
		IdleTimeout:     valueOr(given.StreamIdleTimeout, defaultStreamIdleTimeout).Duration(),
	}
}

// limits reads a pinned definition's numbers, with their defaults.
func limits(pin rows.Pin) turn.Plan {
	d := pin.Definition
	retries, compaction := valueOr(d.Retries, protocol.Retries{}), valueOr(d.Compaction, protocol.Compaction{})
	plan := turn.Plan{
		Models:        models(pin),
		Overhead:      overhead(pin),
		Template:      pin.Template,
		Broken:        pin.Broken,
		Timeout:       valueOr(d.Timeout, 0).Duration(),
		MaxIterations: int(min(valueOr(d.MaxIterations, defaultMaxIterations), math.MaxInt32)),
		Retries:       valueOr(retries.Attempts, defaultRetries),
		MaxWait:       valueOr(retries.MaxWait, defaultMaxWait).Duration(),
		OnExhausted:   turn.Exhaustion(retries.OnExhausted),
	}
	if !compaction.Off {
		plan.CompactAt, plan.CompactKeep = compactionShares(compaction)
	}
	return plan
}

// models lists a pin's models in the order to try them. compaction.window
// replaces the first one's window, and holds for a fallback unless its own is smaller.
func models(pin rows.Pin) []turn.Model {
	d := pin.Definition
	given := valueOr(d.Compaction, protocol.Compaction{}).Window
	var list []turn.Model
	add := func(name string, window int) {
		provider, _, _ := settings.SplitModel(name)
		list = append(list, turn.Model{Name: name, Provider: provider, Window: window})
	}
	add(d.Model, valueOr(given, pin.Window))
	for _, name := range d.Fallback {
		own := cmp.Or(pin.FallbackWindows[name], valueOr(given, 0))
		add(name, min(own, valueOr(given, own)))
	}
	return list
}

func overhead(pin rows.Pin) int {
	size := len(pin.Definition.Instructions)
	for _, spec := range pin.Tools {
		size += len(spec.Name) + len(spec.Description) + len(spec.Schema)
	}
	return size / turn.BytesPerToken
}

// compactionShares keeps the default for keep below a low at.
func compactionShares(c protocol.Compaction) (at, keep float64) {
	at = valueOr(c.At, defaultCompactAt)
	return at, valueOr(c.Keep, min(defaultCompactKeep, at/2))
}
