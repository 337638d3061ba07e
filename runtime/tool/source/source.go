// Package source says what a source of tools is, and finds the one that a pattern or a call names. Each kind
// of source is a package beside this one. Package runtime lists them, and nothing else knows the kinds.
//
// It is apart from package tool because sources read rows, and rows hold tool's types.
//
// It is internal to Wardrik and may change in any release.
package source

import (
	"context"
	"time"

	"github.com/wardrikd/wardrik/cluster"
	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// Source offers tools to agents, and runs their calls. It is safe for concurrent use.
type Source interface {
	// Offer returns the tools that are known now. It runs inside a step, so it never waits.
	Offer(tx *rows.Tx, q Query) Offer
	// Prepare waits, for a bounded time, until Offer would no longer be Pending.
	Prepare(ctx context.Context, q Query)
	// Call sends a call once. It runs beside the conversation, until it is done or ctx calls it off.
	Call(ctx context.Context, call Call) Result
}

// Granted is a Source whose tools a definition can ask for by a field of its own, with no pattern.
type Granted interface {
	GrantedBy(d *protocol.Definition) bool
}

// Drainer is a Source that has calls to finish before its node leaves.
type Drainer interface {
	Drain(ctx context.Context)
}

// Query asks which tools an agent has for one principal's message.
type Query struct {
	Agent      rows.Agent
	Definition *protocol.Definition
	// Principal is as access.Account gives it.
	Principal string
	// Sole is the account of the conversation's only sender, or "" if it has several.
	Sole string
	// Source is the name under which the source is asked. The Registry sets it.
	Source string
	// Listing means that the tools are only shown, so a source need not wait for any that are expected back.
	Listing bool
}

// Offer is one source's answer to a Query.
type Offer struct {
	Specs []tool.Spec
	// Revision changes when Specs do, unless the definition or Settings changed as well.
	Revision fsm.Position
	// Volatile means that Specs can change while Revision does not.
	Volatile bool
	// Pending means that a run should wait for Prepare, since Specs are not complete yet.
	Pending bool
	// Context, from a Granted source, follows the instructions. Outside means that it holds outside content.
	Context string
	Outside bool
}

// Call is one sending of a call, with what a source may need to know of its run.
type Call struct {
	tool.Call
	Conversation rows.Conversation
	// Account is the name that the sender's sign-ins are kept under.
	Account string
	// Sole is Account if the conversation has had no other sender, and else "".
	Sole string
	// Definition is the one that the run pinned.
	Definition *protocol.Definition
	// Owner is the incarnation that runs the conversation.
	Owner cluster.Member
	// Handle, if set, makes this a check on a call that is Awaiting, and no sending. A check that
	// learns nothing is Awaiting again. Waited is how long the call has been.
	Handle string
	Waited time.Duration
	// Halting reports whether the node is stopping with no other to take the conversation.
	Halting func() bool
	// Progress does not block. It must not be called once Source.Call has returned.
	Progress func(tool.Progress)
	// AwaitStep waits until the replica holds the step that sent the call, and AwaitLog until it holds
	// every write that any node has acknowledged. Each reports whether that came before its context ended.
	AwaitStep, AwaitLog func(context.Context) bool
}

// Result is the end of one sending: an Outcome, or a Change that will give one.
type Result struct {
	Outcome tool.Outcome
	// Change is for a tool with the trait InStep. It adds the call's writes to the step that records its outcome.
	// It runs again if that step is retried, and not at all if the call was cancelled first.
	Change func(Step) tool.Outcome
	// Release, unless nil, is called once that step is over.
	Release func()
}

// Step is the step of a conversation in which a Change is made.
type Step struct {
	Tx  *rows.Tx
	Now time.Time
	// Outside means that the conversation holds outside content.
	Outside bool
	// Sender is who sends any message that the call leads to.
	Sender turn.Sender
	// LowOnDisk means that a change which takes more room should be refused.
	LowOnDisk bool
	// CallersOnly means that the conversation takes no message but a caller's.
	CallersOnly bool
}
