package turn

import (
	"fmt"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/policy"
)

// Thought is the outcome of a model call.
type Thought struct {
	ID       string
	Response model.Response
	Cost     *protocol.Cost // nil if unpriced
	Error    *model.Error
}

func (in Thought) apply(m *machine) error {
	if m.Run == nil || m.Run.Thinking == nil || m.Run.Thinking.ID != in.ID {
		return nil
	}
	m.charge(in.Response.Usage, in.Cost)
	switch {
	case m.Run.Thinking.Cut != 0:
		m.summarized(in)
	case in.Error != nil:
		m.modelFailed(in.Error)
	default:
		m.answered(in)
	}
	return nil
}

// needsModel reports whether a model call is what comes next.
func (r *Run) needsModel() bool { return len(r.Calls) == 0 && r.Gate == nil && r.Thinking == nil }

// think starts the next model call, unless something stands before it.
func (m *machine) think() {
	run := m.Run
	if run.Answers >= m.Plan.MaxIterations {
		m.fail(protocol.Errorf(MaxIterations, "the turn made %d model calls and was not done; raise max_iterations", run.Answers))
		return
	}
	if m.Holding || run.Retry != nil && !reached(run.Retry.due(m.Now), m.Now) {
		return
	}
	run.Retry = nil
	if !m.withinBudgets() || m.compact() {
		return
	}
	if run.Overflow != nil {
		advice := "compaction could not make it fit; clear the conversation"
		if m.Plan.CompactAt == 0 {
			advice = "compaction is off; turn it on, or clear the conversation"
		}
		m.fail(protocol.Errorf(run.Overflow.Type, "%s (%s)", run.Overflow.Message, advice))
		return
	}
	run.Thinking = &Thinking{ID: m.newID("msg_", 12), Since: m.Now}
	m.emit(protocol.EventMessageStarted, "messages/"+run.Thinking.ID, protocol.EventData{
		Message:  &protocol.Message{ID: run.Thinking.ID},
		Request:  &protocol.ModelRequest{Model: m.Plan.Model},
		Provider: &protocol.Named{Name: m.Plan.Provider},
	})
}

// withinBudgets reports whether a model call may start. If not, the run has a gate or has failed.
func (m *machine) withinBudgets() bool {
	var spent []policy.Budget
	for _, budget := range m.Plan.Policy.Budgets() {
		if !slices.Contains(m.Run.Waived, budget.Key()) && m.spent(budget) {
			spent = append(spent, budget)
		}
	}
	if len(spent) == 0 {
		return true
	}
	budget := spent[max(slices.IndexFunc(spent, func(b policy.Budget) bool { return b.Deny }), 0)]
	failure := protocol.Errorf(BudgetExhausted, "the budget of %s is spent", budget)
	if budget.Deny {
		m.fail(failure)
	} else {
		m.raiseGate(fmt.Sprintf("The budget of %s is spent. Approve to grant that amount again.", budget), budget.Key(), failure)
	}
	return false
}

func (m *machine) spent(budget policy.Budget) bool {
	if budget.Per == policy.PerTurn {
		return budget.Spent(m.Run.InputTokens+m.Run.OutputTokens, m.Run.CostMicroUSD, m.Run.Grants[budget.Key()])
	}
	return m.World.Spent(budget, m.out.Spend)
}

func (m *machine) answered(in Thought) {
	run := m.Run
	run.Answers++
	run.Failures, run.Waived, run.Compacted = 0, nil, false

	answer := Entry{Message: model.Message{
		ID: in.ID, Role: model.Assistant, Parts: slices.Clone(in.Response.Parts), Origin: m.Plan.Provider,
	}}
	m.nameCalls(&answer)
	run.CallsFrom = m.History
	m.remember(answer)
	usage := in.Response.Usage
	if usage.Input > 0 {
		m.Context.Tokens = int(usage.Input + usage.Output)
	}

	data := protocol.EventData{Status: "ok", Cost: in.Cost, Usage: &protocol.Usage{InputTokens: usage.Input, OutputTokens: usage.Output}}
	if usage.CacheRead > 0 {
		data.Usage.CacheRead = &protocol.CacheRead{InputTokens: usage.CacheRead}
	}
	published := m.endThinking(answer.Parts, data)
	if len(answer.Tools) > 0 {
		m.admitCalls(answer)
		return
	}
	m.endRun(protocol.RunCompleted, protocol.EventRunCompleted, protocol.EventData{Messages: []protocol.Message{*published}})
}

// longestRetryAfter bounds how long a provider can make a run wait.
const longestRetryAfter = time.Hour

func (m *machine) modelFailed(failure *model.Error) {
	run, id := m.Run, m.Run.Thinking.ID
	cause := &protocol.Error{Type: protocol.ErrorType(failure.Type), Message: brief(failure.Message)}
	m.endThinking(m.World.Streamed(), protocol.EventData{Status: "error", Error: cause})
	switch {
	case failure.Type == model.ContextOverflow:
		// This ends: each compaction that succeeds takes entries out of the context.
		run.Overflow, run.Compacted = cause, false
	case !failure.Retryable:
		m.fail(cause)
	case run.Failures < m.Plan.Retries:
		m.retryLater(failure)
		data := run.Retry.eventData(cause)
		data.Message = &protocol.Message{ID: id}
		m.emit(protocol.EventMessageRetrying, "messages/"+id, data)
	case m.Plan.AskOnFailure:
		m.raiseGate("The model call failed, and no retries are left: "+sentence(cause.Message)+" Approve to try again.", "", cause)
	default:
		m.fail(cause)
	}
}

// retryLater spends one of the run's retries.
func (m *machine) retryLater(failure *model.Error) {
	m.Run.Failures++
	wait := min(failure.RetryAfter, longestRetryAfter)
	if wait <= 0 {
		wait = m.backoff(m.Run.Failures)
	}
	m.Run.Retry = m.newRetry(m.Run.Failures, m.Plan.Retries, wait)
}

// abandonThinking voids the model call in flight, if there is one. With keep,
// what was streamed stays in the history; without, the call will be made again.
func (m *machine) abandonThinking(keep bool) {
	thinking := m.Run.Thinking
	switch {
	case thinking == nil:
	case thinking.Cut != 0:
		m.Run.Thinking, m.Run.Compacted = nil, false
	default:
		parts := m.World.Streamed()
		if keep && len(parts) > 0 {
			m.remember(Entry{Message: model.Message{ID: thinking.ID, Role: model.Assistant, Parts: parts}})
		}
		m.endThinking(parts, protocol.EventData{Status: "cancelled"})
	}
}

// endThinking is the only way out of an answer, so each message.started has its message.completed.
func (m *machine) endThinking(parts []model.Part, data protocol.EventData) *protocol.Message {
	thinking := m.Run.Thinking
	m.Run.Thinking = nil
	data.Message = Publish(model.Message{ID: thinking.ID, Role: model.Assistant, Parts: parts})
	data.DurationMS = m.millisSince(thinking.Since)
	m.emit(protocol.EventMessageCompleted, "messages/"+thinking.ID, data)
	return data.Message
}
