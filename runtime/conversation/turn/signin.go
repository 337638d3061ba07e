package turn

import (
	"fmt"
	"slices"

	"github.com/wardrikd/wardrik/protocol"
)

// NeedsSignIn is the type of error of a sending that had no account to use.
const NeedsSignIn protocol.ErrorType = "authorization"

// awaitSignIn makes a call wait until the run's sender has signed in. An approval that it has stands.
func (m *machine) awaitSignIn(call *Call, provider string) {
	message := brief(fmt.Sprintf("%s needs %s to sign in to %s.", call.Name, m.Run.Sender, provider))
	m.close(call, call.tool(), &protocol.Error{Type: NeedsSignIn, Message: message}, nil)
	m.question(call, protocol.NeedsSignIn, message, nil)
	call.Question.Provider = provider
}

// SignIns lists the providers at which calls wait for the run's sender, whether or not the run has parked yet.
func (s State) SignIns() (providers []string) {
	if s.Run == nil {
		return nil
	}
	for _, call := range s.Run.Calls {
		if q := call.Question; q != nil && q.Provider != "" && !slices.Contains(providers, q.Provider) {
			providers = append(providers, q.Provider)
		}
	}
	return providers
}

// Waiting returns the question of an interrupt that waits, if there is one with that ID.
func (s State) Waiting(interrupt string) (Question, bool) {
	for _, q := range s.questions() {
		if q.ID == interrupt {
			return q, true
		}
	}
	return Question{}, false
}

// SignedIn says that the run's sender has an account at a provider, which clears the calls that wait for it.
type SignedIn struct{ Provider string }

func (in SignedIn) apply(m *machine) error {
	if m.Run == nil {
		return nil
	}
	var answered []protocol.Decision
	for i := range m.Run.Calls {
		switch call := &m.Run.Calls[i]; {
		case call.Question == nil || call.Question.Provider != in.Provider:
		case call.Question.Asked.IsZero():
			call.Question = nil
		default:
			answered = append(answered, protocol.Decision{ID: call.Question.ID, Decision: protocol.Approved})
		}
	}
	m.resolve(answered, m.Run.Sender, byPerson)
	return nil
}
