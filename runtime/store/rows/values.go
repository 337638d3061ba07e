package rows

import (
	"time"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// Head is a conversation's small, often rewritten row.
type Head struct {
	// Owner is the incarnation that may write it, or 0 while it sleeps. It counts
	// only while that incarnation is live. It must stay the first field: see Claim. Node is that member's name.
	Owner fsm.Position `json:"owner,omitempty"`
	Node  string       `json:"node,omitempty"`
	// Sequence is the last event's.
	Sequence uint64 `json:"sequence"`
	// Pin is the hash of what the Pin row holds, or "" if there is none.
	Pin string `json:"pin,omitempty"`
	// Today is the conversation's own spend, and Reserved what its model call holds of shared budgets.
	Today    DaySpend     `json:"today,omitzero"`
	Reserved *Reservation `json:"reserved,omitempty"`
	// Copied is when a fork or an import made it. Its runs keep their own, earlier times.
	Copied time.Time `json:"copied,omitzero"`
	turn.State

	// Revision is the row's, and 0 for a conversation that has none.
	Revision fsm.Position `json:"-"`
	// Damaged means that the row cannot be decoded, so only Revision is set.
	Damaged bool `json:"-"`
}

// AwakeStatus is the conversation's status while it has an owner.
func (h Head) AwakeStatus() protocol.Status {
	switch {
	case h.Parked():
		return protocol.Parked
	case h.Run != nil || h.Busy():
		return protocol.Running
	}
	return protocol.Idle
}

// Waits reports whether the conversation goes no further until someone acts: it is parked or asleep.
// One that sleeps while it awaits a result goes on by itself.
func (h Head) Waits() bool { return h.Parked() || h.Owner == 0 && len(h.Awaited()) == 0 }

// IndexKeys is the head's key in each index, or "" where it has none.
func (h Head) IndexKeys(c Conversation) (keys [4]string) {
	if h.Owner != 0 && h.Busy() {
		keys[0] = InHand(h.Owner) + c.Key()
	}
	if h.Interrupted() {
		keys[1] = c.Interrupted()
	}
	if expiry := h.Expiry(); !expiry.IsZero() {
		keys[2] = c.DueAt(expiry)
	}
	if len(h.SignIns()) > 0 {
		keys[3] = Awaiting(h.Run.Account()) + c.Key()
	}
	return keys
}

// Pin is all that a run keeps from the moment that it starts.
type Pin struct {
	// Definition has its model filled in, and its policy moved to Policies.
	Definition protocol.Definition `json:"definition"`
	Policies   []protocol.Policy   `json:"policies"`
	Tools      []tool.Spec         `json:"tools,omitempty"`
	Window     int                 `json:"window,omitempty"`
	// FallbackWindows has the window of each model in Definition.Fallback.
	FallbackWindows map[string]int `json:"fallback_windows,omitempty"`
	// Pools has the pool of each policy whose budget is shared, by its place in Policies.
	Pools map[int]string `json:"pools,omitempty"`
	// Template is the version that went into Definition, if any.
	Template *protocol.TemplateRef `json:"template,omitempty"`
	// Outside means that a context file in the instructions holds outside content.
	Outside bool `json:"outside,omitempty"`
	// Context is how many bytes at the end of the instructions came from memory.
	Context int `json:"context,omitempty"`
	// Broken says why the definition cannot be followed under today's Settings.
	Broken *protocol.Error `json:"broken,omitempty"`
}

// Receipt is the first answer to a message's ID.
type Receipt struct {
	Digest string `json:"digest"` // of its content
	Number uint64 `json:"number"` // of the message, and of its run
	Run    string `json:"run"`
	// Ordinal is how many events of its step came before its own.
	Ordinal uint32    `json:"ordinal,omitempty"`
	At      time.Time `json:"at"`
}

// Token is a token with the SHA-256 of its secret.
type Token struct {
	protocol.Token
	Hash []byte `json:"hash"`
}

// IndexEntry is the value under AllEvents: whose batch stands at that position, and when it was made.
func IndexEntry(c Conversation, at time.Time) []byte {
	return []byte(number(uint64(at.UnixMilli())) + c.Key())
}

// ParseIndexEntry reads an IndexEntry.
func ParseIndexEntry(value []byte) (Conversation, time.Time) {
	millis := fsm.PositionOf(string(value[:numberSize]))
	return ParseConversation(string(value[numberSize:])), time.UnixMilli(int64(millis))
}
