package conversation

import (
	"github.com/wardrikd/wardrik/runtime/auth/oauth"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
)

// A call that waits for a sign-in is never left behind. The step that makes it wait checks
// that there is no grant, and enters the conversation in an index. The command that stores
// a grant leaves a due row, which stays until the leader has been through that index.

// noteSignIns tells the machine of those providers at which the run's sender has an account.
func (s *step) noteSignIns(providers ...string) {
	for _, provider := range providers {
		account := oauth.Account{Principal: s.c.head.Run.Account(), Provider: provider}
		if s.c.host.signIns.Connected(&s.Reader, account) {
			s.wakes, s.inputs = true, append(s.inputs, turn.SignedIn{Provider: provider})
		}
	}
}
