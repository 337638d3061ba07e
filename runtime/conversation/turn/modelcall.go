package turn

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
)

// ModelEnded is the outcome of a model call.
type ModelEnded struct {
	ID       string
	Response model.Response
	Cost     *protocol.Cost // nil if unpriced
	Error    *model.Error
	// Terse leaves the answer's parts out of run.completed, for a step that has no room for another copy.
	Terse bool
}

func (in ModelEnded) apply(m *machine) error {
	if m.Run == nil || m.Run.ModelCall == nil || m.Run.ModelCall.ID != in.ID {
		return nil
	}
	data := m.meter(in.Response, in.Cost)
	if m.Run.ModelCall.Cut != 0 {
		m.summarized(in, data)
		return nil
	}
	if in.Error == nil {
		in.Response = usable(in.Response)
		in.Error = m.silence(in.Response)
	} else if in.Error.Type == model.Refused {
		in.Response.Finish = model.FinishRefused
	}
	if m.Level >= capability.Level2 {
		data.LeftOut, data.FinishReason = m.leftOut(in.Response.LeftOut), protocol.FinishReason(in.Response.Finish)
		m.Run.FinishReason = data.FinishReason
		m.Run.LeftOut = attachmentsLeftOut(in.Response.LeftOut)
	}
	if in.Error != nil {
		m.modelFailed(in, data)
	} else {
		m.answered(in, data)
	}
	return nil
}

// leftOut gives the tools their real names.
func (m *machine) leftOut(tools []model.LeftOut) (named []protocol.LeftOut) {
	for _, left := range tools {
		spec, _ := m.Plan.Tools.Lookup(left.Name)
		named = append(named, protocol.LeftOut{Name: cmp.Or(spec.Name, left.Name), Reason: brief(left.Reason)})
	}
	return named
}

// needsModel reports whether a model call is what comes next.
func (r *Run) needsModel() bool { return len(r.Calls) == 0 && r.Gate == nil && r.ModelCall == nil }

// callModel starts the next model call, unless something stands before it.
func (m *machine) callModel() {
	run := m.Run
	if run.Answers >= m.Plan.MaxIterations {
		m.fail(protocol.Errorf(MaxIterations,
			"the turn made %d model calls and was not done; raise max_iterations", run.Answers))
		return
	}
	if m.Holding || run.Retry != nil && !reached(run.Retry.due(m.Now), m.Now) {
		return
	}
	run.Retry = nil
	m.chooseModel()
	if run.atCeiling() {
		m.fail(protocol.Errorf(BudgetExhausted, "the budget of an agent that delegated this work is spent"))
		return
	}
	if spent := m.spentBudgets(); len(spent) > 0 {
		m.stopForBudget(spent)
		return
	}
	m.compact()
	if run.ModelCall != nil { // a summary comes first
		return
	}
	if run.Overflow != nil {
		m.overflowed()
		return
	}
	run.ModelCall = &ModelCall{ID: m.newID("msg_", 12), Since: m.Now}
	m.emit(protocol.EventMessageStarted, "messages/"+run.ModelCall.ID, protocol.EventData{
		Message:  &protocol.Message{ID: run.ModelCall.ID},
		Request:  &protocol.ModelRequest{Model: run.Model},
		Provider: &protocol.Named{Name: m.model().Provider},
	})
}

// overflowed deals with a prompt that is too long even after compaction has had its try.
func (m *machine) overflowed() {
	overflow := m.Run.Overflow
	fellBack := m.fallBack(false) // the next model's window may be larger
	if fellBack {
		m.callModel()
		return
	}
	advice := "compaction could not make it fit; the next message compacts again, so try a shorter one"
	if m.Plan.CompactAt == 0 {
		advice = "compaction is off; turn it on, or clear the conversation"
	}
	// A model that is only down may have room for the prompt when it comes back.
	m.exhausted(&model.Error{}, protocol.Errorf(overflow.Type, "%s (%s)", overflow.Message, advice))
}

// spentBudgets lists those that stand before the next model call.
func (m *machine) spentBudgets() (spent []policy.Budget) {
	for _, budget := range m.Plan.Policy.Budgets() {
		if !slices.Contains(m.Run.Waived, budget.Key()) && m.spent(budget) {
			spent = append(spent, budget)
		}
	}
	return spent
}

// stopForBudget fails the run if any of the spent budgets denies, and otherwise asks about the first.
func (m *machine) stopForBudget(spent []policy.Budget) {
	budget := spent[max(slices.IndexFunc(spent, func(b policy.Budget) bool { return b.Deny }), 0)]
	failure := protocol.Errorf(BudgetExhausted, "the budget of %s is spent", budget)
	if budget.Deny {
		m.fail(failure)
	} else {
		question := fmt.Sprintf("The budget of %s is spent. Approve to grant that amount again.", budget)
		m.raiseGate(question, budget.Key(), failure)
	}
}

func (m *machine) spent(budget policy.Budget) bool {
	if budget.Per == policy.PerTurn {
		return budget.Spent(m.Run.InputTokens+m.Run.OutputTokens, m.Run.CostMicroUSD, m.Run.Grants[budget.Key()])
	}
	return m.World.Spent(budget, m.out.Spend)
}

func (m *machine) modelFailed(in ModelEnded, data protocol.EventData) {
	data.Status, data.Error = "error", causeOf(in.Error)
	if *data.Usage == (protocol.Usage{}) && (in.Cost == nil || in.Cost.MicroUSD == 0) {
		data.Usage, data.Cost = nil, nil // nothing was served
	}
	m.endAnswer(m.World.Streamed(), data)
	switch {
	case in.Error.Type == model.ContextOverflow:
		// This ends: each compaction that succeeds takes entries out of the context.
		m.Run.Overflow, m.Run.Compacted = data.Error, false
	case slices.Contains([]string{model.Refused, string(TooLarge), "response_too_large"}, in.Error.Type):
		m.fail(data.Error) // the model has answered, so there is no outage to get round
	default:
		retrying := m.recoverFrom(in.Error)
		if retrying != nil {
			m.emitRetrying(in.ID, *retrying)
		}
	}
}

// abandonModelCall voids the model call in flight, if there is one. With keep,
// what was streamed stays in the history; without, the call will be made again.
func (m *machine) abandonModelCall(keep bool) {
	modelCall := m.Run.ModelCall
	switch {
	case modelCall == nil:
	case modelCall.Cut != 0:
		data := m.meterAbandoned()
		m.Run.ModelCall, m.Run.Compacted = nil, false
		m.emitCompacted(m.Context, data, protocol.Errorf(Cancelled, "the call for a summary was abandoned"))
	default:
		parts, data := m.World.Streamed(), m.meterAbandoned()
		data.Status = "cancelled"
		if keep && len(parts) > 0 {
			m.remember(Entry{Message: model.Message{ID: modelCall.ID, Role: model.Assistant, Parts: parts}})
		}
		m.endAnswer(parts, data)
	}
}

// endAnswer is the only way out of an answer, so each message.started has its message.completed.
func (m *machine) endAnswer(parts []model.Part, data protocol.EventData) *protocol.Message {
	modelCall := m.Run.ModelCall
	m.Run.ModelCall = nil
	data.Message = Publish(model.Message{ID: modelCall.ID, Role: model.Assistant, Parts: parts})
	data.DurationMS = m.millisSince(modelCall.Since)
	m.emit(protocol.EventMessageCompleted, "messages/"+modelCall.ID, data)
	return data.Message
}
