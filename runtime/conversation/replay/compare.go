package replay

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
)

// TakeOf sums up a run that has ended, given the entries that followed its message.
func TakeOf(record turn.Record, entries []turn.Entry) protocol.Take {
	take := protocol.Take{
		Model: record.Model, Calls: []protocol.TakenCall{}, Error: record.Error,
		Tokens:       record.InputTokens + record.OutputTokens - record.Delegated.InputTokens - record.Delegated.OutputTokens,
		CostMicroUSD: record.CostMicroUSD - record.Delegated.CostMicroUSD,
	}
	step := 0
	for _, entry := range entries {
		if entry.Role != model.Assistant {
			continue
		}
		step++
		for _, part := range entry.Parts {
			if part.Kind == model.ToolCall {
				call := protocol.TakenCall{Name: entry.Tools[part.CallID], Arguments: part.Arguments, Step: step}
				take.Calls = append(take.Calls, call)
			}
		}
		if record.Status == protocol.RunCompleted {
			take.Answer = turn.Publish(entry.Message).Text()
		}
	}
	return take
}

// Compare marks where a replay's two takes differ.
func Compare(r *protocol.Replay) {
	recorded, replayed := r.Recorded.Calls, r.Replayed.Calls
	for i := range replayed {
		replayed[i].Differs = true
	}
	for i, call := range recorded {
		same := slices.IndexFunc(replayed, func(other protocol.TakenCall) bool {
			return other.Differs && other.Step == call.Step && other.Name == call.Name &&
				canonical(other.Arguments) == canonical(call.Arguments)
		})
		recorded[i].Differs = same < 0
		if same >= 0 {
			replayed[same].Differs = false
		}
	}
	differs := func(call protocol.TakenCall) bool { return call.Differs }
	r.CallsDiffer = slices.ContainsFunc(recorded, differs) || slices.ContainsFunc(replayed, differs)
	r.AnswerDiffers = (r.Recorded.Error == nil) != (r.Replayed.Error == nil) ||
		canonical([]byte(r.Recorded.Answer)) != canonical([]byte(r.Replayed.Answer))
}

// canonical is the same for JSON that differs only in its spacing and the order of its keys. Other text is trimmed.
func canonical(text []byte) string {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var value any
	if !json.Valid(text) || decoder.Decode(&value) != nil {
		return strings.TrimSpace(string(text))
	}
	sorted, _ := json.Marshal(value) // it came as JSON
	return string(sorted)
}
