package turn

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/auth/access"
)

// Sender is all that a message inherits from whoever sent it. Its JSON is a stored format.
type Sender struct {
	// Principal is whose sign-ins the run uses. It is empty if it may use nobody's.
	Principal string `json:"principal,omitempty"`
	// Vouched means that an org's owner named the principal, which then has sign-ins of its own.
	Vouched bool `json:"vouched,omitempty"`
	// Caller is the call that waits for the answer, if a parent sent the message.
	Caller *Caller `json:"caller,omitempty"`
	// Depth counts the calls of subagents that led to the message.
	Depth int `json:"depth,omitempty"`
	// Outside means that the message may carry outside content.
	Outside bool `json:"outside,omitempty"`
}

// Caller is a parent's call, as its child knows it. Its JSON is a stored format.
type Caller struct {
	// Chain is the calls that led here, from the root's to the parent's.
	Chain []protocol.Parent `json:"chain"`
	// Above has the run of each of those calls.
	Above []Ancestor `json:"above"`
	// Ceiling, unless nil, bounds what the child and all below it may spend.
	Ceiling *Ceiling `json:"ceiling,omitempty"`
	// Allowance is how many calls of subagents the child and all below it may make.
	Allowance int `json:"allowance,omitempty"`
	// Span is the parent's span, if that is being traced.
	Span string `json:"span,omitempty"`
	// Sole means that the parent's conversation has had one sender.
	Sole bool `json:"sole,omitempty"`
	// For is whose the parent's conversation is.
	For []string `json:"for,omitempty"`
}

// Parent is the call itself, or nil if there is no caller.
func (c *Caller) Parent() *protocol.Parent {
	if c == nil {
		return nil
	}
	return new(c.Chain[len(c.Chain)-1])
}

// Address is the conversation that made the call.
func (c *Caller) Address() Address {
	return c.Above[len(c.Above)-1].Address
}

// From returns the message as that sender's.
func (msg Message) From(sender Sender) Message {
	msg.Sender, msg.Caller, msg.Depth, msg.Outside = sender.Principal, sender.Caller, sender.Depth, sender.Outside
	msg.Vouched = sender.Vouched
	return msg
}

// Acting is the sender of what the current run sends in its turn.
func (s State) Acting() Sender {
	return Sender{Principal: s.Run.Sender, Vouched: s.Run.Vouched, Depth: s.Run.Depth, Outside: s.Outside}
}

// Began is who sent a conversation's first message: a principal, or a parent's call. It is zero if that was a
// trigger, or came before the cluster had level 2. Its JSON is a stored format.
type Began struct {
	Principal string           `json:"principal,omitempty"`
	Parent    *protocol.Parent `json:"parent,omitempty"`
	// For is whose the conversation was that delegated to this one, or that it is a copy of. It outlasts that one.
	For []string `json:"for,omitempty"`
	// Alone is who began it through a channel, for as long as nobody else has sent to it.
	Alone string `json:"alone,omitempty"`
	// Joined means that another than Principal has sent to it since.
	Joined bool `json:"joined,omitempty"`
	// Chatter means that the principal had only that role.
	Chatter bool `json:"chatter,omitempty"`
	// Expires, unless zero, is when the conversation is removed.
	Expires time.Time `json:"expires,omitzero"`
}

// Whose names the owners and principals whose erasure takes that conversation. A main conversation that others have
// joined does not belong to whoever happened to speak first.
func (b Began) Whose(target protocol.Target) []string {
	names := append([]string{target.Agent.Owner()}, b.For...)
	if person := cmp.Or(b.Principal, b.Alone); person != "" && (target.Conversation != "" || !b.Joined) {
		names = append(names, person)
	}
	if b.Parent != nil {
		names = append(names, b.Parent.Agent.Owner())
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (m *machine) noteBeginning(msg Message) {
	switch {
	case m.Level < capability.Level2:
	case m.Admitted > 0:
		m.Began.Joined = m.Began.Joined || m.Began.Principal != "" && m.Began.Principal != msg.Sender
		if m.Began.Alone != msg.Sender {
			m.Began.Alone = ""
		}
	case msg.Caller != nil:
		m.Began.Parent, m.Began.For = msg.Caller.Parent(), msg.Caller.For
	case msg.Source == "":
		m.Began.Principal = msg.Sender
	case strings.HasPrefix(msg.Source, "channels/"):
		m.Began.Alone = msg.Sender
	}
}

// Parent is the call that the conversation answers now or, failing that, the one that began it.
func (s State) Parent() *protocol.Parent {
	if s.Run != nil && s.Run.Parent != nil {
		return s.Run.Parent
	}
	return s.Began.Parent
}

// Account is the name that the sender's sign-ins are kept under.
func (msg Message) Account() string { return access.Account(msg.Sender, msg.Vouched) }

// Account is the name that the sender's sign-ins are kept under.
func (r *Run) Account() string { return access.Account(r.Sender, r.Vouched) }
