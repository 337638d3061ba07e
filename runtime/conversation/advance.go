package conversation

import (
	"errors"

	"github.com/wardrikd/wardrik/fsm"
	"github.com/wardrikd/wardrik/protocol"
	"github.com/wardrikd/wardrik/runtime/conversation/turn"
	"github.com/wardrikd/wardrik/runtime/model"
)

// feed takes a step of inputs that no caller waits for.
func (c *actor) feed(inputs ...turn.Input) error { return c.advance(applying(inputs...)) }

// advance takes a step that no caller waits for. If an answer makes it too large, it is taken with
// one copy of the answer fewer. If that is too large as well, the run fails, and the answer is still metered.
func (c *actor) advance(build func(*step) error) error {
	_, err := c.commit(nil, build)
	for _, shrink := range []func(turn.Input) turn.Input{terse, tooLarge} {
		if !errors.Is(err, fsm.ErrTooLarge) {
			break
		}
		_, err = c.commit(nil, func(s *step) error {
			refusal := build(s)
			s.holds = true // what would start next can have a step of its own
			var outcome turn.Input
			if len(s.inputs) > 0 {
				outcome = s.inputs[0]
			}
			s.inputs, s.replanned = []turn.Input{shrink(outcome)}, nil
			return refusal
		})
	}
	return err
}

// terse is an answer that is not repeated in run.completed. No other input has a smaller form.
func terse(input turn.Input) turn.Input {
	thought, ok := input.(turn.ModelEnded)
	if !ok {
		return tooLarge(input)
	}
	thought.Terse = true
	return thought
}

// tooLarge fails the run in place of an input, and keeps what an answer used.
func tooLarge(input turn.Input) turn.Input {
	const why = "the model's answer is too large to store"
	thought, ok := input.(turn.ModelEnded)
	if !ok {
		return turn.Fail{Error: protocol.Errorf(turn.TooLarge, why)}
	}
	thought.Response.Parts, thought.Error = nil, &model.Error{Type: string(turn.TooLarge), Message: why}
	return thought
}
