package gateway

import (
	"slices"

	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/plan"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// WithDates puts before each user's message a note of when it came, if a tool of the plan needs the date. A note is
// the same in every call, so a provider's cache of the prompt holds, and so does thinking that is bound to what came
// before it. A date in the instructions would spoil both.
func WithDates(p *plan.Plan, entries []turn.Entry) []turn.Entry {
	if !slices.ContainsFunc(p.Pin.Tools, func(spec tool.Spec) bool { return spec.Hints.Dated }) {
		return entries
	}
	dated := make([]turn.Entry, 0, 2*len(entries))
	for _, entry := range entries {
		if entry.Role == model.User && !entry.At.IsZero() {
			when := entry.At.UTC().Format("Monday, 2006-01-02T15:04:05Z")
			dated = append(dated, turn.Entry{Message: userText("The next message came on " + when + ".")})
		}
		dated = append(dated, entry)
	}
	return dated
}
