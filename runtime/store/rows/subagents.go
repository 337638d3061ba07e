package rows

import (
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
)

// Subagents holds the life of each agent that the definition's subagents name, as a map of Agent by the entry's name.
func (a Agent) Subagents() string { return a.Prefix() + "u" }

// Handle holds the Agent in which a call of this conversation began the conversation of that name.
func (c Conversation) Handle(name string) string { return c.row("k", name) }

// Asker holds the protocol.Target of the subagent whose interrupt this conversation has shown.
func (c Conversation) Asker(interrupt string) string { return c.row("z", interrupt) }

// childInterrupts holds the interrupts of a call's child, while it has any.
func (c Conversation) childInterrupts(call string) string { return c.row("w", call) }

func (a Agent) farewellToChild(call string) string  { return a.farewells() + call + "c" }
func (a Agent) farewellToParent(call string) string { return a.farewells() + call + "p" }

// Link ties a parent to the child that it calls, so that each is told if the other's agent is forgotten.
func (tx *Tx) Link(parent, child Conversation, caller *turn.Caller) {
	call := caller.Parent().Call
	withdraw := turn.Post{To: child.Address(), Withdraw: &turn.Withdraw{Call: call}}
	tx.Save(parent.Agent.farewellToChild(call), farewell{From: parent.Name, Post: withdraw})
	tx.SaveFarewell(child, caller, protocol.Delegated{})
	tx.Save(parent.Handle(child.Name), child.Agent)
}

// SaveFarewell stores what a parent is told if the child's agent is forgotten, with what the child has used so far.
func (tx *Tx) SaveFarewell(child Conversation, caller *turn.Caller, used protocol.Delegated) {
	failure := caller.Failure("The subagent was forgotten before it answered. What it did until then stands.")
	failure.Report.Used, failure.Report.Unused = used, 0 // its own children may still be using their shares
	tx.Save(child.Agent.farewellToParent(caller.Parent().Call), farewell{From: child.Name, Post: failure})
}

// Unlink removes the rows of calls that no longer await their children.
func (tx *Tx) Unlink(parent Conversation, released []turn.Released) {
	for _, r := range released {
		tx.Delete(parent.Agent.farewellToChild(r.Call))
		tx.Delete(At(r.Child).Agent.farewellToParent(r.Call))
		tx.Delete(parent.childInterrupts(r.Call))
	}
}

// Reported removes a child's side of a link, which a parent that has been forgotten never will.
func (tx *Tx) Reported(child Conversation, call string) {
	tx.Delete(child.Agent.farewellToParent(call))
}

// ShowInterrupts stores what a call's child waits on people for.
func (tx *Tx) ShowInterrupts(parent Conversation, stalled turn.Stalled) {
	if len(stalled.Interrupts) == 0 {
		tx.Delete(parent.childInterrupts(stalled.Call))
		return
	}
	tx.Save(parent.childInterrupts(stalled.Call), stalled.Interrupts)
	for _, interrupt := range stalled.Interrupts {
		asker := protocol.Target{Agent: interrupt.Agent, Conversation: interrupt.Conversation}
		tx.Save(parent.Asker(interrupt.ID), asker)
	}
}

func (r *Reader) recallChildren(c Conversation, run *turn.Run) {
	for _, call := range run.Calls {
		if call.Child != nil && call.Child.Asks {
			r.Load(c.childInterrupts(call.ID), &call.Child.Interrupts)
		}
	}
}
