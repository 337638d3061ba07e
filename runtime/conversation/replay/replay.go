// Package replay takes a recorded turn again. It drives the same state machine as a conversation does, but stores
// nothing and has no way to reach a tool: each call is answered from the record.
//
// It is internal to Wardrik and may change in any release.
package replay

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/plan"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// A replay has a caller waiting, so it rides out only a short outage.
const (
	mostRetries = 2
	longestWait = 5 * time.Second
)

const unrecorded = "This tool has no result to give."

// Model makes a model call, given the entries that the turn has added so far. An error ends the replay.
type Model func(ctx context.Context, added []turn.Entry) (turn.ModelEnded, error)

// Run takes a turn under a plan's first model. recorded is what the original added to the history after its message.
func Run(ctx context.Context, p *plan.Plan, recorded []turn.Entry, answer Model) (protocol.Take, error) {
	w, err := newWorld(p)
	if err != nil {
		return protocol.Take{}, err
	}
	results := resultsOf(recorded)
	env := turn.Env{
		Rand: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())), Plan: &w.plan, Level: capability.Level2, World: w,
	}
	var state turn.State
	var entries []turn.Entry
	for inputs := []turn.Input{turn.Ask{}}; ; {
		env.Now = time.Now()
		out, err := turn.Step(state, env, inputs...)
		if err != nil {
			return protocol.Take{}, err
		}
		state, entries, inputs = out.State, append(entries, out.Entries...), nil
		added := entries[1:] // the first stands in for the recorded message
		if len(out.Ended) > 0 {
			return TakeOf(out.Ended[0].Record, added), nil
		}
		for _, effect := range state.Effects() {
			if call := effect.Call; call != nil {
				inputs = append(inputs, turn.CallEnded{ID: call.ID, Send: call.Sends, Outcome: results.take(call)})
				continue
			}
			ended, err := answer(ctx, added)
			if err != nil {
				return protocol.Take{}, err
			}
			ended.ID = effect.Key
			inputs = append(inputs, ended)
		}
		if len(inputs) > 0 {
			continue
		}
		due := state.Due(env.Now, false)
		if due.IsZero() {
			return protocol.Take{}, protocol.Errorf(protocol.Conflict, "the replay came to wait for a person")
		}
		select {
		case <-time.After(time.Until(due)):
		case <-ctx.Done():
			return protocol.Take{}, ctx.Err()
		}
	}
}

type result struct {
	name, arguments string
	outcome         tool.Outcome
}

// results are those that the replay has not used yet, in the order of their calls.
type results []result

func resultsOf(entries []turn.Entry) *results {
	outcomes := map[string]tool.Outcome{}
	for _, entry := range entries {
		if entry.Role != model.ToolRole {
			continue
		}
		outcome := tool.Outcome{Fate: tool.Answered, Text: entry.Parts[0].Text, IsError: entry.Parts[0].Failed}
		for _, part := range entry.Parts {
			if part.Attachment != nil {
				outcome.Attachments = append(outcome.Attachments, *part.Attachment)
			}
		}
		outcomes[entry.Parts[0].CallID] = outcome
	}
	var all results
	for _, entry := range entries {
		for _, part := range entry.Parts {
			// The machine refuses an invalid call again by itself.
			if part.Kind == model.ToolCall && !wasInvalid(entries, part.CallID) {
				all = append(all, result{entry.Tools[part.CallID], canonical(part.Arguments), outcomes[part.CallID]})
			}
		}
	}
	return &all
}

func wasInvalid(entries []turn.Entry, call string) bool {
	return slices.ContainsFunc(entries, func(entry turn.Entry) bool {
		return entry.Result.Error == turn.InvalidCall && entry.Parts[0].CallID == call
	})
}

// take gives the result of the same call or, failing that, of the next call of the same tool. So a search that is
// worded a little differently still finds what the original did.
func (r *results) take(call *turn.Call) tool.Outcome {
	arguments := canonical(call.Arguments)
	i := slices.IndexFunc(*r, func(each result) bool { return each.name == call.Name && each.arguments == arguments })
	if i >= 0 {
		outcome := (*r)[i].outcome
		*r = slices.Delete(*r, i, i+1)
		return outcome
	}
	// This one is not used up, since the call that it is for may yet come.
	if i = slices.IndexFunc(*r, func(each result) bool { return each.name == call.Name }); i >= 0 {
		return (*r)[i].outcome
	}
	return tool.Outcome{Fate: tool.Answered, Text: unrecorded, IsError: true}
}

// world is a conversation with nothing stored, whose policy allows every call.
type world struct{ plan turn.Plan }

func newWorld(p *plan.Plan) (*world, error) {
	w := &world{plan: p.Plan}
	var specs []tool.Spec
	for _, spec := range p.Pin.Tools {
		// A subagent becomes a tool like any other, but each keeps the name that the model knows it by.
		naming := tool.Traits{ShortName: tool.TraitsOf(spec.Name, spec.Hints).ShortName}
		spec.Hints = tool.Hints{ReadOnly: true, Traits: naming}
		specs = append(specs, spec)
	}
	w.plan.Tools, w.plan.Models = tool.NewSet(specs), p.Models[:1]
	w.plan.Timeout, w.plan.CompactAt, w.plan.OnExhausted = 0, 0, turn.FailRun
	w.plan.Retries, w.plan.MaxWait = min(p.Retries, mostRetries), min(p.MaxWait, longestWait)
	var err error
	w.plan.Policy, err = policy.Compile(protocol.Policy{Allow: protocol.Rules{{Pattern: "*"}}})
	return w, err
}

func (w *world) NextPlan() *turn.Plan                      { return &w.plan }
func (*world) Queued(uint64) turn.Message                  { return turn.Message{} }
func (*world) Context() []turn.Entry                       { return nil }
func (*world) Streamed() []model.Part                      { return nil }
func (*world) Served() model.Served                        { return model.Served{} }
func (*world) Cost(string, model.Usage) *protocol.Cost     { return nil }
func (*world) Down(string) bool                            { return false }
func (*world) Decided(string) protocol.Verdict             { return "" }
func (*world) Spent(policy.Budget, turn.Spend) bool        { return false }
func (*world) Forbids(policy.Call) (policy.Decision, bool) { return policy.Decision{}, false }
