package turn

import (
	"fmt"
	"slices"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// This file is the side of a run that answers a parent's call. parent.go is the other side.

// These bound what a parent is shown of the interrupts below one call. The inbox has all of them, whole.
const (
	maxShownInterrupts    = 128
	maxShownArgumentBytes = 32 << 10
)

// Delegated admits a parent's message. A conversation that is at work refuses it, so it never waits behind another.
type Delegated Message

func (in Delegated) apply(m *machine) error {
	if m.Run != nil || m.Pending() > 0 {
		m.post(in.Caller.Failure("The call did not run: that conversation is answering another message."))
		return nil
	}
	if refusal := m.RefusesDeliveries(); refusal != nil {
		m.post(in.Caller.Failure("The call did not run: " + sentence(refusal.Message)))
		return nil
	}
	return Ask(in).apply(m)
}

// Failure is the report of a child that has no run to account for.
func (c *Caller) Failure(why string) Post {
	report := Report{Call: c.Parent().Call, Above: c.Above, Text: why, Failed: true, Unused: c.Allowance}
	return Post{To: c.Address(), Report: &report}
}

// Withdraw cancels the run that answers a parent's call, unless that has ended. Its JSON is a stored format.
type Withdraw struct {
	Call string `json:"call"`
}

func (in Withdraw) apply(m *machine) error {
	if m.Run == nil && m.Pending() > 0 && m.World.Queued(m.Started()).answers(in.Call) {
		m.openRun(m.dequeue(), nil)
	}
	if m.Run == nil || m.Run.Parent == nil || m.Run.Parent.Call != in.Call {
		return nil
	}
	return Cancel{Resolution: "withdrawn"}.apply(m)
}

func (msg Message) answers(call string) bool {
	return msg.Caller != nil && msg.Caller.Parent().Call == call
}

// inherit gives a run that has just opened its place in a tree.
func (r *Run) inherit(message Message) {
	r.Caller, r.Depth, r.Parent = message.Caller, message.Depth, message.Caller.Parent()
	r.Vouched = message.Vouched
	if r.Caller != nil {
		r.Trace, r.ParentSpan = r.Caller.Chain[0].Run, r.Caller.Span
	}
}

// tellParents posts what the step did to each run that a parent awaits. before is the state that it began in.
func (m *machine) tellParents(before State) {
	for _, ended := range m.out.Ended {
		if ended.caller != nil {
			m.post(Post{To: ended.caller.Address(), Report: m.report(ended)})
		}
	}
	if m.Run == nil || m.Run.Caller == nil {
		return
	}
	var told []protocol.Interrupt
	if before.Run != nil && before.Run.ID == m.Run.ID {
		told = before.Interrupts()
	}
	sameID := func(a, b protocol.Interrupt) bool { return a.ID == b.ID }
	if asked := m.Interrupts(); !slices.EqualFunc(told, asked, sameID) {
		stalled := Stalled{Call: m.Run.Parent.Call, Interrupts: m.forParent(asked)}
		m.post(Post{To: m.Run.Caller.Address(), Stalled: &stalled})
	}
}

// forParent says of each interrupt where it is decided.
func (m *machine) forParent(interrupts []protocol.Interrupt) []protocol.Interrupt {
	self, room := m.Directory.Self().Target, maxShownArgumentBytes
	interrupts = interrupts[:min(len(interrupts), maxShownInterrupts)]
	for i := range interrupts {
		interrupt := &interrupts[i]
		if interrupt.Agent == "" {
			interrupt.Agent, interrupt.Conversation = self.Agent, self.Conversation
		}
		if len(interrupt.Arguments) > room {
			interrupt.Arguments = nil
			interrupt.Message += " (The arguments are too long to show here: read them on the subagent.)"
		}
		room -= len(interrupt.Arguments)
	}
	return interrupts
}

func (m *machine) report(ended Ended) *Report {
	run := ended.Record
	report := &Report{
		Call: run.Parent.Call, Above: ended.caller.Above, Failed: run.Status != protocol.RunCompleted,
		Outside: m.Outside, Used: run.Used(), Unused: ended.caller.Allowance - ended.tree.Used,
	}
	const caveat = " What it did until then stands."
	switch {
	case !report.Failed:
		report.Text, _ = tool.Cut(ended.Text)
	case run.Error != nil:
		why := fmt.Sprintf("The subagent failed: %s: %s", run.Error.Type, run.Error.Message)
		report.Text = sentence(brief(why)) + caveat
	default:
		report.Text = "The subagent was cancelled." + caveat
	}
	return report
}

// Abandon is what others must be told when a conversation's state is thrown away, and the calls that end with it.
func (s State) Abandon() (posts []Post, released []Released) {
	m := machine{State: s.clone()}
	if m.Run == nil {
		return nil, nil
	}
	if caller := m.Run.Caller; caller != nil {
		failure := caller.Failure("The subagent failed, and its conversation was cleared.")
		failure.Report.Used, failure.Report.Unused = m.Run.Used(), m.Run.allowance()
		m.post(failure)
	}
	for i := range m.Run.Calls {
		m.release(&m.Run.Calls[i], false)
	}
	return m.out.Posts, m.out.Released
}
