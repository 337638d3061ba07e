package conversation

import (
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// Op is something that only a conversation's owner can do.
type Op string

// The operations.
const (
	Ask     Op = "ask"
	Cancel  Op = "cancel"
	Clear   Op = "clear"
	Decide  Op = "decide"
	Kill    Op = "kill"
	Spawn   Op = "spawn"
	Stop    Op = "stop"
	Move    Op = "move"
	Measure Op = "measure"
	// Receive admits a webhook's delivery.
	Receive Op = "receive"
	// Fire offers a trigger's due time.
	Fire Op = "fire"
	// Attend has a conversation take up what failover, a move or a due time left for it.
	Attend Op = "attend"
)

// bringsMessage reports whether the operation is new work, which a node that is overloaded refuses.
func (op Op) bringsMessage() bool { return op == Ask || op == Receive || op == Fire }

// Request is an operation that has been authorized. It may be delivered more than once.
type Request struct {
	Op Op `json:"op"`
	// Principal is who asks. Token, unless they have none, must still stand when the step commits.
	Principal string    `json:"principal,omitempty"`
	Token     fsm.Check `json:"token,omitzero"`

	Message *turn.Message `json:"message,omitempty"`
	// Wait makes an Ask wait that long for its run to end or park.
	Wait      *time.Duration      `json:"wait,omitempty"`
	DropQueue bool                `json:"drop_queue,omitempty"`
	Decisions []protocol.Decision `json:"decisions,omitempty"`
	Call      string              `json:"call,omitempty"`
	Move      protocol.Move       `json:"move,omitzero"`
	Firing    *Firing             `json:"firing,omitempty"`

	// Route sets the rest. ID makes the operation take effect once, on whichever owner.
	ID           fsm.ID            `json:"id,omitzero"`
	Conversation rows.Conversation `json:"conversation"`
	// Seen is the newest row that led the sender here. The receiver must not decide on less.
	Seen fsm.Position `json:"seen"`
}

// Response is the owner's answer.
type Response struct {
	// Elsewhere means that this node is not the owner, or no longer is.
	Elsewhere bool            `json:"elsewhere,omitempty"`
	Error     *protocol.Error `json:"error,omitempty"`

	// Reply is where an Ask stands, and Number is its message's.
	Reply  *protocol.Reply `json:"reply,omitempty"`
	Number uint64          `json:"number,omitempty"`
	// Cancelled means that a Cancel ended a run.
	Cancelled bool              `json:"cancelled,omitempty"`
	Runtime   *protocol.Runtime `json:"runtime,omitempty"`

	// waiter is set, on the owner alone, while the Reply is still to come.
	waiter *waiter
}

// NoSuchAgent is the answer for an agent that is not defined, and for one beyond a caller's reach.
func NoSuchAgent(id protocol.AgentID) *protocol.Error {
	return protocol.Errorf(protocol.NotFound, "agent %q is not defined", string(id))
}

// Asleep is the answer to what only an awake agent can say.
func Asleep(id protocol.AgentID) *protocol.Error {
	return protocol.Errorf(protocol.NotFound, "agent %q is asleep", string(id))
}

// Revoked is the answer to a token that no longer stands.
func Revoked() *protocol.Error {
	return protocol.Errorf(protocol.Unauthorized, "the token is unknown, revoked or expired")
}

// NoQuorum is the answer of a node that cannot tell what is true.
func NoQuorum() *protocol.Error {
	return protocol.Errorf(protocol.Unavailable,
		"this node cannot reach a quorum of the cluster; try again, or try another node (a write may still take effect)")
}

// TooLate is the answer to a request whose command the log no longer remembers: it was held up for minutes, or the leader's clock jumped.
func TooLate() *protocol.Error {
	return protocol.Errorf(protocol.Unavailable, "the request is too old by the leader's clock; try again (a write may have taken effect)")
}

// MaxWait is how long an Ask waits for its run to end or park.
func (r Request) MaxWait() time.Duration {
	if r.Wait == nil {
		return 0
	}
	return *r.Wait
}
