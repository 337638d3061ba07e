package turn

import (
	"slices"
	"time"

	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model"
)

const (
	// longestRetryAfter bounds how long a provider can make a run wait.
	longestRetryAfter = time.Hour
	// shortestRound keeps a run that waits out an outage from filling the log, whatever its max_wait.
	shortestRound = time.Second
)

// Model is one of the models that a plan may call.
type Model struct {
	Name     string // provider:model
	Provider string
	// Window is in tokens, or 0 if it is unknown.
	Window int
}

// Outage is what the coming model call has been through, beyond the retries of the model in use.
type Outage struct {
	// Passed are the models that were given up on in this round.
	Passed []string `json:"passed,omitempty"`
	// Transient means that one of those may yet come back.
	Transient bool `json:"transient,omitempty"`
	// Rounds counts how often every model has failed, for a run that waits.
	Rounds int `json:"rounds,omitempty"`
}

// Stalled reports whether the run is between two rounds of waiting out an outage.
func (r *Run) Stalled() bool { return r.Outage.Rounds > 0 && r.Retry != nil }

// model is the one in use, which Run.Model names.
func (m *machine) model() Model {
	inUse := slices.IndexFunc(m.Plan.Models, func(option Model) bool { return option.Name == m.Run.Model })
	return m.Plan.Models[max(inUse, 0)]
}

// standbys are the other models that this round may still try, in order.
func (m *machine) standbys() (names []string) {
	for _, option := range m.Plan.Models {
		if option.Name != m.Run.Model && !slices.Contains(m.Run.Outage.Passed, option.Name) {
			names = append(names, option.Name)
		}
	}
	return names
}

func (m *machine) up(name string) bool { return !m.World.Down(name) }

// chooseModel stays with the model in use unless it is down and another is not. So a run keeps
// the model whose reasoning it holds, and a breaker never keeps a run from its last resort.
func (m *machine) chooseModel() {
	m.Run.Model = m.model().Name
	if standbys := m.standbys(); len(standbys) > 0 && !m.up(m.Run.Model) {
		if i := slices.IndexFunc(standbys, m.up); i >= 0 {
			m.Run.Model, m.Run.Failures = standbys[i], 0
		}
	}
}

// fallBack gives up on the model in use for this round, and reports whether there was another.
func (m *machine) fallBack(transient bool) bool {
	run, standbys := m.Run, m.standbys()
	run.Outage.Transient = run.Outage.Transient || transient
	if len(standbys) == 0 {
		return false
	}
	run.Outage.Passed = append(slices.Clip(run.Outage.Passed), run.Model)
	run.Model, run.Failures, run.Overflow, run.Compacted = standbys[0], 0, nil, false
	return true
}

// startOver goes back to the first model, with all of its retries.
func (m *machine) startOver() {
	m.Run.Model, m.Run.Failures, m.Run.Outage = m.Plan.Models[0].Name, 0, Outage{}
}

// worthRetrying reports whether the model in use should have another try, rather than the next one its first.
func (m *machine) worthRetrying(failure *model.Error) bool {
	if !failure.Retryable || m.Run.Failures >= m.Plan.Retries || m.Run.Outage.Rounds > 0 {
		return false
	}
	if !slices.ContainsFunc(m.standbys(), m.up) {
		return true
	}
	return failure.RetryAfter <= m.Plan.MaxWait && m.up(m.Run.Model)
}

// recoverFrom decides what follows a failed call: a retry, a fallback, a wait, a person or the end.
// It returns what a message.retrying would say, or nil if no other call is planned.
func (m *machine) recoverFrom(failure *model.Error) *protocol.EventData {
	run, cause := m.Run, causeOf(failure)
	if m.worthRetrying(failure) {
		m.retryLater(failure)
		return new(run.Retry.eventData(cause))
	}
	fellBack := m.fallBack(failure.Retryable)
	if fellBack {
		m.chooseModel()
		return &protocol.EventData{Error: cause, WaitMS: new(int64), Request: &protocol.ModelRequest{Model: run.Model}}
	}
	return m.exhausted(failure, cause)
}

// exhausted follows on_exhausted once every model has failed, unless none may come back. It returns as recoverFrom.
func (m *machine) exhausted(failure *model.Error, cause *protocol.Error) *protocol.EventData {
	run := m.Run
	if !run.Outage.Transient || m.Plan.OnExhausted == FailRun {
		m.fail(cause)
		return nil
	}
	if run.Overflow != nil { // it was the last model's, and the next round starts with the first
		run.Overflow, run.Compacted = nil, false
	}
	if m.Plan.OnExhausted != KeepTrying {
		if m.Level < capability.Level2 {
			run.Outage = Outage{} // an approval starts over, so nothing is lost
		}
		why := sentence(cause.Message)
		m.raiseGate("The model call failed, and no retries are left: "+why+" Approve to try again.", "", cause)
		return nil
	}
	rounds := run.Outage.Rounds + 1
	m.startOver()
	run.Outage.Rounds = rounds
	attempt := m.Plan.Retries + rounds
	run.Retry = m.newRetry(attempt, 0, max(m.pause(failure, attempt), shortestRound))
	return new(run.Retry.eventData(cause))
}

func (m *machine) emitRetrying(id string, data protocol.EventData) {
	data.Message = &protocol.Message{ID: id}
	m.emit(protocol.EventMessageRetrying, "messages/"+id, data)
}

// retryLater spends one of the retries of the model in use.
func (m *machine) retryLater(failure *model.Error) {
	m.Run.Failures++
	m.Run.Retry = m.newRetry(m.Run.Failures, m.Plan.Retries, m.pause(failure, m.Run.Failures))
}

// pause is the wait before that retry: the provider's own, if it named one.
func (m *machine) pause(failure *model.Error, retry int) time.Duration {
	if failure.RetryAfter > 0 {
		return min(failure.RetryAfter, longestRetryAfter)
	}
	return m.backoff(retry)
}

func causeOf(failure *model.Error) *protocol.Error {
	return &protocol.Error{Type: protocol.ErrorType(failure.Type), Message: brief(failure.Message)}
}
