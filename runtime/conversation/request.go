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
	// Forget removes a conversation for good. It needs capability level 2.
	Forget Op = "forget"
	// Collect has a conversation take what others have posted to it.
	Collect Op = "collect"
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
	// Chatter means that the principal has only that role, and so reaches only some conversations.
	Chatter bool `json:"chatter,omitempty"`
	// Seed comes with an Ask that begins a conversation.
	Seed *Seed `json:"seed,omitempty"`
	// Admitted, unless nil, makes a Forget a Conflict if the conversation has not had exactly that many messages.
	Admitted *uint64 `json:"admitted,omitempty"`

	Message *turn.Message `json:"message,omitempty"`
	// Blobs are the staged bytes of its attachments.
	Blobs []rows.StagedBlob `json:"blobs,omitempty"`
	// Wait makes an Ask wait that long for its run to end or park.
	Wait      *time.Duration `json:"wait,omitempty"`
	DropQueue bool           `json:"drop_queue,omitempty"`
	// Run, if set, is the only run that a Cancel may end.
	Run       string              `json:"run,omitempty"`
	Decisions []protocol.Decision `json:"decisions,omitempty"`
	Call      string              `json:"call,omitempty"`
	Result    *CallResult         `json:"result,omitempty"`
	Move      protocol.Move       `json:"move,omitzero"`
	Firing    *Firing             `json:"firing,omitempty"`
	Change    *rows.Change        `json:"change,omitempty"`
	// Posted is where the post that a Collect is for was committed. Without it, the Collect takes all that are.
	Posted fsm.Position `json:"posted,omitempty"`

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

// MaxWait is how long an Ask waits for its run to end or park.
func (r Request) MaxWait() time.Duration {
	if r.Wait == nil {
		return 0
	}
	return *r.Wait
}

// request is a Request on its way through an actor.
type request struct {
	Request
	response chan Response // with a buffer of one
}

// answer does nothing for a nil request, or after the first answer.
func (req *request) answer(response Response) {
	if req != nil {
		select {
		case req.response <- response:
		default:
		}
	}
}

// id is zero for a nil request.
func (req *request) id() fsm.ID {
	if req == nil {
		return fsm.ID{}
	}
	return req.ID
}
