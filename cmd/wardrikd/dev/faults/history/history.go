// Package history is the record of a run of the fault suite: what clients did and were told,
// what tools really ran, and what the cluster holds afterwards.
//
// It is internal to Wardrik and may change in any release.
package history

import (
	"strings"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

// History is all that the checks may look at. Its durations are since the run began, on the suite's own clock.
type History struct {
	Ops        []Op
	Executions []Execution
	Streams    []Stream
	Clocks     []Clock
	Agents     []Agent
	Shared     []SharedBudget
	Audit      []Act
	Replicas   []Replica
}

// Kind is what a client asked for.
type Kind string

// The operations whose effects are checked. Others are recorded under their own names.
const (
	Ask     Kind = "ask"     // Key is the message's ID
	Deliver Kind = "deliver" // Key is the delivery's ID, which is also in its body
	Decide  Kind = "decide"  // Key is the interrupt, and Value the verdict as events spell it
	Finish  Kind = "finish"  // Key is the deferred call
	Cancel  Kind = "cancel"  // Key, if any, is an interrupt that the client had seen the run wait on
	Define  Kind = "define"  // Value is the instructions
	Read    Kind = "read"    // Value is the instructions that were read, or empty for no agent
	Mint    Kind = "mint"    // Key is the token's name, which no other request has
	Use     Kind = "use"     // Key is the token's name
	Revoke  Kind = "revoke"  // Key is the token's name
	Store   Kind = "store"   // Key is the secret's name, which no other request has
	GiveUp  Kind = "give up" // the Go client ended a worker or a stream; Key is whose
)

// Outcome is what a client knows of its request.
type Outcome string

// The outcomes.
const (
	OK      Outcome = "ok"
	Refused Outcome = "refused" // it took no effect, and never will
	Unknown Outcome = "unknown" // it may have taken effect, or take effect later
)

// Op is one request to one node. A retry is another Op.
type Op struct {
	Kind         Kind
	Node         string
	Agent        string `json:",omitempty"`
	Key, Value   string `json:",omitempty"`
	Writes       bool   `json:",omitempty"`
	Call, Return time.Duration
	Outcome      Outcome
	Status       int    `json:",omitempty"` // zero if no answer came
	Error        string `json:",omitempty"`
}

// Execution is one time that a tool's function ran.
type Execution struct {
	Agent, Call, Tool string
	Once              bool // whether the tool changes things, and is not idempotent
	At                time.Duration
}

// Stream is the stored events that one reader got, over all of its connections, from before the first.
type Stream struct {
	Agent  string // empty for the log of all agents
	Events []Seen
}

// Seen is an event as a reader got it.
type Seen struct {
	Agent    string
	Sequence int
	Digest   uint64
	Deltas   *string `json:",omitempty"` // of the message that it completes, joined
}

// Clock is a trigger that is due each second, between two atomic readings of its next time and its log.
type Clock struct {
	Agent       string
	From, To    time.Time
	First, Last int // the sequences of the events between the readings
}

// DeferredTool is the tool whose results come later.
const DeferredTool = "workers/export"

// Name is how a history names a conversation: by its agent alone, if it is the main one.
func Name(agent, conversation string) string {
	if conversation == "" {
		return agent
	}
	return agent + "#" + conversation
}

// Split reads a Name.
func Split(name string) (agent, conversation string) {
	agent, conversation, _ = strings.Cut(name, "#")
	return agent, conversation
}

// Agent is what the cluster says of a conversation once all is quiet.
type Agent struct {
	ID        string // a Name
	Parent    string // whose call began it, if any
	Budget    int64  // in tokens, or zero
	Log       []Event
	Copies    map[string][]uint64 // by node, the digest of each event in its log
	Runs      []Spend             // without what their subagents used, whose sum is Delegated
	Delegated Spend
	Totals    Spend
	Meter     *Spend // today's, unless the log goes back to another day
	Busy      bool
}

// Spend is what was used.
type Spend struct{ Tokens, MicroUSD int64 }

// Plus is the sum.
func (s Spend) Plus(more Spend) Spend {
	return Spend{s.Tokens + more.Tokens, s.MicroUSD + more.MicroUSD}
}

// Act is an audit event, and the name of the token or secret that it is about.
type Act struct {
	Type protocol.EventType
	Name string
}

// Replica is the hash of a node's state at an index of the log.
type Replica struct {
	Node  string
	Index uint64
	Hash  string
}

// Acknowledged counts the requests that succeeded, and the writes among them.
func (h *History) Acknowledged() (all, writes int) {
	for _, op := range h.Ops {
		if op.Outcome == OK {
			all++
			if op.Writes {
				writes++
			}
		}
	}
	return all, writes
}
