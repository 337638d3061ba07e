package conversation

import (
	"github.com/wardrikd/wardrik/runtime/auth/oauth"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
)

// A call that waits for a sign-in is never left behind. The step that makes it wait checks
// that there is no grant, and enters the conversation in an index. The command that stores
// a grant leaves a due row, which stays until the leader has been through that index.

// callEnded builds the step of a sending's outcome.
func (c *actor) callEnded(key string, ended turn.CallEnded) func(*step) error {
	return func(s *step) error {
		s.inputs = []turn.Input{ended}
		switch outcome := ended.Outcome; {
		case c.effects[key] == nil: // it was killed or cancelled first
		case outcome.SignIn != "":
			s.noteSignIns(outcome.SignIn)
		case len(outcome.Offers) > 0:
			s.replanned = c.host.resolver.Widen(&s.Reader, c.plan, outcome.Offers)
		}
		return nil
	}
}

// noteSignIns tells the machine of those providers at which the run's sender has an account.
func (s *step) noteSignIns(providers ...string) {
	for _, provider := range providers {
		if s.c.host.resolver.SignIns.Connected(&s.Reader, oauth.Account{Principal: s.c.head.Run.Sender, Provider: provider}) {
			s.wakes, s.inputs = true, append(s.inputs, turn.SignedIn{Provider: provider})
		}
	}
}
