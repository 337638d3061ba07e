package conversation

import (
	"slices"

	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/store/rows"
	"github.com/wardrikd/wardrik/runtime/tool"
)

// consumeFollowUp is consume for a trigger that the agent made for itself. Its message is from the sender of the
// run that made it. An agent that has lost self/* could not end its follow-ups, so each ends when it is next due.
func (s *step) consumeFollowUp(name string) error {
	key := s.c.id.Agent.FollowUp(name)
	var followUp rows.FollowUp
	if s.Load(key, &followUp) == 0 {
		return nil
	}
	if !slices.Contains(tool.Sources(s.c.definition.Tools), tool.Self) {
		s.TakeFollowUp(s.c.id.Agent, name)
		s.recordFiring(followUp.Trigger, protocol.EventData{Status: firedFailed, Error: protocol.Errorf(
			protocol.Forbidden, "the agent no longer has the tools of self/*, so this follow-up was removed")})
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
