package turn

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/protocol/plainjson"
	"github.com/wardrikd/wardrik/runtime/plan/policy"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// This file is a run's side of the calls that it makes to subagents. child.go is the other side.

const (
	// MaxDepth is how deep calls of subagents nest.
	MaxDepth = 5
	// MaxTree is how many calls of subagents one message can lead to, at all depths together.
	MaxTree = 256
	// childTimeout is long, because a child may wait for a person.
	childTimeout = 30 * 24 * time.Hour
)

// Directory finds the conversation that a call of a subagent goes to, and what it asks there.
type Directory interface {
	// Self is the conversation that takes the step, and Span the span of its run, if that is being traced.
	Self() Address
	Span() string
	// Find refuses with an error that is written for the model.
	Find(call Call) (to Address, content string, err error)
	// Drawn is how much of a budget that outlasts a turn has been used.
	Drawn(budget policy.Budget) Spend
}

// Child is the conversation that a call awaits. Its JSON is a stored format.
type Child struct {
	Address
	// Allowance is the share of the tree's calls that the child was given.
	Allowance int `json:"allowance,omitempty"`
	// Asks means that it waits for people. Stalls counts its word of that, so that each one changes the state.
	Asks   bool `json:"asks,omitempty"`
	Stalls int  `json:"stalls,omitempty"`
	// Interrupts are what it asks. They have a row of their own, since arguments can be long.
	Interrupts []protocol.Interrupt `json:"-"`
}

// Tree is a run's account of its subagents. Its JSON is a stored format.
type Tree struct {
	// Used counts the calls that were made below the run, and those that its children may still make.
	Used int `json:"used,omitempty"`
}

// Released is a call that no longer awaits its child.
type Released struct {
	Call  string
	Child Address
}

// delegate hands a call to a child, in the very step that would have sent it.
func (m *machine) delegate(call *Call) {
	m.open(call)
	to, content, err := m.Directory.Find(*call)
	if refusal := m.refusalToDelegate(to, err); refusal != "" {
		m.settle(call, tool.Outcome{Text: "The call did not run: " + sentence(refusal)}, NotRun)
		return
	}
	run, self := m.Run, m.Directory.Self()
	caller := &Caller{Allowance: run.share(), Ceiling: m.ceiling(), Span: m.Directory.Span()}
	caller.Above = append(slices.Clone(run.above()), Ancestor{Address: self, Run: run.ID, Number: m.Started() - 1})
	caller.For = m.Began.Whose(self.Target)
	caller.Sole = m.Sole != ""
	caller.Chain = append(slices.Clone(run.chain()), protocol.Parent{
		Agent: self.Target.Agent, Conversation: self.Target.Conversation, Run: run.ID, Call: call.ID,
	})
	sender := m.Acting()
	sender.Caller, sender.Depth = caller, sender.Depth+1
	if to.Target.Agent.Org() != self.Target.Agent.Org() {
		sender.Principal, sender.Vouched = "", false
	}
	// Due lets the child tell that it works for a message from before a restore.
	message := Message{
		ID: call.ID, Texts: []string{content}, Source: "agents/" + string(self.Target.Agent),
		Due: cmp.Or(run.Wanted, run.StartedAt),
	}
	m.post(Post{To: to, Message: new(message.From(sender))})

	run.Tree.Used += 1 + caller.Allowance
	call.Sends++
	call.Child = &Child{Address: to, Allowance: caller.Allowance}
	m.await(call, m.Now, tool.Outcome{Handle: to.Target.Conversation, Within: childTimeout})
}

func (m *machine) refusalToDelegate(to Address, notFound error) string {
	isAwaited := func(c Call) bool { return c.Child != nil && c.Child.Address == to }
	switch {
	case notFound != nil:
		return notFound.Error()
	case m.Run.Depth >= MaxDepth:
		return fmt.Sprintf("calls of subagents nest %d deep at most", MaxDepth)
	case m.Run.allowance() == 0:
		return fmt.Sprintf("one message may lead to %d calls of subagents, and this run's share is used up", MaxTree)
	case slices.ContainsFunc(m.Run.Calls, isAwaited):
		return "that conversation is still answering another call"
	}
	return ""
}

func (r *Run) chain() []protocol.Parent {
	if r.Caller == nil {
		return nil
	}
	return r.Caller.Chain
}

// allowance is how many more calls may be made below the run.
func (r *Run) allowance() int {
	if r.Caller == nil {
		return MaxTree - r.Tree.Used
	}
	return r.Caller.Allowance - r.Tree.Used
}

// share is the allowance of the next child, which hands back what it does not use. So the limit on a tree is exact,
// with no counter that its nodes would contend for. Half stays here, for a child's share may come back late.
func (r *Run) share() int {
	starting := 0
	for _, call := range r.Calls {
		if call.Hints.Delegates && call.Child == nil {
			starting++
		}
	}
	return max(r.allowance()-starting, 0) / (2 * starting)
}

// delegating returns the call with that ID if it awaits a child. r may be nil.
func (r *Run) delegating(id string) *Call {
	if r == nil || r.call(id) == nil || r.call(id).Child == nil {
		return nil
	}
	return r.call(id)
}

// release lets go of a call's child. One that has not reported is cancelled.
func (m *machine) release(call *Call, reported bool) {
	if call.Child == nil {
		return
	}
	if !reported {
		m.post(Post{To: call.Child.Address, Withdraw: &Withdraw{Call: call.ID}})
	}
	m.out.Released = append(m.out.Released, Released{Call: call.ID, Child: call.Child.Address})
	call.Child = nil
}

// Stalled says all that a call's child now waits on people for, which may be nothing. Its JSON is a stored format.
type Stalled struct {
	Call       string               `json:"call"`
	Interrupts []protocol.Interrupt `json:"interrupts,omitempty"`
}

func (in Stalled) apply(m *machine) error {
	call := m.Run.delegating(in.Call)
	if call == nil {
		return nil
	}
	child := *call.Child
	child.Interrupts, child.Asks, child.Stalls = in.Interrupts, len(in.Interrupts) > 0, child.Stalls+1
	call.Child = &child
	m.out.Stalled = append(m.out.Stalled, in)
	m.unpark() // it parks again if anything is left to ask, and its event then lists that
	return nil
}

func (c Call) childAsks() bool { return c.Child != nil && c.Child.Asks }

// childrenInterrupts lists what the run's subagents wait on people for.
func (s State) childrenInterrupts() (interrupts []protocol.Interrupt) {
	for _, call := range s.Awaited() {
		if call.childAsks() {
			interrupts = append(interrupts, call.Child.Interrupts...)
		}
	}
	return interrupts
}

// Report is the end of a child's run. It is charged even if its call has ended. Its JSON is a stored format.
type Report struct {
	// Call is the parent's. It is empty if the report only passes on what was used below a run that had ended.
	Call string `json:"call,omitempty"`
	// Above ends with the run that the report is for.
	Above []Ancestor `json:"above"`
	// Text is the answer or, if Failed, why there is none.
	Text    string `json:"text,omitempty"`
	Failed  bool   `json:"failed,omitempty"`
	Outside bool   `json:"outside,omitempty"`

	Used protocol.Delegated `json:"used,omitzero"`
	// Unused is what is left of the child's allowance.
	Unused int `json:"unused,omitempty"`
}

func (in Report) apply(m *machine) error {
	if m.Run == nil || m.Run.ID != in.Above[len(in.Above)-1].Run {
		m.passOn(in)
		return nil
	}
	m.Run.Include(in.Used)
	m.Run.Tree.Used -= in.Unused
	call := m.Run.delegating(in.Call)
	if call == nil {
		return nil
	}
	if call.childAsks() {
		m.unpark()
	}
	outcome := in.outcome(call.Child.Target.Conversation)
	m.release(call, true)
	m.takeAnswer(call, outcome)
	return nil
}

// outcome is the call's result: the answer, and the handle by which to go on in the same conversation.
func (in Report) outcome(handle string) tool.Outcome {
	outcome := tool.Outcome{Fate: tool.Answered, Text: in.Text, IsError: in.Failed, Outside: in.Outside}
	if in.Failed {
		return outcome
	}
	// Escapes make JSON longer than its text, so the text is cut until the whole fits.
	for limit := len(in.Text); ; limit = limit * 7 / 8 {
		content, _ := tool.CutTo(in.Text, limit)
		encoded, _ := plainjson.Marshal(map[string]string{"content": content, "conversation": handle}) // strings encode
		if len(encoded) <= protocol.MaxToolResultBytes {
			outcome.Text, outcome.Structured = string(encoded), true
			return outcome
		}
	}
}
