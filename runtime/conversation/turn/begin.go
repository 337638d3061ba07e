package turn

import (
	"time"

	"github.com/wardrikd/wardrik/fsm/capability"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/model"
)

// Open comes before a caller's message, and says how they begin the conversation if that message is its first.
type Open struct {
	Chatter bool
	Expires time.Time
	// History is what the caller says was said before.
	History []model.Message
}

func (in Open) apply(m *machine) error {
	if m.Admitted > 0 || m.Level < capability.Level2 {
		return nil
	}
	m.Began.Chatter, m.Began.Expires = in.Chatter, in.Expires
	for _, message := range in.History {
		message.ID = m.newID("msg_", 12)
		// Nobody knows what an earlier answer was made from.
		m.Outside = m.Outside || message.Role == model.Assistant
		m.remember(Entry{Message: message, At: m.Now})
	}
	return nil
}

// OpenTo reports whether the principal began the conversation, or nobody has yet.
func (s State) OpenTo(principal string) bool {
	return s.Admitted == 0 || s.Began.Principal == principal
}

// RefusesDeliveries says why no trigger, channel or subagent may send to the conversation, or is nil. A chatter picks
// its conversation's name, and must not get what was meant for another by that name.
func (s State) RefusesDeliveries() *protocol.Error {
	if !s.Began.Chatter {
		return nil
	}
	return protocol.Errorf(protocol.Forbidden, "a chatter began this conversation, so only callers may send to it")
}
