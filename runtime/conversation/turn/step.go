// Package turn is a conversation as a pure state machine. Step takes a state and
// some inputs, and gives the next state with all that must be committed beside
// it. It does no I/O: time, randomness and what is stored come in through Env.
//
// What should be in flight is a function of the state too: see State.Effects.
//
// It is internal to Wardrik and may change in any release.
package turn

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"time"

	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
)

// Env is all that a step knows beyond its state and inputs.
type Env struct {
	Now  time.Time
	Rand *rand.Rand
	// Plan is what the current run pinned, or nil if there is no run.
	Plan *Plan
	// Holding starts no run, model call or tool call, because the conversation
	// is about to sleep or move.
	Holding bool
	// Rewound is when the state was last restored or recovered, or zero.
	Rewound time.Time
	// Level is the cluster's capability level. A step stores nothing that a higher one added.
	Level capability.Level
	World World
	// Directory is needed only by runs that call subagents, or are called.
	Directory Directory
}

// World answers a step's questions about what is stored. One that cannot answer
// returns zero values, and its owner discards the step.
type World interface {
	// NextPlan is the plan for a run that starts now, or nil while it is being prepared.
	NextPlan() *Plan
	// Queued returns the waiting message with that number.
	Queued(number uint64) Message
	// Context returns the history from State.Context.From on, as of before the step.
	Context() []Entry
	// Streamed is what readers have been shown of the model call in flight.
	Streamed() []model.Part
	// Served is how far the model call in flight has come: nowhere, if it was lost with its node.
	Served() model.Served
	// Cost prices the use of a model, or is nil if it has no price.
	Cost(name string, usage model.Usage) *protocol.Cost
	// Down reports whether a model has been failing, so that another should be tried first.
	Down(name string) bool
	// Decided returns the recorded verdict on an interrupt, or "".
	Decided(interrupt string) protocol.Verdict
	// Spent reports whether a budget that outlasts a turn is used up, once unsaved is added.
	Spent(budget policy.Budget, unsaved Spend) bool
	// Forbids applies the denials that Settings imposes now, whatever was pinned.
	Forbids(call policy.Call) (policy.Decision, bool)
}

// Input is something that happens to a conversation.
type Input interface {
	apply(m *machine) error
}

// Output is the result of a step. It is committed whole or not at all.
type Output struct {
	State  State
	Events []Event
	// Plan is set when a run started: it must be pinned.
	Plan *Plan
	// Entries follow the history; the last has the number State.History-1.
	Entries []Entry
	// Queued are the messages that were admitted and must wait.
	Queued []Message
	// Ended are the runs that ended, oldest first.
	Ended []Ended
	// Verdicts are the decisions to record.
	Verdicts []protocol.Decision
	// Granted are the budgets whose amount a person granted again.
	Granted []policy.Budget
	Spend   Spend
	// Summary, when set, now stands for the history before State.Context.From.
	Summary *string
	// Cleared means that the history and its summary are gone.
	Cleared bool

	// Posts go to other conversations, in this order.
	Posts []Post
	// Stalled and Released are what changed of the calls that await subagents.
	Stalled  []Stalled
	Released []Released
	// Late is what subagents used below runs that had already ended.
	Late []Late
}

// Event is a stored event, before it has a place in the log.
type Event struct {
	Type    protocol.EventType
	Subject string // empty for the agent itself
	Run     string // empty outside a run
	Data    protocol.EventData
}

// Spend is what model and tool calls used.
type Spend struct {
	Tokens   int64
	MicroUSD int64
}

// Step applies the inputs in order, then does whatever has become possible or
// due. It never changes state. An error is a *protocol.Error that refuses an input.
func Step(state State, env Env, inputs ...Input) (Output, error) {
	m := machine{Env: env, State: state.clone()}
	for _, input := range inputs {
		if err := input.apply(&m); err != nil {
			return Output{}, err
		}
	}
	m.advance()
	m.tellParents(state)
	m.out.State = m.State
	return m.out, nil
}

// machine is a step in progress.
type machine struct {
	Env
	State
	out Output
}

// advance starts at most one run, so that a step's size has a bound. If that run
// fails at once, State.Due asks for another step.
func (m *machine) advance() {
	if m.Run != nil {
		m.advanceRun()
	}
	if m.Run == nil && m.Pending() > 0 && !m.Holding {
		m.startRun()
	}
}

func (m *machine) advanceRun() {
	if m.Run.keepsDeadline(m.Holding) && reached(m.Run.Deadline, m.Now) {
		m.exceedDeadline()
		return
	}
	// A run that resumed on its way to sleep would have nothing to wake it.
	if !m.Holding {
		m.expireInterrupts()
	}
	if m.Run == nil {
		return
	}
	if !m.Holding {
		m.tendWaits()
	}
	if m.Run.Parked && m.Run.staysParked() {
		return
	}
	m.unpark()
	m.sendCalls()
	if m.Run.needsModel() {
		m.callModel()
	}
	if m.Run != nil && m.Run.onlyPeopleCanHelp() {
		m.park()
	}
}

// emit adds an event of the current run, if there is one.
// usualEvents is room for the events of most steps. They are large, and would be copied at each doubling.
const usualEvents = 4

func (m *machine) emit(kind protocol.EventType, subject string, data protocol.EventData) {
	event := Event{Type: kind, Subject: subject, Data: data}
	if m.Run != nil {
		event.Run = m.Run.ID
	}
	if m.out.Events == nil {
		m.out.Events = make([]Event, 0, usualEvents)
	}
	m.out.Events = append(m.out.Events, event)
}

// newID returns prefix and size random bytes in hex. size is 16 at most.
func (m *machine) newID(prefix string, size int) string {
	var raw [16]byte
	binary.BigEndian.PutUint64(raw[:8], m.Rand.Uint64())
	binary.BigEndian.PutUint64(raw[8:], m.Rand.Uint64())
	return prefix + hex.EncodeToString(raw[:size])
}

// backoff is full jitter over 1, 2, 4… seconds for the first, second, third… retry.
func (m *machine) backoff(retry int) time.Duration {
	ceiling := min(time.Second<<min(retry-1, 20), m.Plan.MaxWait)
	return time.Duration(m.Rand.Int64N(ceiling.Milliseconds()+1)) * time.Millisecond
}

func (m *machine) millisSince(start time.Time) *int64 {
	return new(max(m.Now.Sub(start).Milliseconds(), 0))
}

// reached reports whether at is set and has come.
func reached(at, now time.Time) bool { return !at.IsZero() && !now.Before(at) }
