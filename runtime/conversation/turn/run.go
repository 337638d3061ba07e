package turn

import (
	"cmp"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model"
)

// The types of error that end a run, beside a provider's own.
const (
	DeadlineExceeded protocol.ErrorType = "deadline_exceeded"
	MaxIterations    protocol.ErrorType = "max_iterations"
	BudgetExhausted  protocol.ErrorType = "budget_exhausted"
	TooLarge         protocol.ErrorType = "too_large"
	EmptyAnswer      protocol.ErrorType = "empty_answer"
	ToolsUnavailable protocol.ErrorType = "tools_unavailable"
	InvalidOutput    protocol.ErrorType = "invalid_output"
)

// Ask admits a message. The machine gives it its Number, Run and At.
type Ask Message

func (in Ask) apply(m *machine) error {
	if m.Pending() >= protocol.MaxPendingMessages {
		return protocol.Errorf(protocol.RateLimited,
			"this conversation has %d messages waiting, which is the limit; send it again when some are answered",
			m.Pending())
	}
	message := Message(in)
	message.Number, message.Run, message.At = m.Admitted, m.newID("", 16), m.Now
	m.noteBeginning(message)
	m.Admitted++
	m.out.Queued = append(m.out.Queued, message)

	data := protocol.EventData{Message: Publish(message.Entry().Message)}
	if message.Sender != "" {
		data.Sender = &protocol.Ref{ID: message.Sender}
	}
	created := Event{protocol.EventMessageCreated, "messages/" + message.ID, message.Run, data}
	m.out.Events = append(m.out.Events, created)
	return nil
}

// Entry is the message as it stands in the history.
func (msg Message) Entry() Entry {
	entry := Entry{Message: model.Message{ID: msg.ID, Role: model.User}, At: msg.At, Sender: msg.Sender}
	for _, text := range msg.Texts {
		entry.Parts = append(entry.Parts, model.Part{Kind: model.Text, Text: text})
	}
	entry.Parts = withAttachments(entry.Parts, msg.Attachments)
	return entry
}

// Cancel ends the current run, if there is one.
type Cancel struct {
	// Resolution says what cancelled it, such as cancelled, stopped or moved.
	Resolution string
	// DropQueue cancels the waiting messages too.
	DropQueue bool
	// KeepParked leaves a run alone if it waits for a person or for a result.
	KeepParked bool
	// Only, if set, is the ID of the run to end. Any other is left alone.
	Only string
}

func (in Cancel) apply(m *machine) error {
	if in.Only != "" && (m.Run == nil || m.Run.ID != in.Only) {
		return nil
	}
	dropped, kept := 0, m.Pending()
	if in.DropQueue {
		dropped, kept = kept, 0
	}
	cancel := func(dropped int) {
		m.endRun(protocol.RunCancelled, protocol.EventRunCancelled, protocol.EventData{
			Dropped: &dropped, Kept: &kept, Resolution: in.Resolution, DurationMS: m.millisSince(m.Run.StartedAt),
		})
	}
	if m.Run != nil && (!in.KeepParked || !m.Run.Parked && !m.Run.onlyWaits()) {
		m.abandonWork("the turn was " + in.Resolution)
		cancel(dropped)
	} else if m.Run != nil {
		m.Run.dropChecks()
	}
	for in.DropQueue && m.Run == nil && m.Pending() > 0 {
		m.openRun(m.dequeue(), nil)
		cancel(0)
	}
	return nil
}

// Fail ends the current run with an error that the driver met.
type Fail struct{ Error *protocol.Error }

func (in Fail) apply(m *machine) error {
	if m.Run != nil {
		m.fail(in.Error)
	}
	return nil
}

// Clear empties the history and the timeline.
type Clear struct{}

func (Clear) apply(m *machine) error {
	if m.Run != nil {
		return protocol.Errorf(protocol.Conflict,
			"the conversation is running a turn or waiting for a person; cancel it first")
	}
	m.emit(protocol.EventConversationCleared, "", protocol.EventData{MessagesBefore: new(int(m.History - m.FirstKept))})
	m.FirstKept, m.FirstShown, m.Outside = m.History, m.Started(), false
	m.Context = Context{From: m.History}
	m.out.Cleared = true
	return nil
}

func (m *machine) startRun() {
	plan := m.World.NextPlan()
	if plan == nil {
		return
	}
	m.Plan, m.out.Plan = plan, plan
	message := m.dequeue()
	if m.Level >= capability.Level2 {
		m.Sole = m.SoleWith(message)
	}
	m.openRun(message, plan.Missing)
	m.Run.Model, m.Run.Template = plan.Models[0].Name, plan.Template
	if plan.Timeout > 0 {
		m.Run.Deadline = m.Now.Add(plan.Timeout)
	}
	m.Outside = m.Outside || message.Outside || plan.Outside
	m.remember(message.Entry())
	if plan.Broken != nil {
		m.fail(plan.Broken)
		return
	}
	m.advanceRun()
}

// dequeue takes the oldest waiting message. One that came in this step is never stored as waiting.
func (m *machine) dequeue() Message {
	if queued := m.out.Queued; len(queued) > 0 && queued[0].Number == m.Started() {
		m.out.Queued = queued[1:]
		return queued[0]
	}
	return m.World.Queued(m.Started())
}

func (m *machine) openRun(message Message, missing []string) {
	m.Totals.Runs++
	m.Totals.LastAt = new(m.Now)
	m.Run = &Run{Sender: message.Sender, Record: Record{
		Run:       protocol.Run{ID: message.Run, Status: protocol.RunRunning, StartedAt: m.Now, Source: message.Source},
		MessageID: message.ID,
		From:      m.History,
	}}
	m.Run.inherit(message)
	if wanted := cmp.Or(message.Due, message.At); wanted.Before(m.Now) {
		m.Run.Wanted = wanted
	}
	if m.Level < capability.Level2 {
		missing = nil
	}
	m.emitRun(protocol.EventRunStarted, protocol.EventData{Missing: missing})
}

func (m *machine) emitRun(kind protocol.EventType, data protocol.EventData) {
	data.Run = &protocol.RunRef{ID: m.Run.ID, MessageIDs: []string{m.Run.MessageID}}
	m.emit(kind, "runs/"+m.Run.ID, data)
}

// endRun is the only way out of a run, so each has exactly one last event.
func (m *machine) endRun(status protocol.RunStatus, kind protocol.EventType, data protocol.EventData) *Ended {
	m.emitRun(kind, data)
	ended := Ended{Number: m.Started() - 1, Record: m.Run.Record, Output: data.Output}
	ended.caller, ended.tree = m.Run.Caller, m.Run.Tree
	record := &ended.Record
	record.Status, record.Error, record.To = status, data.Error, m.History
	record.FinishedAt, record.DurationMS = m.Now, m.millisSince(record.StartedAt)
	m.out.Ended = append(m.out.Ended, ended)
	m.Run = nil
	return &m.out.Ended[len(m.out.Ended)-1]
}

func (m *machine) fail(cause *protocol.Error) {
	m.abandonWork("the turn failed")
	m.Totals.Failed++
	m.endRun(protocol.RunFailed, protocol.EventRunFailed, protocol.EventData{Error: cause})
}

func (m *machine) exceedDeadline() {
	m.abandonWork("the turn timed out")
	m.emitRun(protocol.EventRunDeadlineExceeded, protocol.EventData{})
	m.fail(protocol.Errorf(DeadlineExceeded, "the turn took longer than its timeout of %s", m.Plan.Timeout))
}

// abandonWork leaves the history as the next model call needs it: with one result for each call.
func (m *machine) abandonWork(why string) {
	m.abandonModelCall(true)
	for _, call := range slices.Clone(m.Run.Calls) {
		m.abort(m.Run.call(call.ID), Cancelled, why)
	}
	m.Run.Gate, m.Run.Retry = nil, nil
}

// remember appends to the history.
func (m *machine) remember(entry Entry) {
	m.out.Entries = append(m.out.Entries, entry)
	m.History++
	m.Context.Tokens += entry.estimateTokens()
}

// charge counts what a model call or a tool call used, in the run, the totals and the agent's meter.
func (m *machine) charge(usage model.Usage, cost *protocol.Cost) {
	var microUSD int64
	if cost != nil {
		microUSD = cost.MicroUSD
	}
	m.Run.InputTokens += usage.Input
	m.Run.OutputTokens += usage.Output
	m.Run.CostMicroUSD += microUSD
	m.Totals.InputTokens += usage.Input
	m.Totals.OutputTokens += usage.Output
	m.Totals.CostMicroUSD += microUSD
	m.out.Spend.Tokens += usage.Input + usage.Output
	m.out.Spend.MicroUSD += microUSD
}

func (m *machine) newRetry(attempt, attempts int, wait time.Duration) *Retry {
	return &Retry{Since: m.Now, At: m.Now.Add(wait), Attempt: attempt, Attempts: attempts}
}

// due is when to try again. If the wait began well in the future, it was set by a clock that
// has since gone back, or by another node's: a pause of a second must not last until then.
func (r *Retry) due(now time.Time) time.Time {
	if r.Since.Sub(now) > time.Second {
		return now
	}
	return r.At
}

func (r *Retry) eventData(cause *protocol.Error) protocol.EventData {
	wait := r.At.Sub(r.Since).Milliseconds()
	return protocol.EventData{Attempt: r.Attempt, Attempts: r.Attempts, WaitMS: &wait, Error: cause}
}
