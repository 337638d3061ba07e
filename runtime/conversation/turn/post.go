package turn

import "github.com/wardrikd/wardrik/protocol"

// Address is a conversation of one life of an agent. Its JSON is a stored format.
type Address struct {
	Target     protocol.Target `json:"target"`
	Generation string          `json:"generation"`
}

// Post is an input for another conversation. It is committed with its sender's step, and taken once, in order for
// each sender. Exactly one field after To is set. Its JSON is a stored format.
type Post struct {
	To       Address   `json:"to"`
	Message  *Message  `json:"message,omitempty"`
	Withdraw *Withdraw `json:"withdraw,omitempty"`
	Stalled  *Stalled  `json:"stalled,omitempty"`
	Report   *Report   `json:"report,omitempty"`
}

// Input is what the post gives its receiver, and whether that is work for a conversation in that state.
func (p Post) Input(receiver State) (input Input, wakes bool) {
	switch {
	case p.Message != nil && p.Message.Caller != nil:
		return Delegated(*p.Message), true
	case p.Message != nil:
		return Ask(*p.Message), true
	case p.Withdraw != nil:
		return *p.Withdraw, receiver.Run != nil || receiver.Pending() > 0
	case p.Stalled != nil:
		return *p.Stalled, receiver.Run.delegating(p.Stalled.Call) != nil
	}
	return *p.Report, receiver.Run.delegating(p.Report.Call) != nil
}

func (m *machine) post(p Post) { m.out.Posts = append(m.out.Posts, p) }
