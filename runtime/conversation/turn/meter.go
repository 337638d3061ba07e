package turn

import (
	"cmp"

	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model"
)

// meter charges for a model call, whatever became of it, and returns what its event says of that.
func (m *machine) meter(response model.Response, cost *protocol.Cost) protocol.EventData {
	usage := response.Usage
	m.charge(usage, cost)
	// A waiver is for one call that is billed. Kept through retries, it would let them spend without end.
	if usage != (model.Usage{}) && m.Run.ModelCall.Cut == 0 {
		m.Run.Waived = nil
	}
	data := protocol.EventData{Cost: cost, Usage: &protocol.Usage{
		InputTokens: usage.Input, OutputTokens: usage.Output,
		Estimated: response.Estimated && m.Level >= capability.Level2,
	}}
	if usage.CacheRead > 0 {
		data.Usage.CacheRead = &protocol.CacheRead{InputTokens: usage.CacheRead}
	}
	return data
}

// meterAbandoned charges for the call in flight, whose outcome will never be taken. What the
// provider has not reported is estimated. Of a call that was lost with its node, only the prompt is known.
func (m *machine) meterAbandoned() protocol.EventData {
	served := m.World.Served()
	if served.Unsent {
		return protocol.EventData{}
	}
	usage := served.Reported
	usage.Input = cmp.Or(usage.Input, int64(m.promptTokens()))
	usage.Output = max(usage.Output, int64((served.Bytes+BytesPerToken-1)/BytesPerToken))
	return m.meter(model.Response{Usage: usage, Estimated: true}, m.World.Cost(m.Run.Model, usage))
}

// promptTokens estimates what the call in flight was sent.
func (m *machine) promptTokens() int {
	entries := m.context()
	if modelCall := m.Run.ModelCall; modelCall.Cut != 0 {
		return min(m.Context.Summary+estimateTokens(entries[:modelCall.Cut-m.Context.From]), modelCall.Window/2)
	}
	// Context.Tokens leaves the overhead out until a provider has counted it.
	return max(m.Context.Tokens, m.Plan.Overhead+m.Context.Summary+estimateTokens(entries))
}
