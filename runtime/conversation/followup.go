package conversation

import (
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/store/rows"
)

// consumeFollowUp is consume for a trigger that the agent made for itself. Its message is from the sender of the
// run that made it.
func (s *step) consumeFollowUp(name string) error {
	key := s.c.id.Agent.FollowUp(name)
	var followUp rows.FollowUp
	if s.Load(key, &followUp) == 0 {
		return nil
	}
	if err := s.consume(followUp.Trigger); err != nil {
		return err
	}
	for i, input := range s.inputs {
		if ask, ok := input.(turn.Ask); ok {
			s.inputs[i] = turn.Ask(turn.Message(ask).From(followUp.Sender))
		}
	}
	if fired := len(s.causes) > 0; fired && followUp.Trigger.At != "" {
		s.Delete(key)
	}
	return nil
}
